//! A system that does not return. It needs real threads, and so real time.

use std::{
    pin::pin,
    sync::{Arc, RwLock},
};

use evershard_space::TickPool;
use futures_util::FutureExt;

use super::*;

fn in_real_time(test: impl AsyncFnOnce(&mut Cluster)) {
    let mut settings = default_run();
    settings.real_time = true;
    let _ = run(settings, no_spaces(ships()), test);
}

/// A space of one thread, whose dungeons hang for as long as `lock` is locked for writing.
async fn hanging_space(cluster: &Cluster, lock: &Arc<RwLock<()>>) -> SpaceNode {
    let lock = lock.clone();
    let plugin = move |app: &mut App| {
        let lock = lock.clone();
        app.add_systems(Update, move |info: Res<WorldInfo>| {
            if info.is_dungeon() {
                drop(lock.read());
            }
        });
    };
    let game = crate::game::ships().plugin("lock", plugin);
    let pool = TickPool::threads(1).unwrap();
    let pool = pool.with_timeout(1500 * MILLISECOND);
    cluster.add_space_on(pool, game_spec(game)).await
}

#[test]
#[expect(clippy::await_holding_lock, reason = "holding it is the hang")]
fn a_hung_world_and_those_it_starves_move_and_its_space_fails_until_the_tick_ends() {
    in_real_time(async |cluster| {
        let lock = Arc::default();
        let first = hanging_space(cluster, &lock).await;
        let ((ada, _bob), cy) = (party(cluster).await, cluster.join("cy").await);
        let second = hanging_space(cluster, &Arc::default()).await;
        while cy.try_event().is_some() {}

        let hang = lock.write().unwrap();

        for client in [&ada, &cy] {
            client.fresh_view().await;
            assert_eq!(cluster.space_of(client).await, second.id());
        }
        assert_eq!(ada.map(), "wreck");
        assert!(!first.space.is_healthy() && second.space.is_healthy());
        cy.enter("belt", "").await.unwrap();
        assert_eq!(cluster.space_of(&cy).await, second.id());
        assert!(
            cluster.metric(r#"space_plugin_tick_seconds_total{plugin="movement"}"#) > Some(0.0)
        );
        // A fleet manager hears of a space's health only after such a probe.
        let mut probe = pin!(first.space.probe_tick_threads());
        assert!(probe.as_mut().now_or_never().is_none());
        second.space.probe_tick_threads().await;
        assert!(probe.as_mut().now_or_never().is_none());
        drop(hang);
        probe.await;
        eventually(async || first.space.is_healthy(), true).await;
    });
}

#[test]
#[expect(clippy::await_holding_lock, reason = "holding it is the hang")]
fn a_world_that_hangs_three_spaces_is_closed_and_spares_the_fourth() {
    in_real_time(async |cluster| {
        let lock = Arc::default();
        let mut spaces = Vec::new();
        for _ in 0..4 {
            spaces.push(hanging_space(cluster, &lock).await);
        }
        let (ada, _bob) = party(cluster).await;
        ada.give("bob", 5).await;

        let _hang = lock.write().unwrap();

        let state = async || (ada.map(), ada.credits());
        eventually(state, ("harbor".into(), Some(95))).await;
        let healthy = spaces.iter().filter(|space| space.space.is_healthy());
        assert_eq!(healthy.count(), 1);
    });
}
