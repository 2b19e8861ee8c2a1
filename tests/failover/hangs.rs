//! A system that does not return. It needs real threads, and so real time.

use std::{
    sync::{Arc, RwLock},
    time::Duration,
};

use evershard::prelude::*;
use evershard_space::TickPool;

use crate::cluster::*;

/// A space of one thread, whose dungeons hang for as long as `trap` is locked for writing.
async fn trapped_space(cluster: &Cluster, trap: &Arc<RwLock<()>>) -> Shard {
    let trap = trap.clone();
    let plugin = move |app: &mut App| {
        let trap = trap.clone();
        app.add_systems(Update, move |info: Res<WorldInfo>| {
            if info.is_dungeon() {
                drop(trap.read());
            }
        });
    };
    let game = crate::game::ships().plugin("trap", plugin);
    let pool = TickPool::threads(1).unwrap();
    let pool = pool.with_timeout(Duration::from_millis(1500));
    cluster.space_of(game_spec(game), pool).await
}

#[tokio::test]
#[expect(clippy::await_holding_lock, reason = "holding it is the hang")]
async fn a_hung_world_and_those_it_starves_move_and_its_space_fails_until_the_tick_ends() {
    let (cluster, trap) = (Cluster::start().await, Arc::default());
    let first = trapped_space(&cluster, &trap).await;
    let ((ada, _bob), cy) = (cluster.party().await, cluster.join("cy").await);
    let second = trapped_space(&cluster, &Arc::default()).await;
    while cy.try_event().is_some() {}

    let sprung = trap.write().unwrap();

    for client in [&ada, &cy] {
        fresh_view(client).await;
        assert_eq!(cluster.row_of(client).await.space, second.id());
    }
    assert_eq!(map(&ada), "wreck");
    assert!(!first.space.is_healthy() && second.space.is_healthy());
    cy.enter("belt", "").await.unwrap();
    assert_eq!(cluster.row_of(&cy).await.space, second.id());
    assert!(cluster.metric(r#"space_plugin_tick_seconds_total{plugin="movement"}"#) > Some(0.0));
    drop(sprung);
    eventually(async || first.space.is_healthy(), true).await;
}

#[tokio::test]
#[expect(clippy::await_holding_lock, reason = "holding it is the hang")]
async fn a_world_that_hangs_three_spaces_is_closed_and_spares_the_fourth() {
    let (cluster, trap) = (Cluster::start().await, Arc::default());
    let mut shards = Vec::new();
    for _ in 0..4 {
        shards.push(trapped_space(&cluster, &trap).await);
    }
    let (ada, _bob) = cluster.party().await;
    give(&ada, "bob", 5).await;

    let _sprung = trap.write().unwrap();

    eventually(
        async || (map(&ada), credits(&ada)),
        ("harbor".into(), Some(95)),
    )
    .await;
    let healthy = shards.iter().filter(|shard| shard.space.is_healthy());
    assert_eq!(healthy.count(), 1);
}
