//! Nodes with different maps, by design or by a slip.

use evershard::client::Client;
use evershard_space::{GameSpec, TickPool};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::cluster::*;

/// With another version of every map.
fn edited() -> GameSpec {
    ships_with(|maps| maps.iter_mut().for_each(|map| map.row.capacity += 1))
}

async fn space(cluster: &Cluster, game_spec: GameSpec) -> Shard {
    let shard = cluster.space_of(game_spec, TickPool::inline()).await;
    // So that the appmgr has seen it beside the others.
    sleep(2 * SECOND).await;
    shard
}

async fn host_of(cluster: &Cluster, client: &Client) -> u64 {
    cluster.row_of(client).await.space
}

#[tokio::test(start_paused = true)]
async fn an_appmgr_that_lacks_a_map_opens_its_worlds_and_saves_them_from_a_dead_space() {
    let cluster = Cluster::start_with(ships_without("wreck")).await;
    let first = cluster.space().await;
    let (ada, _bob) = cluster.party().await;
    lay_mine(&ada).await;
    let world = cluster.row_of(&ada).await.id;
    let _old = space(&cluster, ships_without("wreck")).await;

    // For a while, no node has the map.
    first.node.kill();
    sleep(20 * SECOND).await;
    let second = cluster.space().await;

    fresh_view(&ada).await;
    let row = cluster.row_of(&ada).await;
    assert_eq!((row.id, row.space), (world, second.id()));
    eventually(async || mines(&ada), 1).await;
    cluster
        .admin("DELETE /plugins/chat?map=wreck", Value::Null)
        .await;
    assert_eq!(
        cluster.admin("GET /maps", Value::Null).await[2]["name"],
        "wreck"
    );
}

#[tokio::test(start_paused = true)]
async fn a_map_that_no_space_has_any_more_frees_its_players_whatever_the_appmgr_has() {
    for appmgr in [ships(), ships_without("belt")] {
        let cluster = Cluster::start_with(appmgr).await;
        let old = cluster.space().await;
        let ada = cluster.join("ada").await;
        ada.enter("belt", "").await.unwrap();
        let _new = space(&cluster, ships_without("belt")).await;

        old.node.kill();
        let killed = Instant::now();

        eventually(async || map(&ada), "harbor").await;
        assert!(killed.elapsed() < 35 * SECOND, "{:?}", killed.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn a_space_with_a_stray_map_is_shown_and_given_none_of_the_others_worlds() {
    let cluster = Cluster::start().await;
    let first = cluster.space().await;
    let stray = space(&cluster, edited()).await;
    let (ada, _bob) = cluster.party().await;
    assert!(
        cluster
            .rows()
            .await
            .iter()
            .all(|row| row.space == first.id())
    );

    let mut nodes = cluster.admin("GET /nodes", Value::Null).await;
    nodes.retain(|node| node["other_maps"] != json!([]));
    let shown = Vec::from_iter(nodes.iter().map(|node| (&node["id"], &node["other_maps"])));
    assert_eq!(
        shown,
        [(&json!(stray.node.id()), &json!(["belt", "harbor", "wreck"]))]
    );
    assert_eq!(cluster.metric("appmgr_nodes_with_other_maps"), Some(1.0));

    first.node.kill();
    sleep(6 * SECOND).await;
    let second = cluster.space().await;
    fresh_view(&ada).await;
    assert_eq!(host_of(&cluster, &ada).await, second.id());

    let third = space(&cluster, ships()).await;
    second.space.drain().await;
    assert!(
        cluster
            .rows()
            .await
            .iter()
            .all(|row| row.space != stray.id())
    );
    assert_eq!(host_of(&cluster, &ada).await, third.id());
    assert_eq!(cluster.metric("appmgr_map_changes_total"), Some(0.0));

    stray.node.kill();
    eventually(
        async || cluster.metric("appmgr_nodes_with_other_maps"),
        Some(0.0),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_world_takes_another_version_rather_than_stay_down_and_then_keeps_that() {
    let cluster = Cluster::start().await;
    let first = cluster.space().await;
    let (ada, _bob) = cluster.party().await;
    let other = space(&cluster, edited()).await;

    first.node.kill();
    let killed = Instant::now();
    fresh_view(&ada).await;

    assert!((9..12).contains(&killed.elapsed().as_secs()));
    assert_eq!(
        (map(&ada), host_of(&cluster, &ada).await),
        ("wreck".into(), other.id())
    );
    let _old = (cluster.space().await, cluster.space().await);
    let same = space(&cluster, edited()).await;
    other.node.kill();
    fresh_view(&ada).await;
    assert_eq!(host_of(&cluster, &ada).await, same.id());
    assert_eq!(cluster.metric("appmgr_map_changes_total"), Some(1.0));
}

#[tokio::test(start_paused = true)]
async fn a_dead_space_s_replacement_takes_its_worlds_at_once_with_an_edited_map() {
    let cluster = Cluster::start().await;
    let first = cluster.space().await;
    let (ada, _bob) = cluster.party().await;

    first.node.kill();
    let killed = Instant::now();
    let _replacement = cluster.space_of(edited(), TickPool::inline()).await;

    fresh_view(&ada).await;
    assert!(killed.elapsed() < 3 * SECOND);
    assert_eq!(map(&ada), "wreck");
}

#[tokio::test(start_paused = true)]
async fn a_rolling_update_changes_each_world_s_map_once_in_either_order() {
    for appmgr in [ships(), edited()] {
        let cluster = Cluster::start_with(appmgr).await;
        let mut old = Vec::new();
        for _ in 0..4 {
            old.push(cluster.space().await);
        }
        let mut players = Vec::new();
        for name in ["ada", "bob", "cyd", "dan"] {
            players.push(cluster.join(name).await);
            players.last().unwrap().enter("wreck", "").await.unwrap();
        }
        let (before, mut new) = (cluster.rows().await, Vec::new());

        while let Some(shard) = old.pop() {
            new.push(space(&cluster, edited()).await);
            shard.space.drain().await;
            shard.node.kill();
            if let [last] = &old[..] {
                assert!(
                    cluster
                        .rows()
                        .await
                        .iter()
                        .any(|row| row.space != last.id())
                );
            }
        }

        let after = cluster.rows().await;
        assert_eq!((before.len(), after.len()), (5, 5));
        for (before, after) in before.iter().zip(&after) {
            assert_eq!((before.id, before.held), (after.id, after.held));
            assert_ne!(before.map_hash, after.map_hash);
        }
        assert_eq!(cluster.metric("appmgr_map_changes_total"), Some(5.0));
    }
}
