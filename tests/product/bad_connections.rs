//! Drops, delay and loss, beneath real QUIC.

use evershard::{
    client::{CallOutcome, Client, CloseReason, Event, Impairment, Point},
    sim::Machine,
};
use tokio::time::Instant;

use crate::scenario::{plugins::hoard_of, protos::*, *};

/// A round trip of 150 ms, and 5% lost each way.
fn lossy() -> Impairment {
    Impairment::default().latency(75 * MILLISECOND).loss(0.05)
}

fn tried_to_resume(client: &Client) -> bool {
    client.take_events().any(|event| event == Event::Resuming)
}

#[test]
fn a_client_resumes_before_the_server_has_noticed_the_drop() {
    scenario(async |cluster| {
        let (ada, bob) = cluster.ada_and_bob().await;
        ada.note(1).await;

        ada.cut_link();

        eventually(async || ada.stats().resumes, 1).await;
        assert_eq!(cluster.game.sessions(), 3, "the old session is still there");
        ada.note(2).await;
        eventually(async || ada.journal(), [1, 2]).await;
        eventually(async || cluster.game.sessions(), 2).await;
        bob.play_for(GRACE * 2).await;
        assert_eq!(bob.names(), ["ada", "bob"]);
        assert_eq!((ada.is_closed(), ada.stats().resumes), (false, 1));
    });
}

#[test]
fn a_client_resumes_within_the_grace_period_and_gives_up_after_it() {
    scenario(async |cluster| {
        let bob = cluster.join("bob").await;
        let machine = cluster.new_machine(Machine::Player);
        let connector = cluster.connector_on(machine);
        let ada = connector.play(account("ada"), None).await.unwrap();
        ada.note(1).await;

        cluster.inject(Fault::Isolate(machine));
        eventually(async || cluster.game.sessions(), 1).await;
        assert_eq!(bob.names(), ["ada", "bob"]);
        cluster.end(&Fault::Isolate(machine));
        eventually(async || ada.stats().resumes, 1).await;
        ada.note(2).await;

        cluster.inject(Fault::Isolate(machine));
        assert_eq!(ada.closed().await.reason, CloseReason::Lost);
        eventually(async || bob.names(), ["bob"]).await;
        assert_eq!(cluster.join("ada").await.journal(), [1, 2]);
    });
}

#[test]
fn a_displaced_or_kicked_client_does_not_resume() {
    scenario(async |cluster| {
        let (first, second) = (cluster.join("ada").await, cluster.join("ada").await);
        assert_eq!(first.closed().await.reason, CloseReason::Displaced);
        assert!(!tried_to_resume(&first));

        let reason = "no spitting".to_owned();
        second.call(&KickMe { reason }).unwrap();

        let closed = second.closed().await;
        assert_eq!(closed.reason, CloseReason::Kicked);
        assert_eq!(closed.message, "no spitting");
        assert!(!tried_to_resume(&second));
        assert_eq!(cluster.held().await, 0);
    });
}

#[test]
fn a_client_that_was_displaced_while_cut_off_does_not_take_the_character_back() {
    scenario(async |cluster| {
        let first = cluster.join("ada").await;
        first.cut_link();
        let second = cluster.join("ada").await;

        assert_eq!(first.closed().await.reason, CloseReason::Displaced);
        second.note(1).await;
        assert_eq!(second.stats().resumes, 0);
    });
}

#[test]
fn reliable_calls_across_teleports_are_applied_once_and_in_order() {
    scenario(async |cluster| {
        let ada = cluster.join_over("ada", lossy()).await;
        let travelling = async {
            for map in ["field", "cave", "town"] {
                ada.enter(map, "").await.unwrap();
            }
        };
        let mut calls = Vec::new();
        let writing = async {
            for entry in 0.. {
                calls.push(ada.call(&Note { entry }).unwrap());
                sleep(20 * MILLISECOND).await;
            }
        };
        tokio::select! {
            biased;
            () = travelling => {}
            () = writing => {}
        }

        for &call in &calls {
            assert_eq!(ada.outcome(call).await, Ok(CallOutcome::Applied));
        }
        let all: Vec<u32> = (0..).take(calls.len()).collect();
        assert!(all.len() > 20);
        eventually(async || ada.journal(), all).await;
    });
}

#[test]
fn on_a_bad_link_the_own_ship_answers_at_once_and_ends_where_the_server_says() {
    scenario(async |cluster| {
        let ada = cluster.join_over("ada", lossy()).await;
        let bob = cluster.join("bob").await;
        let drawn = || ada.predicted_pose().map(|pose| pose.point());
        let id = ada.view(|view| view.my_id());
        let as_bob_sees = || bob.view(|view| Some(view.entity(id)?.pose()?.point()));
        for goal in [(3.5, 8.5), (9.5, 9.5), (6.5, 14.5), (2.5, 5.5)] {
            let (start, goal) = (ada.position(), Point::new(goal.0, goal.1));

            ada.move_to(goal).unwrap();

            // The call has not even reached the server yet.
            sleep(70 * MILLISECOND).await;
            assert_eq!(ada.position(), start);
            assert!(drawn().unwrap().distance(goal) < start.unwrap().distance(goal));
            let all = async || [drawn(), ada.position(), as_bob_sees()];
            eventually(all, [Some(goal); 3]).await;
        }

        ada.steer(Point::new(1.0, 0.3)).unwrap();
        ada.play_for(SECOND).await;
        ada.stop().unwrap();
        ada.play_for(SECOND).await;
        eventually(async || [drawn(), ada.position()], [as_bob_sees(); 2]).await;
    });
}

#[test]
fn a_client_that_stops_reading_is_dropped_with_a_reason_while_another_plays_on() {
    scenario(async |cluster| {
        let bob = cluster.join("bob").await;
        let ada = BareClient::join(cluster, "ada").await;
        let playing = async {
            for entry in 0.. {
                let start = Instant::now();
                bob.note(entry).await;
                assert!(start.elapsed() <= 100 * MILLISECOND);
                bob.walk_to(2.5, 4.5 + (entry % 2) as f32).await;
            }
        };

        let closed = tokio::select! {
            biased;
            closed = ada.closed() => closed,
            () = playing => unreachable!(),
        };

        assert_eq!(closed.reason, CloseReason::TooSlow);
        assert_ne!(closed.message, "");
        eventually(async || bob.names(), ["bob"]).await;
    });
}

#[test]
fn a_megabyte_arrives_without_holding_up_movement_and_is_saved() {
    scenario(async |cluster| {
        let link = Impairment::default()
            .latency(20 * MILLISECOND)
            .bandwidth(500_000);
        let (ada, bytes) = (cluster.join_over("ada", link).await, 1 << 20);
        let has_hoard = |client: &Client| client.own::<Hoard>().is_some();

        ada.call(&Gather { bytes }).unwrap();

        ada.walk_to(2.5, 4.5).await;
        assert!(!has_hoard(&ada));
        eventually(async || has_hoard(&ada), true).await;
        assert!(ada.own() == Some(hoard_of(bytes)));
        ada.log_out().await.unwrap();
        let ada = cluster.join("ada").await;
        eventually(async || has_hoard(&ada), true).await;
        assert!(ada.own() == Some(hoard_of(bytes)));
    });
}
