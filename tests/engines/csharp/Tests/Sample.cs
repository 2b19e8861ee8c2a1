using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;
using System.Threading.Tasks;
using Evershard;
using Evershard.Social;
using Ships;
using static Tests.Program;

namespace Tests
{
    /// <summary>Plays the sample game on a cluster.</summary>
    internal static class Sample
    {
        public static async Task Play(string url)
        {
            var (ada, bob, thread) = (Connect(url), Connect(url), Environment.CurrentManagedThreadId);
            var scene = new Scene();
            using var binder = new EntityBinder<Model>(bob, Axes.Unity, scene);
            await ada.PlayAsync(Account.Register("ada", "correct horse"));
            await bob.PlayAsync(Account.Register("bob", "correct horse"));
            Check(ada.IsPlaying && ada.Map == "harbor" && ada.Me!.Name == "ada" && ada.Me.IsMe && ada.GuestKey == null);
            Check(ada.Portals.Any(portal => portal.Map == "belt") && ada.GridSize.Columns > 10 && ada.GetTile(-1, 0) == TileKind.Wall);
            await ada.WaitUntilAsync(() => ada.GetTable<Good>("goods")?.Any(good => good.Name == "ore" && good.Price == 5) == true);
            Check(Throws<EvershardException>(() => { ada.GetTable<Wallet>("goods"); }).Message.Contains("ships.Good", StringComparison.Ordinal));

            var dock = new Vector3(12.5f, 0, 9.5f);
            ada.Walk(new[] { new Vector3(11.5f, 0, 10.5f) });
            await ada.WaitUntilAsync(() => ada.Me!.Pose?.Position.X == 11.5f);
            ada.MoveTo(dock);
            await ada.WaitUntilAsync(() => ada.Me!.Pose?.Position == dock);
            await bob.WaitUntilAsync(() => scene.Models.Any(model => model.Name == "ada" && model.Position == new Vector3(-12.5f, 0, 9.5f)));

            await Trade(ada, bob, 30, 130);
            await Fails(ada.CallAsync(new Give { To = "bob", Credits = ulong.MaxValue }), Status.Refused, "have 70");
            EvershardException? failed = null;
            ada.CallFailed += error => failed = error;
            ada.Send(new Game.Fire());
            await ada.WaitUntilAsync(() => failed?.Message.Contains("accepts no RPC named", StringComparison.Ordinal) == true);

            await Socialise(ada, bob);

            var (events, before) = (new List<string>(), ada.Me!);
            ada.Resuming += () => events.Add("resuming");
            ada.Resumed += () => events.Add("resumed");
            ada.Entered += events.Add;
            Console.WriteLine("{\"event\": \"kill_my_gateway\"}");
            await ada.WaitUntilAsync(() => !before.IsInView && ada.Me != null);
            Check(events.TakeLast(3).SequenceEqual("resuming resumed harbor".Split(' ')), string.Join(" ", events));
            await Trade(ada, bob, 5, 135);
            Check(scene.Models.Count(model => model.Name == "ada") == 1);

            await Fails(ada.EnterAsync("nowhere"), Status.Refused, "nowhere");
            await ada.EnterAsync("station");
            Check(ada.Map == "station" && ada.Me != null && ada.GridSize == (0, 0));
            await WalkUpTheRamp(ada);
            await bob.WaitUntilAsync(() => scene.Models.All(model => model.Name != "ada"));
            var reason = CloseReason.Unspecified;
            ada.Closed += (why, _) => reason = why;
            await ada.LogOutAsync();
            Check(reason == CloseReason.LoggedOut && !ada.IsPlaying && Environment.CurrentManagedThreadId == thread);
        }

        /// <summary>Plays on a player's host, and then on its successor.</summary>
        public static async Task Follow(string url)
        {
            var (ada, bob, host) = (Connect(url), Connect(url), url);
            await ada.PlayAsync(Account.Guest(), "ada");
            await bob.PlayAsync(Account.Guest(), "bob");
            await Trade(ada, bob, 30, 130);
            ada.HostChanged += moved => host = moved;
            Console.WriteLine("{\"event\": \"kill_my_host\"}");
            await ada.WaitUntilAsync(() => host != url);
            await Trade(ada, bob, 5, 135);
        }

        /// <summary>Without prediction, it would be drawn where others see it. A slow poll can miss a whole walk.</summary>
        private static async Task WalkUpTheRamp(Client ada)
        {
            var (me, lead) = (ada.Me!, 0f);
            for (var z = 1.75f; lead < 0.05; z = z == 1.75f ? -0.5f : 1.75f)
            {
                var goal = new Vector3(-13, (4 - z) * 4 / 9, z);
                ada.MoveTo(goal);
                await ada.WaitUntilAsync(() =>
                {
                    var (drawn, seen) = (me.Pose!.Value.Position, ada.PoseAt(me.Id, ada.ShownTick)!.Value.Position);
                    lead = Math.Max(lead, drawn.Y - seen.Y);
                    return Vector3.Distance(seen, goal) < 0.2 && Vector3.Distance(drawn, seen) < 0.02;
                });
            }
        }

        private static async Task Trade(Client ada, Client bob, ulong credits, ulong total)
        {
            var (given, held) = (0UL, 0UL);
            using var told = ada.On<Gave>(gave => given = gave.Credits);
            using var paid = bob.OnChanged<Wallet>((_, wallet) => held = wallet.Credits);
            await ada.CallAsync(new Give { To = "bob", Credits = credits });
            await ada.WaitUntilAsync(() => given == credits && held == total);
        }

        private static async Task Socialise(Client ada, Client bob)
        {
            await ada.AskAsync(new PartyRequest { Invite = "bob" });
            await bob.WaitUntilAsync(() => bob.Me!.Get<PartyStatus>()?.InvitedBy.Count == 1);
            await bob.AskAsync(new PartyRequest { Accept = "ada" });
            await ada.WaitUntilAsync(() => ada.Me!.Get<PartyStatus>()?.Members.Count == 2);

            await Fails(bob.AskAsync(new GuildRequest { Join = "Traders" }), Status.Refused);
            await ada.AskAsync(new GuildRequest { Create = new FoundGuild { Name = "Traders", Open = true } });
            await bob.AskAsync(new GuildRequest { Join = "Traders" });
            await bob.WaitUntilAsync(() => bob.Me!.Get<GuildStatus>()?.Name == "Traders");
            var answer = await bob.AskAsync(new GuildRequest { ShowRoster = true });
            Check(string.Join(" ", answer.Roster!.Members.Select(member => member.Contact!.Name)) == "ada bob", answer);
        }
    }

    internal sealed class Model
    {
        public string? Name { get; set; }

        public Vector3 Position { get; set; }
    }

    /// <summary>Has a model of everything with a name.</summary>
    internal sealed class Scene : IScene<Model>
    {
        public List<Model> Models { get; } = new();

        public Model? Create(Entity entity)
        {
            if (!entity.Has("Name"))
            {
                return null;
            }
            Models.Add(new Model { Name = entity.Name });
            return Models[^1];
        }

        public void Move(Model instance, Vector3 position, Quaternion rotation) => instance.Position = position;

        public void Remove(Model instance) => Check(Models.Remove(instance));
    }
}
