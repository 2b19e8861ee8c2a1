#nullable enable

using System;
using System.Runtime.ExceptionServices;
using System.Runtime.InteropServices;
using System.Text;

namespace Evershard
{
    /// <summary>Follows the lockstep match of whichever world a client is in. Frames run only inside <see cref="TryStep"/>.</summary>
    public sealed unsafe class Lockstep : IDisposable
    {
        // Static, so that they are never collected, and so that IL2CPP can call them.
        private static readonly Native.Load s_load = Load;
        private static readonly Native.Save s_save = Save;
        private static readonly Native.RunFrame s_runFrame = RunFrame;
        private static readonly Native.Hash s_hash = Hash;

        /// <summary>The one inside <see cref="TryStep"/>, which is the only time that the library calls back.</summary>
        [ThreadStatic]
        private static Lockstep? s_stepping;

        private readonly Client _client;
        private readonly ISimulation _simulation;

        /// <summary>What the last callback returned. It is pinned until the step ends.</summary>
        private byte[] _returned = Array.Empty<byte>();
        private GCHandle _pin;

        /// <summary>An exception must not pass through the library, so it waits here.</summary>
        private ExceptionDispatchInfo? _thrown;

        /// <summary>Starts to follow, from a snapshot. A client has one at a time.</summary>
        public Lockstep(Client client, ISimulation simulation)
        {
            if (client.Lockstep != null)
            {
                throw new InvalidOperationException("this client has a Lockstep already; dispose that one first");
            }
            (_client, _simulation) = (client, simulation);
            var native = new Native.Simulation
            {
                Load = Marshal.GetFunctionPointerForDelegate(s_load),
                Save = Marshal.GetFunctionPointerForDelegate(s_save),
                Step = Marshal.GetFunctionPointerForDelegate(s_runFrame),
                Hash = simulation is IHashedSimulation ? Marshal.GetFunctionPointerForDelegate(s_hash) : IntPtr.Zero,
            };
            Native.Check(Native.evershard_lockstep_follow(client.Handle, &native));
            client.Lockstep = this;
        }

        /// <summary>The character's seat as of the last step, unless it only watches.</summary>
        public uint? Seat { get; private set; }

        /// <summary>How many frames had arrived at the last step, and are not run yet.</summary>
        public int FramesReady { get; private set; }

        private ulong Handle => _client.Lockstep == this ? _client.Handle : throw new ObjectDisposedException(nameof(Lockstep));

        /// <summary>Takes the next step, if there is one, which runs one frame at most. Call it every frame, as a rule until it is false.</summary>
        public bool TryStep(out LockstepStep step)
        {
            var (handle, outer) = (Handle, s_stepping);
            s_stepping = this;
            var status = Native.evershard_lockstep_step(handle, out var native);
            s_stepping = outer;
            Native.Check(status);
            Unpin();
            var thrown = _thrown;
            _thrown = null;
            thrown?.Throw();
            (Seat, FramesReady) = (native.HasSeat != 0 ? native.Seat : null, (int)native.FramesReady);
            step = new LockstepStep(native);
            return step.Kind != StepKind.Idle;
        }

        /// <summary>Sends an input, and returns the frame that it is for. If it gets there late, it is in a later frame.</summary>
        public ulong Submit(ReadOnlySpan<byte> input)
        {
            fixed (byte* first = &MemoryMarshal.GetReference(input))
            {
                Native.Check(Native.evershard_lockstep_submit(Handle, new Native.Data(first, input.Length), out var frame));
                return frame;
            }
        }

        /// <summary>Stops following.</summary>
        public void Dispose()
        {
            if (_client.Lockstep == this && !_client.IsDisposed)
            {
                Native.Check(Native.evershard_lockstep_follow(Handle, null));
                _client.Lockstep = null;
            }
        }

        [MonoPInvokeCallback(typeof(Native.Load))]
        private static IntPtr Load(IntPtr user, Native.Data state)
        {
            try
            {
                s_stepping!._simulation.Load(state.Span);
                return IntPtr.Zero;
            }
            catch (Exception error)
            {
                return s_stepping!.Pin(Encoding.UTF8.GetBytes(error.Message + '\0'));
            }
        }

        [MonoPInvokeCallback(typeof(Native.Save))]
        private static void Save(IntPtr user, Native.Data* state)
        {
            try
            {
                var bytes = s_stepping!._simulation.Save();
                *state = new Native.Data((byte*)s_stepping.Pin(bytes), bytes.Length);
            }
            catch (Exception error)
            {
                Keep(error);
            }
        }

        [MonoPInvokeCallback(typeof(Native.RunFrame))]
        private static void RunFrame(IntPtr user, ulong frame, Native.Operation* operations, nuint count)
        {
            try
            {
                s_stepping!._simulation.RunFrame(frame, new ReadOnlySpan<Operation>(operations, (int)count));
            }
            catch (Exception error)
            {
                Keep(error);
            }
        }

        [MonoPInvokeCallback(typeof(Native.Hash))]
        private static ulong Hash(IntPtr user)
        {
            try
            {
                return ((IHashedSimulation)s_stepping!._simulation).Hash();
            }
            catch (Exception error)
            {
                Keep(error);
                return 0;
            }
        }

        private static void Keep(Exception error) => s_stepping!._thrown ??= ExceptionDispatchInfo.Capture(error);

        private IntPtr Pin(ReadOnlySpan<byte> bytes)
        {
            Unpin();
            if (_returned.Length < bytes.Length)
            {
                _returned = new byte[2 * bytes.Length];
            }
            bytes.CopyTo(_returned);
            _pin = GCHandle.Alloc(_returned, GCHandleType.Pinned);
            return _pin.AddrOfPinnedObject();
        }

        private void Unpin()
        {
            if (_pin.IsAllocated)
            {
                _pin.Free();
            }
        }

        /// <summary>IL2CPP and Mono know it by its name.</summary>
        [AttributeUsage(AttributeTargets.Method)]
        private sealed class MonoPInvokeCallbackAttribute : Attribute
        {
            public MonoPInvokeCallbackAttribute(Type signature) => Signature = signature;

            public Type Signature { get; }
        }
    }
}
