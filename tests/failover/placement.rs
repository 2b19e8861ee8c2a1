//! Which space is given a world.

use evershard::prelude::*;
use evershard_assets::{MapKind, maps::Maps};
use evershard_space::TickPool;
use serde_json::{Value, json};

use crate::cluster::*;

#[tokio::test(start_paused = true)]
async fn a_world_goes_only_to_a_space_that_has_its_map() {
    let cluster = Cluster::start().await;
    let mut lacking = ships();
    let public = lacking
        .maps
        .iter()
        .filter(|map| map.row.kind == MapKind::Public);
    let without_portals = public.map(|map| {
        let mut map = (**map).clone();
        map.portals.clear();
        map
    });
    lacking.maps = Maps::new(without_portals.collect()).unwrap();
    let _lacking = cluster.space_of(lacking, TickPool::inline()).await;
    let ada = cluster.join("ada").await;

    let refusal = ada.enter("wreck", "").await.unwrap_err().to_string();
    assert!(refusal.contains("wreck"), "{refusal}");

    let complete = cluster.space().await;
    let world = cluster.row_of(&ada).await.id;
    let migrate = format!("POST /worlds/{world}/migrate");
    cluster
        .admin(&migrate, json!({ "space": complete.node.id() }))
        .await;
    fresh_view(&ada).await;
    // The other space is the idler one now.
    tokio::time::sleep(3 * SECOND).await;
    ada.enter("wreck", "").await.unwrap();
    assert_eq!(cluster.row_of(&ada).await.space, complete.id());
}

#[tokio::test(start_paused = true)]
async fn a_world_waits_for_a_space_that_has_the_plugin_that_was_added_to_it() {
    let cluster = Cluster::start().await;
    let beacon = || PluginSpec::new("beacon", |_: &mut App| {}).optional();
    let newer = || game_spec(crate::game::ships().plugin_spec(beacon()));
    let first = cluster.space_of(newer(), TickPool::inline()).await;
    let (ada, _bob) = cluster.party().await;
    cluster.admin("PUT /plugins/beacon", Value::Null).await;
    let older = cluster.space().await;

    let migrate = format!("POST /worlds/{}/migrate", cluster.row_of(&ada).await.id);
    let refusal = cluster
        .try_admin(&migrate, json!({ "space": older.node.id() }))
        .await;
    let why = format!("space {} lacks the plugin `beacon`", older.id());
    assert_eq!(refusal, (409, json!({ "error": why })));

    first.node.kill();
    event(&ada, |event| {
        format!("{event:?}").contains("lacks the plugin `beacon`")
    })
    .await;
    let second = cluster.space_of(newer(), TickPool::inline()).await;
    fresh_view(&ada).await;
    assert_eq!(cluster.row_of(&ada).await.space, second.id());
}
