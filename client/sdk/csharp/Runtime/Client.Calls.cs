#nullable enable

using System;
using System.Numerics;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;
using Evershard.Protobuf;

namespace Evershard
{
    // Calls, moves and travel. Cancelling stops the wait, and what was sent may still take effect.
    public sealed partial class Client
    {
        private readonly Writer _writer = new();

        /// <summary>Calls an RPC and waits for nothing, so it makes no garbage. A failure raises <see cref="CallFailed"/>.</summary>
        public void Send(IMessage message) => Native.Check(Call(Handle, message, false, out _));

        /// <summary>
        /// Calls an RPC, and ends when the world has applied it, or if it is unreliable, when it is sent.
        /// It throws <see cref="Status.Refused"/> or <see cref="Status.Unknown"/> otherwise.
        /// </summary>
        public Task CallAsync(IMessage message, CancellationToken cancellation = default) =>
            Start((ulong client, out ulong request) => Call(client, message, false, out request), cancellation);

        /// <summary>Calls an RPC that has a typed reply, and gives that.</summary>
        public Task<TReply> RequestAsync<TReply>(IMessage message, CancellationToken cancellation = default)
            where TReply : class, IMessage =>
            Start((ulong client, out ulong request) => Call(client, message, false, out request), ReadReply<TReply>, cancellation);

        /// <summary>Asks to go to a map, and ends on arrival. Those who name the same <paramref name="party"/> share a dungeon.</summary>
        public Task EnterAsync(string map, string party = "", CancellationToken cancellation = default) =>
            Travel(new Builtin.Enter { Map = map, Party = party }, cancellation);

        /// <summary>Opens a match, and ends on arrival. Its <see cref="Services.MatchInfo"/> comes as an RPC, with the code.</summary>
        public Task CreateMatchAsync(Services.CreateMatch match, CancellationToken cancellation = default) => Travel(match, cancellation);

        /// <summary>Takes a seat in a match, and ends on arrival.</summary>
        public Task JoinMatchAsync(Services.JoinMatch match, CancellationToken cancellation = default) => Travel(match, cancellation);

        /// <summary>Walks there, by a route that the server finds. As each move, it is predicted, and a refusal raises <see cref="CallFailed"/>.</summary>
        public void MoveTo(Vector3 destination) => Native.Check(Native.evershard_move_to(Handle, destination, out _));

        /// <summary>Walks straight from one waypoint to the next. The server checks them.</summary>
        public unsafe void Walk(ReadOnlySpan<Vector3> waypoints)
        {
            fixed (Vector3* first = &MemoryMarshal.GetReference(waypoints))
            {
                Native.Check(Native.evershard_walk(Handle, first, (nuint)waypoints.Length, out _));
            }
        }

        /// <summary>Moves along the ground, sliding along walls, until told otherwise. Call it when the direction changes.</summary>
        public void Steer(Vector3 direction) => Native.Check(Native.evershard_steer(Handle, direction, out _));

        /// <summary>Stands still.</summary>
        public void Stop() => Native.Check(Native.evershard_stop(Handle, out _));

        private static T ReadReply<T>(Answer answer)
            where T : class, IMessage
        {
            var wanted = MessageType.Of<T>().Name;
            if (answer.Name != wanted)
            {
                var given = answer.Name.Length > 0 ? answer.Name : "nothing";
                throw new EvershardException(Status.Internal, $"the call was applied, but was answered by {given}, not by {wanted}");
            }
            return Message.Parse<T>(answer.Data);
        }

        private Task<bool> Travel(IMessage message, CancellationToken cancellation) =>
            Start((ulong client, out ulong request) => Call(client, message, true, out request), cancellation);

        private unsafe Status Call(ulong client, IMessage message, bool travels, out ulong request)
        {
            var bytes = _writer.Encode(message);
            var name = message.Type.NativeName;
            fixed (byte* first = &MemoryMarshal.GetReference(bytes))
            {
                var data = new Native.Data(first, bytes.Length);
                return travels ? Native.evershard_travel(client, name, data, out request) : Native.evershard_call(client, name, data, out request);
            }
        }
    }
}
