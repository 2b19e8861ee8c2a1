using System;
using System.Linq;
using System.Numerics;
using System.Threading;
using System.Threading.Tasks;
using Awkward.Class;
using Evershard;
using Evershard.Authority;
using Evershard.Protobuf;
using Evershard.Services;
using static Tests.Program;

namespace Tests
{
    /// <summary>Plays the game of game.rs.</summary>
    internal static class Hosted
    {
        private static Client? s_abandoned;

        public static void Play(string url)
        {
            Run(ManageAnAccount(Connect(url)));
            var (ada, bob) = (Connect(url), Connect(url));
            Run(Task.WhenAll(ada.PlayAsync(Account.Guest(), "Ada"), bob.PlayAsync(Account.Guest(), "Bob")));
            MakeNoGarbage(ada);
            SurviveAHandlerThatThrows(ada);
            CatchUpAfterAPause(url, ada);
            SurviveADomainReload(url);
            Run(Call(ada));
            Run(ControlTheOwnCharacter(ada, bob));
            Run(PlayAMatch(ada, bob));
        }

        /// <summary>Plays, and leaves the client to whoever unloads this domain.</summary>
        public static void Abandon(string url)
        {
            s_abandoned = Connect(url);
            Run(s_abandoned.PlayAsync(Account.Register("reloaded", "correct horse")));
        }

        private static async Task ManageAnAccount(Client client)
        {
            await Fails(client.ListCharactersAsync(), Status.WrongState, "signed in");
            var (stale, key) = (new string('0', 64), "");
            await client.PlayAsGuestAsync(stale, saved => key = saved);
            var first = client.Me!.Id;
            await client.LogOutAsync();
            await client.PlayAsGuestAsync(key, saved => Check(saved == key && key != stale));
            Check(client.Me!.Id == first);

            await client.UpgradeGuestAsync(Account.Named("eve", "first password"));
            await client.ChangePasswordAsync("first password", "second pässword");
            var second = await client.CreateCharacterAsync("Eve");
            await client.LogOutAsync();
            Check(client.GuestKey == null);
            Check((await Fails(client.SignInAsync(Account.Named("eve", "first password")), Status.Refused)).Refusal == Refusal.WrongCredentials);
            await client.SignInAsync(Account.Named("eve", "second pässword"));
            await client.DeleteCharacterAsync(first);
            Check((await client.ListCharactersAsync()).Single().Name == "Eve");
            await client.SelectCharacterAsync(second.Id);
            Check(client.Me!.Name == "Eve" && (await client.ExportAccountAsync()).Contains("Eve", StringComparison.Ordinal));
            await client.LogOutAsync();
            await client.EraseAccountAsync("second pässword");
            await Fails(client.SignInAsync(Account.Named("eve", "second pässword")), Status.Refused);
        }

        private static void MakeNoGarbage(Client client)
        {
            var (changes, echo) = (0, new Echo());
            using var binder = new EntityBinder<Model>(client, Axes.Godot, new Scene());
            using var counting = client.OnChanged<Pulse>((_, pulse) => changes += pulse.Label == "steady" ? 1 : 0);
            Run(client.WaitUntilAsync(() => changes > 4 && client.Entities.Count(entity => entity.Has<Pulse>()) == 2));
            // The first round is for the runtime's own first calls, and for buffers to grow.
            var garbage = new long[2];
            for (var round = 0; round < 2; round++)
            {
                garbage[round] = -GC.GetAllocatedBytesForCurrentThread();
                client.Steer(new Vector3(1, 0, round));
                client.Send(echo);
                for (var goal = changes + 20; changes < goal; Thread.Sleep(5))
                {
                    client.Poll();
                    foreach (var entity in client.Entities)
                    {
                        Check(entity.Pose != null && entity.Get<Pulse>()?.Hold != null);
                    }
                }
                garbage[round] += GC.GetAllocatedBytesForCurrentThread();
            }
            Check(garbage[1] == 0 && client.Me!.Pose?.Position.Z > 1, garbage[1]);
            client.Stop();
        }

        private static void SurviveAHandlerThatThrows(Client client)
        {
            var call = client.CallAsync(new Echo());
            using (client.OnChanged<Pulse>((_, _) => client.Poll()))
            {
                Throws<InvalidOperationException>(() => client.PollUntil(new TaskCompletionSource<bool>().Task));
            }
            client.PollUntil(call);
        }

        private static void CatchUpAfterAPause(string url, Client other)
        {
            using var client = new Client(url, new ClientOptions { EventCapacity = 4 });
            client.PollUntil(client.PlayAsync(Account.Guest()));
            var (drops, since) = (0, other.LatestTick);
            client.EventsDropped += () => drops++;
            var calls = Enumerable.Range(0, 20).Select(_ => client.CallAsync(new Echo())).ToList();
            while (drops == 0)
            {
                Run(other.WaitUntilAsync(() => other.LatestTick > since + 10));
                since = other.LatestTick;
                client.Poll();
            }
            Check(client.Me!.Has<Pulse>() && client.Entities.Any(entity => entity.Name == "Ada") && client.Map == "plane");
            // Their outcomes are lost, but no task is left hanging.
            client.PollUntil(client.WaitUntilAsync(() => calls.All(call => call.IsCompleted)));
            Check(calls.All(call => call.IsCompletedSuccessfully || call.Exception!.InnerException is EvershardException { Status: Status.Unknown }));
        }

        /// <summary>As Unity's editor does, on Mono. The library stays loaded, and must serve the next domain.</summary>
        private static void SurviveADomainReload(string url)
        {
            for (var reload = 0; reload < 2 && Type.GetType("Mono.Runtime") != null; reload++)
            {
                var domain = AppDomain.CreateDomain("editor");
                domain.ExecuteAssembly(typeof(Hosted).Assembly.Location, new[] { "abandon", url });
                AppDomain.Unload(domain);
            }
        }

        private static async Task Call(Client client)
        {
            var reply = await client.RequestAsync<Everything>(new Echo { Everything = Messages.Sample() });
            Check(reply.ToByteArray().SequenceEqual(Messages.Sample().ToByteArray()), reply);
            await Fails(client.RequestAsync<Pulse>(new Echo()), Status.Internal, "answered by awkward.class.Everything");

            using var cancellation = new CancellationTokenSource();
            var call = client.CallAsync(new Echo(), cancellation.Token);
            cancellation.Cancel();
            await Throws<OperationCanceledException>(() => call);
            Check(call.IsCanceled);

            var isRemoved = false;
            using var removals = client.OnRemoved<Pulse>((entity, last) => isRemoved = entity.IsMe && last.Beats > 0);
            while (!isRemoved)
            {
                await client.CallAsync(new Wave());
            }
        }

        /// <summary>The game offers it to whoever waves.</summary>
        private static async Task ControlTheOwnCharacter(Client ada, Client bob)
        {
            await ada.WaitUntilAsync(() => ada.Offers.Count == 1);
            var (me, offer) = (ada.Me!, ada.Offers[0]);
            Check(ada.GrantOf(me) == null && ada.Grants.Count == 0);
            await ada.AcceptAsync(offer);
            await ada.WaitUntilAsync(() => ada.GrantOf(me) != null);
            await ada.ReleaseAsync(ada.GrantOf(me)!, new Facing { Yaw = 3 });
            await ada.WaitUntilAsync(() => ada.GrantOf(me) == null && me.Pose?.Yaw is > 2.9f and < 3.1f);
            await ada.RequestAuthorityAsync(me);
            await ada.WaitUntilAsync(() => ada.Grants.Count == 1);

            var (place, tilt) = (me.Pose!.Value.Position + (Vector3.UnitX / 4), Quaternion.CreateFromYawPitchRoll(-MathF.PI / 2, 0, 0.5f));
            var garbage = 0L;
            await ada.WaitUntilAsync(() =>
            {
                garbage = -GC.GetAllocatedBytesForCurrentThread();
                ada.Write(ada.GrantOf(me)!, place, tilt);
                garbage += GC.GetAllocatedBytesForCurrentThread();
                return bob.Find(me.Id)?.Pose is { } seen && Vector3.Distance(seen.Position, place) < 0.02
                    && Math.Abs(Quaternion.Dot(seen.Rotation, tilt)) > 0.9999 && Math.Abs(seen.Yaw - (MathF.PI / 2)) < 0.03;
            });
            Check(garbage == 0, garbage);
            Throws<ArgumentException>(() => ada.Write(ada.GrantOf(me)!, new Pulse { Label = new string('n', 1000) }));

            var scene = new Scene();
            using var binder = new EntityBinder<Model>(ada, Axes.Godot, scene);
            var model = binder.InstanceOf(me)!;
            model.Position += Vector3.UnitX * 500;
            string? correction = null;
            using var listening = ada.On<AuthorityTerm>(term => correction = term.Correction);
            await ada.WaitUntilAsync(() =>
            {
                ada.Write(ada.GrantOf(me)!, model.Position, tilt);
                return correction != null && Vector3.Distance(model.Position, place) < 0.02;
            });
            Check(correction!.Contains("too fast", StringComparison.Ordinal), correction);
        }

        private static async Task PlayAMatch(Client ada, Client bob)
        {
            var code = "";
            ada.On<MatchInfo>(info => code = info.Code);
            await ada.CreateMatchAsync(new CreateMatch { Map = "arena" });
            await ada.WaitUntilAsync(() => code != "");
            await bob.JoinMatchAsync(new JoinMatch { Code = code });
            Check(bob.World == ada.World && bob.Map == "arena");

            using (var refusing = new Lockstep(ada, new Sum { FailsToLoad = true }))
            {
                await ada.WaitUntilAsync(() => refusing.TryStep(out var step) && step.Reason == "not this state");
            }
            var failing = new Sum { FailsToRun = true };
            using (var throwing = new Lockstep(ada, failing))
            {
                await Throws<ArithmeticException>(() => ada.WaitUntilAsync(() => throwing.TryStep(out _) && false));
            }
            await Task.WhenAll(Follow(ada, 40), Follow(bob, 59));
        }

        private static async Task Follow(Client client, byte input)
        {
            var sum = new Sum();
            using var match = new Lockstep(client, sum);
            await client.WaitUntilAsync(() => match.TryStep(out _) && match.Seat != null);
            match.Submit(new[] { input });
            await client.WaitUntilAsync(() =>
            {
                match.TryStep(out var step);
                Check(step.Kind != StepKind.Desync);
                return step.Kind == StepKind.Ended && step.EndCause == EndCause.Finished;
            });
            Check(sum.Save().ToArray()[0] == 100);
        }

        private sealed class Sum : ISimulation
        {
            private byte[] _total = Array.Empty<byte>();

            public bool FailsToLoad { get; set; }

            public bool FailsToRun { get; set; }

            public void Load(ReadOnlySpan<byte> state) => _total = FailsToLoad ? throw new FormatException("not this state") : state.ToArray();

            public ReadOnlySpan<byte> Save() => _total;

            public void RunFrame(ulong frame, ReadOnlySpan<Operation> operations)
            {
                if (FailsToRun)
                {
                    throw new ArithmeticException();
                }
                foreach (var operation in operations.ToArray())
                {
                    _total[0] += operation.Kind == OperationKind.Input ? operation.Data.ToArray()[0] : (byte)0;
                }
            }
        }
    }
}
