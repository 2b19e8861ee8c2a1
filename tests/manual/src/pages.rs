use std::{process::ExitCode, time::Duration};

use evershard::{
    Host, HostOptions,
    actors::*,
    authority::*,
    bevy_ecs::system::RunSystemOnce,
    channels::*,
    client::{Account, Client, Connector},
    lockstep::*,
    mail::*,
    matches::*,
    prelude::*,
    prost::Message as _,
    services::*,
    sim::{Fault, Moment, TestCluster},
    testing::Player,
};

use crate::{manual_protos::*, protos::*, wallet::WalletPlugin};

fn game() -> Game {
    Game::new("my-game").plugin("wallet", WalletPlugin)
}

/// A test world with this plugin, and a player in it.
fn world_with(plugin: fn(&mut App)) -> (TestWorld, Player) {
    let mut world = TestWorld::new().with(plugin);
    let ada = world.join("ada");
    (world, ada)
}

/// Runs a system once, and then the ticks that save and send what it did.
fn run_system<M>(world: &mut TestWorld, system: impl IntoSystem<(), (), M>) {
    world.world_mut().run_system_once(system).unwrap();
    world.run_for(Duration::from_secs(2));
}

/// Hosts a game on loopback, and logs Cat and Bob in.
async fn play(game: Game, options: HostOptions) -> Result<(Host, Client, Client)> {
    let host = game.host(options).await?;
    let connector = Connector::new(host.url())?;
    let cat = connector.play(Account::guest(), Some("cat")).await?;
    let bob = connector.play(Account::guest(), Some("bob")).await?;
    Ok((host, cat, bob))
}

/// Repeats `step` once a tick, until it returns true.
async fn until(mut step: impl FnMut() -> Result<bool>) -> Result {
    let steps = async {
        while !step()? {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    };
    tokio::time::timeout(Duration::from_secs(60), steps).await?
}

struct MinesPlugin;
snippet!("README-1");

fn lay_mines(
    mut calls: MessageReader<Call<LayMine>>,
    owners: Query<&Owner>,
    mut commands: Commands,
) {
    for call in calls.read() {
        commands.spawn((Mine {}, *owners.get(call.caller).unwrap()));
    }
}

fn detonate() {}

snippet!("simulation-1");
snippet!("testing-1");

/// Compiled but not run: these take over the process, or reach beyond loopback. `tests/new-game`
/// and `tests/lan` run their like.
mod not_run {
    use super::*;

    fn tutorial() -> ExitCode {
        snippet!("tutorial-4")
    }

    fn plugins() -> ExitCode {
        use MinesPlugin as RaidsPlugin;
        snippet!("plugins-1")
    }

    async fn lan(game: Game) -> Result {
        snippet!("lan-1");
        snippet!("lan-2");
        Ok(())
    }
}

#[cfg(page = "host-migration")]
#[tokio::test]
async fn host_migration() -> Result {
    // Only compiled: `tests/product/hosting.rs` runs its like.
    async fn come_back(
        game: Game,
        options: HostOptions,
        key: evershard::client::GuestKey,
    ) -> Result {
        let play_as_host = async |_| Ok(());
        snippet!("host-migration-2");
        Ok(())
    }
    let game = game();
    snippet!("host-migration-1");
    Ok(())
}

#[cfg(page = "accounts")]
#[tokio::test]
async fn accounts() -> Result {
    let host = game().host(HostOptions::new()).await?;
    let connector = Connector::new(host.url())?;
    snippet!("accounts-1");
    snippet!("accounts-2");
    assert!(!client.is_closed());
    let request = reqwest::Client::new().post(format!("{}/admin/account/reset", host.url()));
    let request = request
        .bearer_auth(host.admin_token())
        .body(r#"{"name": "ada"}"#);
    let made: serde_json::Value = request.send().await?.json().await?;
    let code = made[0]["code"].as_str().unwrap();
    snippet!("accounts-3");
    snippet!("accounts-5");
    assert!(json.contains("Wallet"));
    assert!(
        connector
            .play(Account::named("ada", "a new one"), None)
            .await
            .is_err()
    );
    Ok(())
}

#[cfg(page = "accounts")]
#[test]
fn roles() {
    let (mut world, ada) = world_with(|app| {
        snippet!("accounts-4");
    });
    for roles in [Roles::default(), Roles::new(["gm"])] {
        let is_gm = roles.has("gm");
        world.insert(ada, roles);
        world.call(ada, Heal {});
        world.run_ticks(2);
        assert_eq!(world.get::<Hull>(ada).is_some(), is_gm);
    }
}

#[tokio::test]
async fn authority() -> Result {
    snippet!("authority-1a");
    const TOP_SPEED: f32 = 10.0;
    struct CartsPlugin;
    impl Plugin for CartsPlugin {
        fn build(&self, app: &mut App) {
            app.replicate::<Engine>(Audience::InRange)
                .add_systems(Update, (spawn, coast));
        }
    }
    fn spawn(new: Query<(Entity, &Position), Added<Character>>, mut commands: Commands) {
        let check_engine = |_: &Proposal<Engine>| Ok(());
        for (driver, &position) in &new {
            snippet!("authority-1c");
        }
    }
    snippet!("authority-1d");
    let (_host, client, bob) = play(snippet!("authority-1b"), HostOptions::new()).await?;
    let (engine, x, y, z) = (
        Engine {
            throttle: 1.0,
            heat: 0.0,
        },
        0.5,
        0.0,
        0.5,
    );
    until(|| {
        snippet!("authority-2");
        Ok(bob.view(|view| view.all::<Engine>().any(|(_, seen)| seen == engine)))
    })
    .await
}

#[tokio::test]
async fn client() -> Result {
    use evershard::client::bevy::{ClientPlugin, Connection, Me, MirrorAppExt};
    let (host, cat, _bob) = play(game(), HostOptions::new()).await?;
    snippet!("client-1");
    assert_eq!(gave.credits, 5);

    let (mut app, client) = (App::new(), cat);
    snippet!("client-2");
    until(|| {
        app.update();
        Ok(app.world().iter_entities().any(|it| it.contains::<Me>()))
    })
    .await
}

/// The Luau blocks of a page.
fn scripts_of(page: &str) -> impl Iterator<Item = &str> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix("luau\n"))
}

#[test]
fn obstacles() {
    snippet!("obstacles-1");
    let (in_rust, _) = world_with(|app| {
        app.accept::<Open>()
            .add_systems(Startup, place_door)
            .add_systems(Update, open);
    });
    let (mut in_luau, _) = world_with(|app| _ = app.accept::<Open>());
    let page = include_str!(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/guides/obstacles.md"
    ));
    scripts_of(page).for_each(|script| in_luau.load_script("door", script).unwrap());
    for mut world in [in_rust, in_luau] {
        let bob = world.join("bob");
        world.run_until(|world| !world.view(bob).terrain().is_free(Point::new(4.5, 2.5)));
        world.call(bob, Open {});
        world.run_until(|world| world.view(bob).terrain().is_free(Point::new(4.5, 2.5)));
    }
}

fn on_the_station(world: TestWorld) -> TestWorld {
    world.on_assets(
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../assets"),
        "station",
    )
}

#[test]
fn sight_and_flight() {
    snippet!("sight-and-flight-1");
    snippet!("sight-and-flight-2");
    snippet!("sight-and-flight-3");
    #[derive(Component)]
    struct Guard;
    let mut world = on_the_station(TestWorld::new().with(|app: &mut App| {
        app.accept::<Fire>()
            .add_systems(Startup, launch)
            .add_systems(Update, (chase, arm, shoot));
    }));
    let (ada, bob) = (world.join("ada"), world.join("bob"));
    world.insert(bob, (Position::new(-8.0, 2.0), Hull { hp: 30 }));
    let guard = world.spawn((Guard, Position::new(-3.0, 3.0)));
    world.run_ticks(15);
    let (yaw, pitch) = (-90_f32.to_radians(), -0.1);
    world.call(ada, Fire { yaw, pitch });
    world.run_until(|world| world.get::<Hull>(bob).unwrap().hp == 20);
    world.run_until(|world| world.world().get::<Position>(guard).unwrap().x < -7.0);
    world.run_until(|world| world.all::<Position>().iter().any(|(_, at)| at.y == 9.0));
}

#[test]
fn a_client_is_offered_its_own_controller() {
    use evershard::authority::{AuthorityPlugin, Controller, Delegation};
    snippet!("authority-3");
    let world = TestWorld::new().with(AuthorityPlugin);
    let mut world =
        on_the_station(world.with(|app: &mut App| _ = app.add_systems(Update, hand_over)));
    let ada = world.join("ada");
    world.run_until(|world| !evershard::client::authority::offers(world.view(ada)).is_empty());
}

#[test]
fn walking_in_3d() {
    use evershard::{Map, MapKind, MapRow, MeshData, NavMesh};
    snippet!("walking-in-3d-1");
    snippet!("walking-in-3d-2");
    let floors = [
        [0.0, 0.0, 2.0, 0.0],
        [2.0, 0.0, 8.0, 3.0],
        [8.0, 3.0, 12.0, 3.0],
    ];
    let quads = floors.map(|[x0, y0, x1, y1]| {
        [(x0, y0, 0.0), (x1, y1, 0.0), (x1, y1, 2.0), (x0, y0, 2.0)]
            .map(|(x, y, z)| Point::xyz(x, y, z))
    });
    let mesh = NavMesh::new(MeshData::from_quads(quads)).unwrap();
    let maps = evershard::Maps::new(vec![Map::with_mesh(
        MapRow::new("hall", MapKind::Public),
        mesh,
    )]);
    let world = TestWorld::new().with(|app: &mut App| _ = app.add_systems(Startup, send_guard));
    let mut world = world.on_maps(maps.unwrap(), "hall");
    let balcony = Point::xyz(9.0, 3.0, 1.0);
    world.run_until(|world| {
        world
            .all::<Position>()
            .iter()
            .any(|(_, at)| at.point() == balcony)
    });
    world
        .world_mut()
        .run_system_cached(bar_the_balcony)
        .unwrap();
    assert!(
        !world
            .world()
            .resource::<WorldInfo>()
            .terrain()
            .is_free(balcony)
    );
}

#[test]
fn followers() {
    let (mut in_rust, ada) = world_with(|app| {
        snippet!("followers-1");
    });
    in_rust.call(ada, MoveTo { x: 9.0, z: 0.0 });
    in_rust.run_until(|world| {
        world
            .all::<Position>()
            .iter()
            .filter(|(_, at)| at.x > 6.0)
            .count()
            == 2
    });
    let mut in_luau = TestWorld::new().with(|app: &mut App| _ = app.persist::<Drone>("drone"));
    let page = include_str!(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/guides/followers.md"
    ));
    scripts_of(page).for_each(|script| in_luau.load_script("drones", script).unwrap());
    for mut world in [in_rust, in_luau] {
        let ada = world.join("ada");
        world.log_out(ada);
        assert_eq!(world.all::<Drone>().len(), 0);
        world.join("ada");
        assert_eq!(world.all::<Drone>().len(), 1);
    }
}

#[test]
fn vetoes() {
    let (mut in_rust, _) = world_with(|app| {
        snippet!("vetoes-1");
    });
    let in_rust_bob = in_rust.join("bob");
    in_rust.insert(in_rust_bob, (InCombat {}, Stunned {}));

    let (mut in_luau, _) = world_with(|_| {});
    let page = include_str!(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/guides/vetoes.md"
    ));
    in_luau
        .load_script("rules", scripts_of(page).next().unwrap())
        .unwrap();
    let hit =
        r#"on.join(function(it) world.set(it, "InCombat", {}); world.set(it, "Stunned", {}) end)"#;
    in_luau.load_script("hit", hit).unwrap();
    let in_luau_bob = in_luau.join("bob");
    in_luau.run_ticks(1);

    for (mut world, bob) in [(in_rust, in_rust_bob), (in_luau, in_luau_bob)] {
        world.call(bob, MoveTo { x: 9.0, z: 0.0 });
        assert_eq!(world.try_log_out(bob), Err("you are in combat".into()));
        assert_eq!(world.get(bob), Some(&Position::default()));
    }

    let mut world = game().test_world().on_assets("../../assets", "harbor");
    let players = world.join_many(2);
    run_system(
        &mut world,
        |party: Query<Entity, With<Character>>, mut control: ResMut<WorldControl>| {
            snippet!("vetoes-2");
        },
    );
    assert!(players.iter().all(|&it| world.find(it).is_none()));
}

snippet!("lockstep-1");

impl Arena {
    fn apply(&mut self, _: &Operation) {
        self.operations += 1;
    }
}

#[tokio::test]
async fn lockstep() -> Result {
    struct RulesPlugin;
    impl Plugin for RulesPlugin {
        fn build(&self, app: &mut App) {
            app.add_systems(Update, start);
        }
    }
    snippet!("lockstep-2b");
    let (_host, client, _bob) = play(snippet!("lockstep-2a"), HostOptions::new()).await?;
    snippet!("lockstep-3a");
    let rebuild_sprites = |state: Option<&Arena>| assert!(state.is_some());
    until(|| {
        let has_seat = game.seat().is_some();
        let clicked = || has_seat.then_some([1]);
        snippet!("lockstep-3b");
        Ok(has_seat)
    })
    .await
}

mod actors {
    use super::*;

    snippet!("actors-2");

    #[test]
    fn a_bank_is_paid_asked_and_watched() {
        fn tellers(app: &mut App) {
            snippet!("actors-4b");
        }
        let game = game();
        let answers = |app: &mut App| {
            snippet!("actors-4a");
        };
        let mut world = snippet!("actors-1").actor("bank", answers).test_world();
        let ada = world.join("ada");
        let (caller, character, credits) = (world.entity(ada), world.entity(ada), 5);
        world.insert(ada, Wallet { credits });
        run_system(
            &mut world,
            move |mut mail: Mail, mut wallet: Single<&mut Wallet>| -> Result {
                snippet!("actors-3");
                Ok(())
            },
        );

        let read = move |mut questions: Questions, mut commands: Commands| -> Result {
            snippet!("actors-4c");
            snippet!("actors-4d");
            Ok(())
        };
        world.world_mut().run_system_once::<_, (), _>(read).unwrap();
        let (mut price, mut balance) = (None, None);
        world.run_until(|world| {
            let answers = world.world().resource::<Messages<Answered<Price>>>();
            price = price
                .take()
                .or(answers.get_cursor().read(answers).next().cloned());
            let news = world.world().resource::<Messages<Watched<Bank>>>();
            balance = balance
                .take()
                .or(news.get_cursor().read(news).next().cloned());
            price.is_some() && balance.is_some()
        });
        assert_eq!(price.unwrap().result, Ok(Price { credits }));
        assert_eq!(balance.unwrap().value, Some(Bank { credits }));
    }

    #[test]
    fn a_reward_comes_once_a_day() {
        snippet!("actors-5");
        let (mut world, ada) = world_with(|app| _ = app.add_systems(Update, reward));
        world.insert(ada, (Daily::default(), Wallet::default()));
        for (hours, credits) in [(0, 100), (11, 100), (2, 200)] {
            world.advance_clock(Duration::from_hours(hours));
            world.run_ticks(2);
            assert_eq!(world.get(ada), Some(&Wallet { credits }));
        }
    }

    #[test]
    fn a_craft_goes_on_while_its_crafter_is_away() {
        let (mut world, mut ada) = world_with(|app| {
            snippet!("actors-6");
        });
        world.call(ada, Craft {});
        for (hours, is_done) in [(7, false), (1, true)] {
            world.run_ticks(2);
            world.log_out(ada);
            world.advance_clock(Duration::from_hours(hours));
            ada = world.join("ada");
            world.run_ticks(2);
            assert_eq!(world.get::<Cart>(ada).is_some(), is_done);
        }
    }

    #[test]
    fn testing() {
        snippet!("actors-7");
    }
}

#[test]
fn auctions() {
    use evershard::CharacterId;
    snippet!("auctions-1");
    let mut world = game().actor("auction", auction).test_world();
    let (ada, bob) = (world.join("ada"), world.join("bob"));
    let (seller, bidder) = (world.entity(ada), world.entity(bob));
    let ore = || Offer { good: "ore".into() };
    world.run_ticks(2);
    let before = [ada, bob].map(|it| world.get::<Wallet>(it).unwrap().credits);
    run_system(&mut world, move |mut mail: Mail| -> Result {
        Ok(mail.send(seller, Actor::at("auction", 1), ore())?)
    });
    world.run_ticks(10);
    run_system(&mut world, move |mut mail: Mail| -> Result {
        let bid = |credits| mail.send(bidder, Actor::at("auction", 1), Payment { credits });
        Ok([3, 2, 9].into_iter().try_for_each(bid)?)
    });
    world.run_ticks(10);
    world.crash_actors();
    world.advance_clock(Duration::from_hours(24));
    world.run_ticks(10);
    let after = [ada, bob].map(|it| world.get::<Wallet>(it).unwrap().credits);
    assert_eq!(after, [before[0] + 9, before[1] + 5]);
    assert_eq!(world.mailbox::<Offer>(bob), [ore()]);
}

#[test]
fn mail() {
    let (mut world, ada) = world_with(|app| {
        app.accept::<Give>();
        snippet!("mail-1");
    });
    let bob = world.join("bob");
    world.insert(ada, Wallet { credits: 5 });
    world.insert(bob, Wallet::default());
    let to = "bob".into();
    world.call(ada, Give { to, credits: 5 });
    world.run_until(|world| world.get(bob) == Some(&Wallet { credits: 5 }));
}

#[test]
fn channels() {
    fn show(mut heard: MessageReader<Heard<Say>>, mut rpcs: Rpcs) {
        snippet!("mail-2d");
    }
    let (mut world, ada) = world_with(|app| {
        snippet!("mail-2a");
        app.add_systems(Update, show);
    });
    let (character, name) = (world.entity(ada), "ada");
    run_system(&mut world, move |mut commands: Commands| {
        snippet!("mail-2b");
    });
    run_system(&mut world, |mut channels: Channels| -> Result {
        let text = "hello".into();
        snippet!("mail-2c");
        Ok(())
    });
    assert_eq!(world.rpcs::<Say>(ada)[0].text, "hello");
}

#[tokio::test]
async fn matches() -> Result {
    snippet!("matches-4");
    let rules = |app: &mut App| _ = app.add_systems(Update, begin);
    let assets = || HostOptions::new().assets("assets");
    let (_host, client, friend) =
        play(snippet!("matches-1").plugin("rules", rules), assets()).await?;
    snippet!("matches-2");
    while client.next_rpc::<MatchInfo>().await?.attributes.is_empty() {}

    let (_host, client, _bob) = play(snippet!("matches-3"), assets()).await?;
    let refusal = client.enter("arena", "").await.unwrap_err();
    assert!(refusal.to_string().contains("find a match"), "{refusal}");
    Ok(())
}

#[tokio::test]
async fn social() -> Result {
    use evershard::social::*;
    snippet!("social-3");
    fn treasury(app: &mut App) {
        (app.insert_resource(Bank { credits: 9 }))
            .accept_letters::<Withdraw>()
            .add_systems(Update, pay_officers);
    }
    fn game() -> Game {
        snippet!("social-1")
    }
    let (_host, cat, bob) = play(game(), HostOptions::new().assets("assets")).await?;
    snippet!("social-2");

    let ask = |mut joined: MessageReader<JoinedGroup>, mut mail: Mail| {
        for member in joined.read() {
            (mail.send(member.entity, member.group.clone(), Withdraw { credits: 5 })).unwrap();
        }
    };
    let game = game().plugin("asking", move |app: &mut App| {
        _ = app.add_systems(Update, ask)
    });
    let mut world = game.actor("guild", treasury).test_world();
    let (name, open) = ("Miners".to_owned(), true);
    let join = guild_request::Action::Join(name.clone());
    for (player, action, paid) in [
        (
            "ada",
            guild_request::Action::Create(FoundGuild { name, open }),
            5,
        ),
        ("bob", join, 0),
    ] {
        let (player, action) = (world.join(player), Some(action));
        world.call(player, GuildRequest { id: 0, action });
        world.run_until(|world| world.mailbox::<Payment>(player) == [Payment { credits: paid }]);
    }
    Ok(())
}

#[test]
fn persistence() {
    let (mut world, ada) = world_with(|app| {
        snippet!("persistence-1");
    });
    world.insert(ada, Wallet { credits: 2 });
    world.log_out(ada);
    let (version, saved) = world.saved_section(ada, "wallet").unwrap();

    let (mut newer, _) = world_with(|app| {
        snippet!("persistence-2");
    });
    newer.store_section("bob", "wallet", version, saved.into());
    let bob = newer.join("bob");
    assert_eq!(newer.get(bob), Some(&Wallet { credits: 200 }));
}

#[test]
fn replication() {
    let (mut world, ada) = world_with(|app| {
        snippet!("replication-1");
        snippet!("replication-2");
        snippet!("replication-3");
        app.add_systems(Update, quote);
    });
    world.insert(ada, (Hull::default(), Engine::default()));
    let call = world.call(ada, Quote {});
    world.run_until(|world| world.reply(ada, call) == Some(Price { credits: 3 }));
    let view = world.view(ada);
    assert_eq!((view.count::<Hull>(), view.count::<Engine>()), (1, 1));
}

#[test]
fn regions() {
    snippet!("regions-1a");
    snippet!("regions-1b");
    let healing = |app: &mut App| {
        snippet!("regions-1c");
    };
    snippet!("regions-2");
    let region = |player| world.world_of(player).resource::<WorldInfo>().region();
    assert_ne!(region(ada), region(bob));
}

#[test]
fn scripting() {
    let (mut world, _) = world_with(|app| _ = app.replicate::<Hull>(Audience::InRange));
    snippet!("scripting-1");
}

#[test]
fn tables() {
    snippet!("tables-1b");
    let (mut world, ada) = world_with(|app| {
        snippet!("tables-1a");
    });
    snippet!("tables-4");
    world.insert(ada, (Wallet { credits: 100 }, Cargo::default()));
    let good = "ore".into();
    world.call(ada, Buy { good, count: 2 });
    world.run_until(|world| world.rpcs::<Bought>(ada).len() == 1);
    assert_eq!(world.get(ada), Some(&Wallet { credits: 20 }));
}

#[tokio::test]
async fn tables_for_clients() -> Result {
    let game = Game::new("my-game").plugin("shop", |app: &mut App| {
        snippet!("tables-2");
    });
    let (_host, client, _bob) = play(game, HostOptions::new().assets("../../assets")).await?;
    snippet!("tables-3");
    assert_eq!(goods.unwrap()[0].name, "ice");
    Ok(())
}

#[test]
fn services() {
    snippet!("services-1a");
    snippet!("services-2a");
    let game = game();
    snippet!("services-1b");
    snippet!("services-2b");
    let mut world = game.test_world();
    let ada = world.join("ada");
    let (character, deposit) = (world.entity(ada), 10);
    let system = move |player: Single<(&mut Achievements, &mut Wallet)>,
                       mut boards: Leaderboards,
                       mut storage: AccountStorage|
          -> Result {
        let (mut achievements, mut wallet) = player.into_inner();
        snippet!("services-1c");
        snippet!("services-2c");
        snippet!("services-3");
        Ok(())
    };
    (0..3).for_each(|_| run_system(&mut world, system));
    assert_eq!(world.saved_score(ada, &KILLS), Some(3));
    assert_eq!(world.get(ada), Some(&Wallet { credits: 120 }));
}
