using System;
using System.Diagnostics;
using System.Linq;
using System.Numerics;
using System.Threading;
using Evershard;

namespace Bench
{
    /// <summary>What a frame costs among bots: a poll, and handing each entity's pose to a scene in Unity's axes.</summary>
    internal sealed class Frames : IScene<Vector3[]>
    {
        private const int Count = 600;

        private int _moves;

        public Vector3[] Create(Entity entity) => new Vector3[1];

        public void Move(Vector3[] instance, Vector3 position, Quaternion rotation)
        {
            _moves += instance[0] == position ? 0 : 1;
            instance[0] = position;
        }

        public void Remove(Vector3[] instance)
        {
        }

        /// <summary>The arguments are the server's URL, and how many bots to wait for.</summary>
        private static void Main(string[] arguments)
        {
            var (scene, bots) = (new Frames(), int.Parse(arguments[1], null));
            using var client = new Client(arguments[0]);
            using var binder = new EntityBinder<Vector3[]>(client, Axes.Unity, scene);
            using var timeout = new CancellationTokenSource(TimeSpan.FromSeconds(60));
            client.PollUntil(client.PlayAsync(Account.Guest()));
            client.PollUntil(client.WaitUntilAsync(() => client.Entities.Count > bots, timeout.Token));

            var (times, garbage) = (new double[Count], 0L);
            // The first round lets the runtime compile.
            for (var round = 0; round < 2; round++)
            {
                (scene._moves, garbage) = (0, -GC.GetAllocatedBytesForCurrentThread());
                for (var frame = 0; frame < Count; frame++)
                {
                    Thread.Sleep(round == 0 ? 4 : 16);
                    var start = Stopwatch.GetTimestamp();
                    client.Poll();
                    times[frame] = (Stopwatch.GetTimestamp() - start) * 1000.0 / Stopwatch.Frequency;
                }
                garbage += GC.GetAllocatedBytesForCurrentThread();
            }
            Array.Sort(times);
            Console.WriteLine(FormattableString.Invariant(
                $"{{\"moving\": {scene._moves / Count}, \"mean_ms\": {times.Average():F4}, \"p99_ms\": {times[Count * 99 / 100]:F4}, \"garbage\": {garbage}}}"));
        }
    }
}
