//! When a world is closed, and what outlives it.

use evershard::{
    client::{CallOutcome, Client, View},
    prelude::{App, PersistenceAppExt, PluginSpec, Section},
};
use evershard_space::{GameSpec, TickPool};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{
    cluster::*,
    game::protos::{JoinTeam, Mine},
};

async fn dungeons(cluster: &Cluster) -> usize {
    cluster
        .rows()
        .await
        .iter()
        .filter(|row| row.dungeon)
        .count()
}

async fn assert_mine_is_still_there(ada: &Client) {
    ada.enter("wreck", "crew").await.unwrap();
    eventually(async || mines(ada), 1).await;
}

#[tokio::test(start_paused = true)]
async fn a_dungeon_that_no_space_could_run_is_as_it_was_when_its_party_comes_back() {
    let cluster = Cluster::start().await;
    let only = cluster.space().await;
    let (ada, _bob) = cluster.party().await;
    lay_mine(&ada).await;

    only.node.kill();

    eventually(async || dungeons(&cluster).await, 0).await;
    let _next = cluster.space().await;
    eventually(async || map(&ada), "harbor").await;
    assert_mine_is_still_there(&ada).await;
}

#[tokio::test(start_paused = true)]
async fn a_dungeon_that_a_build_cannot_read_frees_its_party_and_waits_for_one_that_can() {
    let cluster = Cluster::start().await;
    let first = cluster.space().await;
    let (ada, _bob) = cluster.party().await;
    lay_mine(&ada).await;
    let mut faulty = GameSpec {
        catalog: GameSpec::built_in_plugins(),
        ..ships()
    };
    let mines = PluginSpec::new("mines", |app: &mut App| {
        app.persist::<Mine>(Section::new("mine").version(2, |_, _| Err("no upgrade".into())));
    });
    faulty.catalog.insert(mines).unwrap();
    let faulty = cluster.space_of(faulty, TickPool::inline()).await;

    first.node.kill();

    eventually(async || map(&ada), "harbor").await;
    let maps = cluster.admin("GET /maps", Value::Null).await;
    let problem = maps[2]["problem"].as_str().unwrap();
    assert!(
        problem.contains("`mine`") && problem.contains("no upgrade"),
        "{problem}"
    );
    assert_eq!(dungeons(&cluster).await, 0);
    let _sound = cluster.space().await;
    faulty.space.drain().await;
    sleep(5 * SECOND).await;
    assert_mine_is_still_there(&ada).await;
}

#[tokio::test(start_paused = true)]
async fn a_dungeon_whose_party_was_sent_away_by_a_long_shutdown_is_kept() {
    let cluster = Cluster::start().await;
    let only = cluster.space().await;
    let (ada, _bob) = cluster.party().await;
    lay_mine(&ada).await;

    only.space.drain().await;
    only.node.kill();
    sleep(120 * SECOND).await;

    assert_eq!(dungeons(&cluster).await, 0);
    let _next = cluster.space().await;
    assert_mine_is_still_there(&cluster.join("ada").await).await;
}

#[tokio::test(start_paused = true)]
async fn a_dungeon_that_its_party_has_left_is_deleted_though_its_space_has_died() {
    let cluster = Cluster::start().await;
    let first = cluster.space().await;
    let (ada, bob) = cluster.party().await;
    lay_mine(&ada).await;
    for client in [&ada, &bob] {
        client.enter("harbor", "").await.unwrap();
    }
    let _second = cluster.space().await;

    first.node.kill();
    sleep(70 * SECOND).await;

    assert_eq!(dungeons(&cluster).await, 0);
    ada.enter("wreck", "crew").await.unwrap();
    eventually(async || credits(&ada), Some(99)).await;
    assert_eq!(mines(&ada), 0);
}

#[tokio::test(start_paused = true)]
async fn nodes_with_another_directory_neither_close_nor_take_a_world_that_commits() {
    let cluster = Cluster::start().await;
    let _space = cluster.space().await;
    let (ada, _bob) = cluster.party().await;
    let before = cluster.places().await;

    let strangers = cluster.on_the_same_store(ships_without("wreck")).await;
    sleep(70 * SECOND).await;
    let _theirs = strangers.space().await;
    let refusal = strangers.try_join("ada").await.err().unwrap().to_string();

    assert!(refusal.contains("another directory"), "{refusal}");
    assert_eq!(cluster.places().await, before);
    assert_eq!(strangers.metric("appmgr_foreign_worlds"), Some(2.0));
    lay_mine(&ada).await;
}

#[tokio::test(start_paused = true)]
async fn an_operator_s_choice_for_a_public_world_outlives_it() {
    let cluster = Cluster::start().await;
    let shard = cluster.space().await;
    let ada = cluster.join("ada").await;
    let world = ada.view(View::world);
    let remove = format!("DELETE /plugins/movement?world={world}&force=true");
    cluster.admin(&remove, Value::Null).await;
    ada.log_out().await.unwrap();
    shard.node.kill();
    cluster.roles.appmgr.node().kill();

    let cluster = cluster.on_the_same_store(ships()).await;
    let _space = cluster.space().await;
    sleep(70 * SECOND).await;
    assert_eq!(cluster.rows().await, []);
    let ada = cluster.join("ada").await;

    assert_ne!(ada.view(View::world), world);
    let worlds = cluster.admin("GET /worlds", Value::Null).await;
    let plugins = worlds[0]["plugins"].as_array().unwrap();
    assert!(plugins.contains(&json!("replication")) && !plugins.contains(&json!("movement")));
}

#[tokio::test(start_paused = true)]
async fn a_world_that_inherits_a_plugin_goes_to_a_space_that_has_it() {
    let cluster = Cluster::start().await;
    let beacon = || PluginSpec::new("beacon", |_: &mut App| {}).optional();
    let newer = || game_spec(crate::game::ships().plugin_spec(beacon()));
    let first = cluster.space_of(newer(), TickPool::inline()).await;
    let ada = cluster.join("ada").await;
    let add = format!("PUT /plugins/beacon?world={}", ada.view(View::world));
    cluster.admin(&add, Value::Null).await;
    ada.log_out().await.unwrap();
    first.node.kill();
    sleep(70 * SECOND).await;

    let _older = (cluster.space().await, cluster.space().await);
    let second = cluster.space_of(newer(), TickPool::inline()).await;
    let ada = cluster.join("ada").await;

    assert_eq!(cluster.row_of(&ada).await.space, second.id());
}

#[tokio::test(start_paused = true)]
async fn changing_teams_opens_no_more_dungeons_than_naming_parties() {
    let cluster = Cluster::start().await;
    let _space = cluster.space().await;
    let ada = cluster.join("ada").await;
    let (began, mut teams) = (Instant::now(), 0);

    while began.elapsed() < 14 * SECOND {
        teams += 1;
        let name = teams.to_string();
        let joined = ada.call(&JoinTeam { name }).unwrap();
        assert_eq!(ada.outcome(joined).await.unwrap(), CallOutcome::Applied);
        if let Err(refusal) = ada.enter("wreck", "").await {
            assert!(refusal.to_string().contains("too many"), "{refusal}");
        }
        sleep(SECOND / 4).await;
    }

    assert!(teams > 20, "{teams}");
    assert_eq!(dungeons(&cluster).await, 10);
}
