using System;
using System.IO;
using System.Numerics;
using System.Text;
using System.Threading.Tasks;
using Evershard;
using static Tests.Program;

namespace Tests
{
    /// <summary>What needs no server.</summary>
    internal static class Offline
    {
        public static void Pass()
        {
            TellOfMisuse();
            TellOfNoPolling();
            ConvertAxes();
            var text = new Ships.Purchases { Goods = { ["ore"] = 2 }, Credits = 10 }.ToString();
            Check(text == "Purchases { Goods = [\"ore\": 2], Credits = 10 }", text);
            // An assembly names what it uses. Attributes apart, the client uses nothing that code stripping could remove.
            var assembly = Encoding.ASCII.GetString(File.ReadAllBytes(typeof(Client).Assembly.Location));
            foreach (var name in "Activator MethodInfo PropertyInfo FieldInfo ConstructorInfo Expressions".Split(' '))
            {
                Check(!assembly.Contains(name + '\0', StringComparison.Ordinal), name);
            }
        }

        private static void TellOfMisuse()
        {
            var client = Connect("no URL");
            Run(Fails(client.PlayAsync(Account.Guest()), Status.BadArgument, "cannot be used as a server's URL"));
            Run(Fails(client.PlayAsync(Account.Guest("no key")), Status.BadArgument, "hex digits"));
            Run(Fails(client.CallAsync(new Ships.Say()), Status.WrongState, "in no world"));
            Throws<ArgumentException>(() => { client.PlayAsync(Account.Named("ada", "cut\0short")); });
            var endless = new Awkward.Class.Everything.Types.Crate();
            endless.Inner = endless;
            Throws<ArgumentException>(() => client.Send(endless));

            var open = client.WaitUntilAsync(() => false);
            client.Dispose();
            client.Dispose();
            Check(open.IsCanceled);
            Throws<ObjectDisposedException>(client.Poll);
        }

        private static void TellOfNoPolling()
        {
            var warning = new TaskCompletionSource<string>();
            using var client = new Client("", new ClientOptions { PollTimeout = TimeSpan.FromMilliseconds(20), Warn = text => warning.TrySetResult(text) });
            Fails(client.PlayAsync(Account.Guest()), Status.WrongState, "never polled").Wait();
            client.Poll();
            var paused = client.WaitUntilAsync(() => false);
            Check(warning.Task.Result.Contains("Client.Poll", StringComparison.Ordinal) && !paused.IsCompleted);
        }

        /// <summary>Whatever a pose's rotation does to a model's nose and roof, the engine's does to the mirrored ones.</summary>
        private static void ConvertAxes()
        {
            var rotation = Quaternion.CreateFromYawPitchRoll(0.7f, -0.4f, 1.9f);
            foreach (var (axes, forward) in new[] { (Axes.Unity, Vector3.UnitZ), (Axes.Godot, -Vector3.UnitZ) })
            {
                foreach (var (inEngine, onServer) in new[] { (forward, Vector3.UnitX), (Vector3.UnitY, Vector3.UnitY) })
                {
                    var turned = axes.ToServer(Vector3.Transform(inEngine, axes.ToEngine(rotation)));
                    Check(Vector3.Distance(turned, Vector3.Transform(onServer, rotation)) < 1e-5, turned);
                }
                Check(Quaternion.Dot(axes.ToServer(axes.ToEngine(rotation)), rotation) > 0.99999);
            }
            Check(Axes.Unity.ToEngine(new Vector3(1, 2, 3)) == new Vector3(-1, 2, 3));
        }
    }
}
