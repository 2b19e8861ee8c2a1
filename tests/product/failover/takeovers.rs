//! Nodes that die or freeze, and a directory that goes away.

use evershard::{
    client::{Account, CloseReason, Point},
    sim::Machine,
};

use super::*;
use crate::support::PASSWORD;

/// At every phase of the lease's renewal and of the gateway's polling.
fn players_are_back_within_three_seconds(fail: fn(&Cluster, &SpaceNode)) {
    for phase in 0..5 {
        with_party(async |cluster, first, ada, bob| {
            let second = cluster.add_space(ships()).await;
            ada.give("bob", 5).await;
            let dungeon = cluster.world_of(&ada).await.id;
            sleep(100 * MILLISECOND * phase).await;

            fail(cluster, &first);

            let failed = Instant::now();
            ada.fresh_view().await;
            ada.give("bob", 1).await;
            assert!(failed.elapsed() < 3 * SECOND, "{:?}", failed.elapsed());
            eventually(async || bob.credits(), Some(106)).await;
            let row = cluster.world_of(&ada).await;
            assert_eq!((row.id, row.space), (dungeon, second.id()));
            assert_eq!(ada.stats().resumes, 0);
            let takeovers = cluster.metric(r#"appmgr_takeovers_total{cause="dead"}"#);
            assert_eq!(takeovers, Some(1.0));
        });
    }
}

#[test]
fn a_killed_space_s_players_go_on_within_three_simulated_seconds() {
    players_are_back_within_three_seconds(|_, space| space.node.kill());
}

#[test]
fn a_frozen_space_s_players_go_on_within_three_simulated_seconds() {
    players_are_back_within_three_seconds(|cluster, it| cluster.inject(Fault::Isolate(it.machine)));
}

#[test]
fn a_woken_space_saves_nothing_and_stops_its_worlds() {
    with_party(async |cluster, first, ada, bob| {
        cluster.add_space(ships()).await;
        cluster.inject(Fault::Isolate(first.machine));
        ada.start_giving("bob", 50);
        ada.fresh_view().await;
        ada.give("bob", 1).await;

        cluster.end(&Fault::Isolate(first.machine));

        eventually(async || cluster.metric("space_players"), Some(2.0)).await;
        for client in [ada, bob] {
            client.log_out().await.unwrap();
        }
        assert_eq!(cluster.join("ada").await.credits(), Some(99));
        assert_eq!(cluster.join("bob").await.credits(), Some(101));
    });
}

#[test]
fn a_space_frozen_while_creating_a_world_leaves_no_twin() {
    for step in ["HostWorld", "LoadWorld", "Commit"] {
        with_a_space(async |cluster, first| {
            cluster.isolate_at(first.machine, step);
            let (ada, second) = tokio::join!(biased; cluster.join("ada"), async {
                eventually(async || cluster.worlds().await.len(), 1).await;
                cluster.add_space(ships()).await
            });

            cluster.end(&Fault::Isolate(first.machine));

            sleep(SECOND).await;
            eventually(async || cluster.metric("space_worlds"), Some(1.0)).await;
            assert_eq!(cluster.worlds().await.len(), 1);
            assert_eq!(cluster.space_of(&ada).await, second.id());
        });
    }
}

#[test]
fn a_directory_that_is_down_and_then_empty_moves_no_world() {
    with_a_space(async |cluster, _| {
        cluster.add_space(ships()).await;
        let (ada, _bob) = party(cluster).await;
        let before = places(cluster).await;

        cluster.inject(Fault::Crash(Machine::Directory));
        sleep(5 * SECOND).await;
        ada.give("bob", 1).await;
        cluster.end(&Fault::Crash(Machine::Directory));
        sleep(5 * SECOND).await;

        assert_eq!(places(cluster).await, before);
        assert_eq!(cluster.join("cy").await.map(), "harbor");
    });
}

#[test]
fn a_commit_moves_on_from_a_frozen_dbmgr() {
    with_party(async |cluster, _, ada, bob| {
        cluster.add_dbmgr().await;

        cluster.inject(Fault::Isolate(cluster.dbmgr.machine));

        let frozen = Instant::now();
        ada.give("bob", 7).await;
        assert!((SECOND / 2..2 * SECOND).contains(&frozen.elapsed()));
        cluster.end(&Fault::Isolate(cluster.dbmgr.machine));
        ada.give("bob", 1).await;
        eventually(async || bob.credits(), Some(108)).await;
    });
}

#[test]
fn a_login_and_a_teleport_move_on_from_a_frozen_dbmgr() {
    with_a_space(async |cluster, _| {
        let (ada, bob) = cluster.ada_and_bob().await;
        bob.log_out().await.unwrap();
        cluster.add_dbmgr().await;

        cluster.inject(Fault::Isolate(cluster.dbmgr.machine));

        let (connector, bob) = (cluster.connector(), Account::named("bob", PASSWORD));
        let (login, teleport) =
            tokio::join!(biased; connector.play(bob, None), ada.enter("wreck", ""));
        assert_eq!(login.unwrap().map(), "harbor");
        assert_eq!((teleport.unwrap(), ada.map()), ((), "wreck".into()));
    });
}

#[test]
fn commits_find_another_dbmgr_while_the_directory_is_down() {
    // Both runs have the same seed, so one of them kills the dbmgr that is in use.
    for victim in 0..2 {
        without_spaces(ships(), async |cluster| {
            let dbmgrs = [cluster.dbmgr.clone(), cluster.add_dbmgr().await];
            cluster.add_space(ships()).await;
            let (ada, _bob) = party(cluster).await;
            cluster.inject(Fault::Crash(Machine::Directory));

            dbmgrs[victim].node.kill();

            ada.give("bob", 1).await;
        });
    }
}

#[test]
fn without_coordinators_play_goes_on_and_receipts_and_teleports_wait() {
    with_party(async |cluster, _, ada, bob| {
        cluster.appmgr.node().kill();
        cluster.dbmgr.node.kill();

        ada.start_giving("bob", 5);
        sleep(90 * SECOND).await;
        assert_eq!(bob.credits(), Some(105));
        let spot = Point::new(4.5, 4.5);
        ada.move_to(spot).unwrap();
        eventually(async || ada.position(), Some(spot)).await;
        let refusal = bob.enter("belt", "").await.unwrap_err().to_string();
        assert!(refusal.contains("try again"), "{refusal}");
        assert!(cluster.try_join("cy").await.is_err());
        assert!(!ada.was_told_of_a_payment());

        cluster.add_dbmgr().await;
        eventually(async || ada.was_told_of_a_payment(), true).await;
        assert_eq!(ada.stats().resumes, 0);
    });
}

#[test]
fn a_world_under_which_three_spaces_die_in_a_row_is_closed() {
    with_party(async |cluster, first, ada, _bob| {
        ada.give("bob", 5).await;

        let mut space = first;
        for then in ["wreck", "wreck", "harbor"] {
            space.node.kill();
            space = cluster.add_space(ships()).await;
            ada.fresh_view().await;
            assert_eq!(ada.map(), then);
        }
        eventually(async || ada.credits(), Some(95)).await;
    });
}

#[test]
fn a_world_that_runs_for_a_while_between_deaths_stays_open() {
    with_party(async |cluster, first, ada, _bob| {
        let mut space = first;
        for _ in 0..3 {
            sleep(7 * SECOND).await;
            space.node.kill();
            space = cluster.add_space(ships()).await;
            ada.fresh_view().await;
        }
        assert_eq!(ada.map(), "wreck");
    });
}

#[test]
fn with_no_space_players_are_told_why_and_in_the_end_go_to_their_last_public_map() {
    with_party(async |cluster, only, ada, _bob| {
        ada.give("bob", 5).await;

        only.node.kill();

        let message = "no space is running".to_owned();
        let waiting = Event::Waiting { message };
        event(&ada, |event| *event == waiting).await;
        eventually(async || dungeons(cluster).await, 0).await;
        cluster.add_space(ships()).await;
        let state = async || (ada.map(), ada.credits());
        eventually(state, ("harbor".into(), Some(95))).await;
        assert_eq!(ada.stats().resumes, 0);
    });
}

#[test]
fn if_no_space_ever_comes_players_are_logged_out_as_last_committed() {
    with_party(async |cluster, only, ada, _bob| {
        ada.give("bob", 5).await;

        only.node.kill();

        let closed = tokio::time::timeout(300 * SECOND, ada.closed()).await;
        let closed = closed.expect("it waits for ever");
        assert_eq!(closed.reason, CloseReason::TryAgain);
        assert!(closed.message.contains("no space is running"), "{closed}");
        cluster.add_space(ships()).await;
        let ada = cluster.join("ada").await;
        assert_eq!((ada.map(), ada.credits()), ("harbor".into(), Some(95)));
    });
}
