//! Nodes that die or freeze, and a directory that goes away.

use std::time::Duration;

use evershard::client::{Account, CloseReason, Event, Point};
use tokio::time::{Instant, sleep};

use crate::{cluster::*, cord::State, game::protos::Gave};

/// At every phase of the lease's renewal and of the gateway's polling.
async fn players_are_back_within_three_seconds(fail: fn(&Shard)) {
    for phase in 0..5 {
        let cluster = Cluster::start().await;
        let first = cluster.space().await;
        let (ada, bob) = cluster.party().await;
        let second = cluster.space().await;
        give(&ada, "bob", 5).await;
        let dungeon = cluster.row_of(&ada).await.id;
        sleep(Duration::from_millis(100) * phase).await;

        fail(&first);

        let failed = Instant::now();
        fresh_view(&ada).await;
        give(&ada, "bob", 1).await;
        assert!(failed.elapsed() < 3 * SECOND, "{:?}", failed.elapsed());
        eventually(async || credits(&bob), Some(106)).await;
        let row = cluster.row_of(&ada).await;
        assert_eq!((row.id, row.space), (dungeon, second.id()));
        assert_eq!(ada.stats().resumes, 0);
        let takeovers = cluster.metric(r#"appmgr_takeovers_total{cause="dead"}"#);
        assert_eq!(takeovers, Some(1.0));
        cluster.roles.kill();
        [first, second].iter().for_each(|shard| shard.node.kill());
    }
}

#[tokio::test(start_paused = true)]
async fn a_killed_space_s_players_go_on_within_three_simulated_seconds() {
    players_are_back_within_three_seconds(|shard| shard.node.kill()).await;
}

#[tokio::test(start_paused = true)]
async fn a_frozen_space_s_players_go_on_within_three_simulated_seconds() {
    players_are_back_within_three_seconds(|shard| shard.cord.set(State::Cut)).await;
}

#[tokio::test(start_paused = true)]
async fn a_woken_space_saves_nothing_and_stops_its_worlds() {
    let cluster = Cluster::start().await;
    let first = cluster.space().await;
    let (ada, bob) = cluster.party().await;
    let _second = cluster.space().await;
    first.cord.set(State::Cut);
    start_giving(&ada, "bob", 50);
    fresh_view(&ada).await;
    give(&ada, "bob", 1).await;

    first.cord.set(State::Whole);

    eventually(async || cluster.metric("space_players"), Some(2.0)).await;
    for client in [ada, bob] {
        client.log_out().await.unwrap();
    }
    assert_eq!(credits(&cluster.join("ada").await), Some(99));
    assert_eq!(credits(&cluster.join("bob").await), Some(101));
}

#[tokio::test(start_paused = true)]
async fn a_space_frozen_while_creating_a_world_leaves_no_twin() {
    for step in ["HostWorld", "LoadWorld", "Commit"] {
        let cluster = Cluster::start().await;
        let first = cluster.space().await;
        first.cord.set(State::CutAt(step));
        let (ada, second) = tokio::join!(biased; cluster.join("ada"), async {
            eventually(async || cluster.rows().await.len(), 1).await;
            cluster.space().await
        });

        first.cord.set(State::Whole);

        sleep(SECOND).await;
        eventually(async || cluster.metric("space_worlds"), Some(1.0)).await;
        assert_eq!(cluster.rows().await.len(), 1);
        assert_eq!(cluster.row_of(&ada).await.space, second.id());
    }
}

#[tokio::test(start_paused = true)]
async fn a_directory_that_is_down_and_then_empty_moves_no_world() {
    let cluster = Cluster::start().await;
    let _spaces = [cluster.space().await, cluster.space().await];
    let (ada, _bob) = cluster.party().await;
    let before = cluster.places().await;

    cluster.trunk.stop_directory();
    sleep(5 * SECOND).await;
    give(&ada, "bob", 1).await;
    cluster.trunk.start_empty_directory();
    sleep(5 * SECOND).await;

    assert_eq!(cluster.places().await, before);
    assert_eq!(map(&cluster.join("cy").await), "harbor");
}

#[tokio::test(start_paused = true)]
async fn a_commit_moves_on_from_a_frozen_dbmgr() {
    let cluster = Cluster::start().await;
    cluster.roles.dbmgr.node().kill();
    let (_, first) = cluster.dbmgr().await;
    let _space = cluster.space().await;
    let (ada, bob) = cluster.party().await;
    cluster.dbmgr().await;

    first.set(State::Cut);

    let frozen = Instant::now();
    give(&ada, "bob", 7).await;
    assert!((SECOND / 2..2 * SECOND).contains(&frozen.elapsed()));
    first.set(State::Whole);
    give(&ada, "bob", 1).await;
    eventually(async || credits(&bob), Some(108)).await;
}

#[tokio::test(start_paused = true)]
async fn a_login_and_a_teleport_move_on_from_a_frozen_dbmgr() {
    let cluster = Cluster::start().await;
    cluster.roles.dbmgr.node().kill();
    let (_, first) = cluster.dbmgr().await;
    let _space = cluster.space().await;
    let (ada, bob) = (cluster.join("ada").await, cluster.join("bob").await);
    bob.log_out().await.unwrap();
    cluster.dbmgr().await;

    first.set(State::Cut);

    let (connector, bob) = (cluster.connector(), Account::named("bob", "a password"));
    let (login, teleport) = tokio::join!(biased; connector.play(bob, None), ada.enter("wreck", ""));
    assert_eq!(map(&login.unwrap()), "harbor");
    assert_eq!((teleport.unwrap(), map(&ada)), ((), "wreck".into()));
}

#[tokio::test(start_paused = true)]
async fn commits_find_another_dbmgr_while_the_directory_is_down() {
    // From the same seed, so that one of the two is the one in use.
    for victim in 0..2 {
        let cluster = Cluster::start().await;
        let dbmgrs = [cluster.roles.dbmgr.node().clone(), cluster.dbmgr().await.0];
        let _space = cluster.space().await;
        let (ada, _bob) = cluster.party().await;
        cluster.trunk.stop_directory();

        dbmgrs[victim].kill();

        give(&ada, "bob", 1).await;
    }
}

#[tokio::test(start_paused = true)]
async fn without_coordinators_play_goes_on_and_receipts_and_teleports_wait() {
    let cluster = Cluster::start().await;
    let _space = cluster.space().await;
    let (ada, bob) = cluster.party().await;

    cluster.roles.appmgr.node().kill();
    cluster.roles.dbmgr.node().kill();

    start_giving(&ada, "bob", 5);
    sleep(90 * SECOND).await;
    assert_eq!(credits(&bob), Some(105));
    let spot = Point::new(4.5, 4.5);
    ada.move_to(spot).unwrap();
    let position = async || ada.view(|view| Some(view.me()?.pose()?.point()));
    eventually(position, Some(spot)).await;
    let refusal = bob.enter("belt", "").await.unwrap_err().to_string();
    assert!(refusal.contains("try again"), "{refusal}");
    assert!(cluster.try_join("cy").await.is_err());
    let is_receipt = |event: &Event| event.rpc::<Gave>().is_some();
    assert!(!std::iter::from_fn(|| ada.try_event()).any(|event| is_receipt(&event)));

    cluster.dbmgr().await;
    event(&ada, is_receipt).await;
    assert_eq!(ada.stats().resumes, 0);
}

#[tokio::test(start_paused = true)]
async fn a_world_under_which_three_spaces_die_in_a_row_is_closed() {
    let cluster = Cluster::start().await;
    let mut shard = cluster.space().await;
    let (ada, _bob) = cluster.party().await;
    give(&ada, "bob", 5).await;

    for then in ["wreck", "wreck", "harbor"] {
        shard.node.kill();
        shard = cluster.space().await;
        fresh_view(&ada).await;
        assert_eq!(map(&ada), then);
    }
    eventually(async || credits(&ada), Some(95)).await;
}

#[tokio::test(start_paused = true)]
async fn a_world_that_runs_for_a_while_between_deaths_stays_open() {
    let cluster = Cluster::start().await;
    let mut shard = cluster.space().await;
    let (ada, _bob) = cluster.party().await;

    for _ in 0..3 {
        sleep(7 * SECOND).await;
        shard.node.kill();
        shard = cluster.space().await;
        fresh_view(&ada).await;
    }
    assert_eq!(map(&ada), "wreck");
}

#[tokio::test(start_paused = true)]
async fn with_no_space_players_are_told_why_and_in_the_end_go_to_their_last_public_map() {
    let cluster = Cluster::start().await;
    let only = cluster.space().await;
    let (ada, _bob) = cluster.party().await;
    give(&ada, "bob", 5).await;

    only.node.kill();

    let message = "no space is running".to_owned();
    event(&ada, |event| {
        *event
            == Event::Waiting {
                message: message.clone(),
            }
    })
    .await;
    eventually(
        async || cluster.rows().await.iter().any(|row| row.dungeon),
        false,
    )
    .await;
    let _next = cluster.space().await;
    eventually(
        async || (map(&ada), credits(&ada)),
        ("harbor".into(), Some(95)),
    )
    .await;
    assert_eq!(ada.stats().resumes, 0);
}

#[tokio::test(start_paused = true)]
async fn if_no_space_ever_comes_players_are_logged_out_as_last_committed() {
    let cluster = Cluster::start().await;
    let only = cluster.space().await;
    let (ada, _bob) = cluster.party().await;
    give(&ada, "bob", 5).await;

    only.node.kill();

    let closed = tokio::time::timeout(300 * SECOND, ada.closed()).await;
    let closed = closed.expect("it waits for ever");
    assert_eq!(closed.reason, CloseReason::TryAgain);
    assert!(closed.message.contains("no space is running"), "{closed}");
    let _next = cluster.space().await;
    let ada = cluster.join("ada").await;
    assert_eq!((map(&ada), credits(&ada)), ("harbor".into(), Some(95)));
}
