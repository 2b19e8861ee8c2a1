//! Nodes that die or freeze, and a directory that goes away.

use std::time::Duration;

use evershard::client::Event;
use tokio::time::{Instant, sleep};

use crate::{cluster::*, cord::State};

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
    let before = cluster.rows().await;

    cluster.trunk.stop_directory();
    sleep(5 * SECOND).await;
    give(&ada, "bob", 1).await;
    cluster.trunk.start_empty_directory();
    sleep(5 * SECOND).await;

    assert_eq!(cluster.rows().await, before);
    assert_eq!(map(&cluster.join("cy").await), "harbor");
}

#[tokio::test(start_paused = true)]
async fn a_commit_moves_on_from_a_frozen_dbmgr() {
    let cluster = Cluster::start().await;
    cluster.roles.dbmgr.node().kill();
    let first = cluster.dbmgr().await;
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
