//! Migrating and draining with players on.

use evershard::client::{CallOutcome, CloseReason, WorldEvent};
use futures_util::FutureExt;

use super::*;
use crate::game::protos::{Gave, Wallet};

/// Pays each new character 1000 credits, two seconds after it first enters.
fn stipend(app: &mut App) {
    fn promise(mut joins: MessageReader<Joined>, mut commands: Commands) {
        for joined in joins.read().filter(|it| it.cause == JoinCause::FirstEntry) {
            let timers = Timers::once("stipend", 2 * SECOND);
            commands.entity(joined.entity).insert(timers);
        }
    }
    fn pay(mut timers: MessageReader<TimerFired>, mut wallets: Query<&mut Wallet>) {
        for entity in timers.read().filter_map(|timer| timer.entity) {
            wallets.get_mut(entity).unwrap().credits += 1000;
        }
    }
    app.add_systems(Update, (promise, pay));
}

#[test]
fn paths_steering_timers_and_entities_go_on_after_a_short_pause() {
    without_spaces(ships(), async |cluster| {
        let game = || game_spec(crate::game::ships().plugin("stipend", stipend));
        cluster.add_space(game()).await;
        let (ada, bob) = cluster.ada_and_bob().await;
        let second = cluster.add_space(game()).await;
        let goal = Point::new(14.5, 12.5);
        ada.call(&LayMine {}).unwrap();
        ada.move_to(goal).unwrap();
        let steered = bob.steer(Point::new(1.0, 0.0)).unwrap();
        bob.outcome(steered).await.unwrap();
        while ada.try_event().is_some() || bob.try_event().is_some() {}

        let asked = Instant::now();
        let (status, rows) = cluster.migrate(&ada, second.id()).await;
        ada.fresh_view().await;

        assert!(asked.elapsed() < 250 * MILLISECOND, "{:?}", asked.elapsed());
        assert_eq!((status, &rows[0]["players"]), (200, &json!(2)));
        assert_eq!(rows[0]["space"], json!(second.node.id()));
        assert_eq!(ada.credits(), Some(100));
        assert_ne!(ada.position(), Some(goal));
        bob.fresh_view().await;
        let further = bob.position().unwrap().x + 0.5;
        eventually(async || bob.position().unwrap().x > further, true).await;
        let state = async || (ada.position(), ada.credits());
        eventually(state, (Some(goal), Some(1100))).await;
        assert_eq!(ada.mines(), 1);
        assert_eq!((ada.stats().resumes, bob.stats().resumes), (0, 0));
        let moved = cluster.metric(r#"appmgr_migrations_total{result="moved"}"#);
        assert_eq!(moved, Some(1.0));
    });
}

#[test]
fn calls_made_throughout_migrations_are_each_applied_once_and_answered() {
    const CALLS: usize = 90;
    with_party(async |cluster, first, ada, bob| {
        let second = cluster.add_space(ships()).await;

        let calling = async {
            for _ in 0..CALLS {
                ada.start_giving("bob", 1);
                ada.stop().unwrap();
                sleep(20 * MILLISECOND).await;
            }
        };
        let migrating = async {
            for to in [&second, &first, &second, &first] {
                sleep(310 * MILLISECOND).await;
                assert_eq!(cluster.migrate(&ada, to.id()).await.0, 200);
            }
        };
        tokio::join!(biased; calling, migrating);

        let (mut saved, mut applied) = (0, 0);
        let tally = async || {
            while let Some(event) = ada.try_event() {
                saved += usize::from(event.rpc::<Gave>().is_some());
                if let Event::World(WorldEvent::Outcome { outcome, .. }) = event {
                    assert_eq!(outcome, CallOutcome::Applied);
                    applied += 1;
                }
            }
            (saved, applied)
        };
        eventually(tally, (CALLS, 2 * CALLS)).await;
        let credits = async || (ada.credits(), bob.credits());
        eventually(credits, (Some(10), Some(190))).await;
    });
}

#[test]
fn a_teleport_that_races_a_migration_arrives() {
    for head_start in 0..6 {
        with_a_space(async |cluster, _| {
            let ada = cluster.join("ada").await;
            let second = cluster.add_space(ships()).await;
            let migration = cluster.migrate(&ada, second.id());

            let (entered, (status, _)) = tokio::join!(biased; ada.enter("belt", ""), async {
                sleep(25 * MILLISECOND * head_start).await;
                migration.await
            });

            assert_eq!((entered, status), (Ok(()), 200), "{head_start}");
        });
    }
}

#[test]
fn a_migration_whose_target_freezes_leaves_the_world_where_it_was() {
    for step in ["HostWorld", "LoadWorld"] {
        with_party(async |cluster, first, ada, bob| {
            let second = cluster.add_space(ships()).await;
            cluster.isolate_at(second.machine, step);

            assert_eq!(cluster.migrate(&ada, second.id()).await.0, 502);

            cluster.end(&Fault::Isolate(second.machine));
            ada.give("bob", 1).await;
            eventually(async || bob.credits(), Some(101)).await;
            assert_eq!(cluster.space_of(&ada).await, first.id());
        });
    }
}

#[test]
fn a_migration_whose_source_freezes_is_finished_by_a_takeover() {
    for step in ["HandOver", "PlaceWorld"] {
        with_party(async |cluster, first, ada, _bob| {
            let second = cluster.add_space(ships()).await;
            ada.give("bob", 1).await;
            cluster.isolate_at(first.machine, step);

            assert_eq!(cluster.migrate(&ada, second.id()).await.0, 200);

            ada.fresh_view().await;
            cluster.end(&Fault::Isolate(first.machine));
            ada.give("bob", 1).await;
            eventually(async || ada.credits(), Some(98)).await;
            assert_eq!(cluster.space_of(&ada).await, second.id());
        });
    }
}

#[test]
fn a_drained_space_has_given_away_its_worlds_and_takes_no_more() {
    with_a_space(async |cluster, first| {
        let ((ada, _bob), cy) = (party(cluster).await, cluster.join("cy").await);
        let second = cluster.add_space(ships()).await;
        assert!(first.space.drained().now_or_never().is_none());

        let drain = format!("POST /nodes/{}/drain", first.id());
        cluster.admin(&drain).await;

        let mut nodes = cluster.admin("GET /nodes").await;
        nodes.retain(|node| node["draining"] == true);
        assert_eq!((nodes.len(), &nodes[0]["id"]), (1, &json!(first.node.id())));
        first.space.drained().await;
        ada.give("bob", 1).await;
        cy.enter("belt", "").await.unwrap();
        assert_eq!(hosts(cluster).await, [second.id(); 3]);
        assert_eq!(cluster.migrate(&ada, first.id()).await.0, 409);
        assert_eq!(ada.stats().resumes, 0);
    });
}

#[test]
fn the_last_space_to_drain_saves_and_releases_everyone() {
    with_a_space(async |cluster, only| {
        let connector = cluster.connector().with_resume(false);
        let ada = connector.play(account("ada"), None).await.unwrap();
        let goal = Point::new(11.5, 10.5);
        ada.move_to(goal).unwrap();
        eventually(async || ada.position(), Some(goal)).await;

        only.space.drain().await;

        assert_eq!(ada.closed().await.reason, CloseReason::ShuttingDown);
        assert_eq!(cluster.worlds().await[0].held, 0);
        cluster.add_space(ships()).await;
        assert_eq!(cluster.join("ada").await.position(), Some(goal));
    });
}

#[test]
fn what_cannot_be_migrated_or_drained_is_refused_with_the_cause() {
    with_a_space(async |cluster, space| {
        let _ada = cluster.join("ada").await;
        let migrate = |world, body: Value| format!("POST /worlds/{world}/migrate {body}");
        let to_space = |id: u64| json!({ "space": id.to_string() });
        let drain = |node: u64| format!("POST /nodes/{node}/drain");
        for (request, status, cause) in [
            (migrate(9, to_space(space.id())), 404, "no open world 9"),
            (migrate(0, to_space(space.id())), 400, "not a world id"),
            (migrate(1, to_space(5)), 404, "no space 5"),
            (migrate(1, json!({})), 400, "missing field"),
            (drain(5), 404, "no node 5"),
            (drain(cluster.dbmgr.node.id().0), 409, "the role dbmgr"),
        ] {
            cluster.assert_refused(&request, status, cause).await;
        }
    });
}
