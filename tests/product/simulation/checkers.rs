//! Games with a bug each, which a run has to report.

use evershard::prelude::*;

use super::*;

/// Runs a script on the sample game, with one more system.
fn run<M>(
    bug: impl IntoSystem<(), (), M> + Copy + Send + Sync + 'static,
    script: impl AsyncFnOnce(&Cluster),
) -> Report {
    let plugin = move |app: &mut App| _ = app.add_systems(Update, bug);
    let cluster = TestCluster::new(&ships().plugin("bug", plugin));
    cluster.bots(0).replicas(1).script(1, script)
}

#[track_caller]
fn assert_caught(report: &Report, checker: &str, message: &str) {
    let first = report.violations.first().expect("it passed");
    assert!(
        first.checker == checker && first.message.contains(message),
        "{report}"
    );
}

#[test]
fn credits_from_nowhere_are_caught_and_the_report_says_what_led_there() {
    fn compensate(mut joined: MessageReader<Joined>, mut wallets: Query<&mut Wallet>) {
        for joined in joined.read().filter(|it| it.cause == JoinCause::Reloaded) {
            wallets.get_mut(joined.entity).unwrap().credits += 1;
        }
    }
    let report = run(compensate, async |cluster| {
        let ada = join(cluster, "ada").await;
        sleep(SECOND).await;
        cluster.inject(Fault::Panic(ada.world()));
        ada.closed().await;
    });
    assert_caught(&report, "credits", "101 credits and 0 in the post, of 100");
    let text = report.to_string();
    for line in [
        "panic in world 1",
        "space-0    a tick panicked",
        "seed 1 FAILED",
    ] {
        assert!(text.contains(line), "{line:?} is not in:\n{text}");
    }
}

#[test]
fn a_receipt_that_is_not_durable_is_caught() {
    fn thank(mut calls: MessageReader<Call<Give>>, mut rpcs: Rpcs) {
        for call in calls.read() {
            let (to, credits) = (call.to.clone(), call.credits);
            rpcs.send(To::Player(call.caller), Gave { to, credits });
        }
    }
    let report = run(thank, async |cluster| {
        let (ada, _bob) = (join(cluster, "ada").await, join(cluster, "bob").await);
        cluster.inject(Fault::Crash(Machine::Store));
        ada.start_giving("bob", 7);
        ada.closed().await;
    });
    let message = "told of 7 credits given, and 0 are saved";
    assert_caught(&report, "payments", message);
}

#[test]
fn a_mine_that_an_enemy_sees_is_caught() {
    fn reveal(mines: Query<Entity, Added<Mine>>, mut commands: Commands) {
        for mine in &mines {
            (commands.entity(mine)).insert(AudienceOf::<Mine>::new(Audience::InRange));
        }
    }
    let report = run(reveal, async |cluster| {
        let (ada, _bob) = (join(cluster, "ada").await, join(cluster, "bob").await);
        ada.call(&LayMine {}).unwrap();
        ada.closed().await;
    });
    assert_caught(&report, "secrecy", "character 2 saw the ships.Mine");
}

#[test]
fn a_plugins_own_panic_is_caught() {
    fn panic_on_join(mut joined: MessageReader<Joined>) {
        assert!(joined.read().next().is_none(), "who goes there");
    }
    let report = run(panic_on_join, async |cluster| {
        drop(cluster.join("ada").await)
    });
    assert_caught(&report, "no panics", "who goes there");
}

#[test]
fn a_cluster_that_does_not_let_players_back_in_is_caught() {
    let game = Game::new("closed").plugin("door", |app: &mut App| {
        app.check_creation(|_| Err("closed for repairs".into()));
    });
    let report = TestCluster::new(&game)
        .bots(1)
        .replicas(1)
        .script(1, async |_| {});
    assert_caught(&report, "recovery", "player-0 is not playing");
}

#[test]
fn an_invariant_sees_what_worlds_have_saved() {
    let game = ships().invariant("no mines", |saved: &evershard::sim::Saved| {
        match saved.in_worlds::<Mine>("mine").count() {
            0 => Ok(()),
            count => Err(format!("{count} saved")),
        }
    });
    let cluster = TestCluster::new(&game).bots(0).replicas(1);
    let report = cluster.script(1, async |cluster| {
        let ada = join(cluster, "ada").await;
        ada.call(&LayMine {}).unwrap();
        sleep(3 * SECOND).await;
    });
    assert_caught(&report, "no mines", "1 saved");
}

#[test]
fn bots_and_scripted_players_send_the_games_creation_data() {
    let game = ships().plugin("classes", |app: &mut App| {
        app.check_creation(|class| (class == b"pilot").then_some(()).ok_or("no class".into()));
    });
    let bots = evershard::client::bots::Behaviour::default().with_creation(|_| b"pilot".into());
    let cluster = TestCluster::new(&game.bots(bots)).bots(1).replicas(1);
    let report = cluster.script(1, async |cluster| {
        join(cluster, "ada").await.log_out().await.unwrap();
    });
    report.assert_passed();
}

#[test]
fn a_lockstep_client_with_another_state_is_caught() {
    use evershard::lockstep::{Lockstep, Operation, Simulation};

    /// Not the simulation that the sample's referee runs.
    struct Wrong;
    impl Simulation for Wrong {
        fn load(_: &[u8]) -> Result<Self, String> {
            Ok(Self)
        }
        fn save(&self) -> Vec<u8> {
            vec![1]
        }
        fn step(&mut self, _: u64, _: &[Operation]) {}
    }
    fn start(characters: Query<&Character>, mut lockstep: ResMut<Lockstep>) {
        if let Some(character) = characters.iter().next().filter(|_| lockstep.frame() == 0) {
            lockstep.start(&[]).unwrap();
            lockstep.add_player(character.id(), &[]).unwrap();
        }
    }
    let report = run(start, async |cluster| {
        let ada = join(cluster, "ada").await;
        let mut game = ada.lockstep::<Wrong>();
        while game.next_step().await.is_ok() {}
    });
    assert_caught(&report, "lockstep", "have another state after frame");
}
