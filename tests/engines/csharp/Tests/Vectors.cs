using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Threading.Tasks;
using Evershard;
using Evershard.Protobuf;
using static Tests.Json;
using static Tests.Program;

namespace Tests
{
    /// <summary>
    /// One case of tests/vectors. The library is fed its bytes in place of a connection's, and all
    /// that a game could see is read through the client's public API.
    /// </summary>
    internal sealed class Vectors : IDisposable
    {
        private readonly Client _client = new("");
        private readonly List<Dictionary<string, object?>> _events = new();
        private int _calls;

        private Vectors()
        {
            _client.Entered += map => Note("entered", ("world", _client.World), ("map", map));
            _client.LeftWorld += () => Note("left");
            _client.TerrainChanged += () => Note("terrain");
            _client.SchemaChanged += () => Note("schema");
            _client.EntityAppeared += entity => Note("spawned", entity);
            _client.EntityLeft += entity => Note("despawned", entity);
            _client.ComponentChanged += (entity, value) => Note("changed", entity, ("name", value.Type.ShortName));
            _client.ComponentRemoved += (entity, value) => Note("removed", entity, ("name", value.Type.ShortName));
            _client.RpcReceived += (value, entity) => Note("rpc", entity, ("name", value.Type.ShortName), ("value", value));
            _client.Problem += (kind, message) => Note("problem", ("kind", kind), ("message", message));
        }

        public static void Pass()
        {
            static List<object?> Read(string path) => Parse(File.ReadAllText(path)).List();
            var opening = Read("tests/vectors/opening.json");
            var cases = Directory.GetFiles("tests/vectors/cases").SelectMany(Read).ToList();
            var failures = new List<string>();
            foreach (var test in cases)
            {
                using var vectors = new Vectors();
                try
                {
                    opening.Where(_ => test.At("opening") == null).Concat(test.At("steps").List()).ToList().ForEach(vectors.Take);
                }
                catch (InvalidOperationException error)
                {
                    failures.Add($"{test.At("name")}: {error.Message}");
                }
            }
            Check(cases.Count > 80 && failures.Count == 0, string.Join("\n\n", failures));
        }

        public void Dispose() => _client.Dispose();

        [DllImport("evershard_c", EntryPoint = "evershard_vectors_step")]
        private static extern Status Step(ulong client, byte[] action, byte[] argument, IntPtr[] answer);

        private static void Expect(object? actual, object? expected) =>
            Check(Agree(actual, expected), $"\n  expected {Show(expected)}\n   but got {Show(actual)}");

        private static Dictionary<string, object?> ComponentsOf(Entity entity) => entity.Components.ToDictionary(value => value.Type.ShortName, value => (object?)value);

        private static Type TypeOf(string name) =>
            typeof(Vectors).Assembly.GetTypes().Single(type => type.Namespace is "Game" or "Values" && type.Name == name.Split('.')[^1]);

        /// <summary>A poll gives poses, not motions, and no value that is gone again by its end.</summary>
        private static bool IsShown(object? expected, IEnumerable<object?> later) => expected.At("event") switch
        {
            "moved" => false,
            "changed" => !later.Any(next => next.At("event") is "entered" || (next.At("event") is "despawned" && Equals(next.At("entity"), expected.At("entity")))),
            _ => true,
        };

        private Status Try(string action, object? argument, out object? answer)
        {
            var handle = typeof(Client).GetField("_handle", BindingFlags.NonPublic | BindingFlags.Instance)!.GetValue(_client);
            var (text, utf8) = (new IntPtr[2], System.Text.Encoding.UTF8);
            var status = Step((ulong)handle!, utf8.GetBytes(action + '\0'), utf8.GetBytes(argument.Text() + '\0'), text);
            answer = status == Status.Ok ? Parse(Marshal.PtrToStringUTF8(text[0])!) : null;
            return status;
        }

        private object? Ask(string action, object? argument = null)
        {
            Check(Try(action, argument, out var answer) == Status.Ok, action);
            return answer;
        }

        private void Take(object? step)
        {
            var action = step.Map().Keys.FirstOrDefault(key => key is "frame" or "datagram") ?? step.At("do").Text();
            if (step.At("malformed") != null)
            {
                Check(Try(action, step.At(action), out _) == Status.Refused, "it was not rejected");
                return;
            }
            if (step.At("call") is { } call)
            {
                Ask("seen_tick", call.At("seen_tick"));
                _ = Call((IMessage)To(TypeOf(call.At("name").Text()), call.At("value"))!, ++_calls);
            }
            else
            {
                Ask(action, step.At(action));
            }
            var sent = step.At("sent").List();
            Expect(Ask("sent"), sent.Select(one => Of(("lane", one.At("lane")), ("bytes", one.At("bytes").Text().Replace(" ", "", StringComparison.Ordinal)))));
            var events = step.At("events").List();
            var expected = events.Where((one, index) => IsShown(one, events.Skip(index + 1))).ToList();
            // Here an unreliable call ends too, once it is sent.
            if (step.At("call") != null && sent.Any(one => one.At("lane") == null))
            {
                expected.Add(Of(("event", "outcome"), ("call", _calls), ("status", "applied")));
            }
            _events.Clear();
            _client.Poll();
            Expect(_events, expected);
            foreach (var (key, value) in step.Map().Where(pair => pair.Key is not ("says" or "frame" or "datagram" or "call" or "do" or "sent" or "events")))
            {
                Expect(Observe(key, value), value);
            }
        }

        private async Task Call(IMessage message, int number)
        {
            void End(string status, params (string, object?)[] more) => Note("outcome", more.Append(("call", number)).Append(("status", status)).ToArray());
            try
            {
                if (message is Game.Ask)
                {
                    End("replied", ("reply", await _client.RequestAsync<Game.Answer>(message)));
                    return;
                }
                await _client.CallAsync(message);
                End("applied");
            }
            catch (EvershardException error) when (error.Status == Status.Refused)
            {
                // The vectors call by short names, which the refusal repeats.
                End("refused", ("message", error.Message.Replace("\"game.", "\"", StringComparison.Ordinal)));
            }
            catch (EvershardException error)
            {
                End(error.Status.Text());
            }
        }

        private object? Observe(string key, object? expected) => key switch
        {
            "view" => Of(
                ("world", _client.World),
                ("map", _client.Map),
                ("tick", _client.LatestTick),
                ("me", _client.Me?.Id ?? expected.At("me")),
                ("entities", _client.Entities.OrderBy(entity => entity.Id).Select(Describe))),
            "components" => expected.Map().Keys.ToDictionary(id => id, id => _client.Find(id.As<ulong>()) is { } entity ? ComponentsOf(entity) : null),
            "poses" => expected.List().Select(asked => Of(("entity", asked.At("entity")), ("tick", asked.At("tick")), ("pose", PoseOf(asked)))),
            "obstructed" => Enumerable.Range(0, _client.GridSize.Rows)
                .SelectMany(row => Enumerable.Range(0, _client.GridSize.Columns).Select(column => new[] { column, row }))
                .Where(tile => _client.GetTile(tile[0], tile[1]) == TileKind.Obstacle),
            _ => Ask(key),
        };

        private Dictionary<string, object?>? PoseOf(object? asked)
        {
            if (_client.PoseAt(asked.At("entity").As<ulong>(), asked.At("tick").As<double>()) is not { } pose)
            {
                return null;
            }
            var shown = Of(("x", pose.Position.X), ("y", pose.Position.Y), ("z", pose.Position.Z), ("yaw", pose.Yaw));
            if (pose.HasOrientation)
            {
                shown["orientation"] = Of(("x", pose.Rotation.X), ("y", pose.Rotation.Y), ("z", pose.Rotation.Z), ("w", pose.Rotation.W));
            }
            if (pose.IsFlying)
            {
                shown["flying"] = true;
            }
            return shown;
        }

        private Dictionary<string, object?> Describe(Entity entity)
        {
            var components = ComponentsOf(entity);
            if (entity.Pose is { } pose)
            {
                components["Position"] = Of(("x", pose.Position.X), ("y", pose.Position.Y), ("z", pose.Position.Z));
                components["Facing"] = Of(("yaw", pose.Yaw));
            }
            return Of(("id", entity.Id), ("components", components));
        }

        private void Note(string kind, params (string, object?)[] fields) => _events.Add(Of(fields.Append(("event", kind)).ToArray()));

        private void Note(string kind, Entity? entity, params (string, object?)[] fields)
        {
            // Those of the last view leave at tick 0, which the vectors take as said by `entered`.
            if (kind != "despawned" || _client.EventTick != 0)
            {
                Note(kind, fields.Append(("entity", entity?.Id)).Append(("tick", _client.EventTick)).ToArray());
            }
        }
    }
}
