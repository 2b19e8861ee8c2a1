//! Lost answers, takeovers and crashes: a world and its characters are saved together or not at all.

use std::time::Duration;

use evershard::client::{Client, WorldId};
use evershard_protocol::proto::{
    node::{Lease, Role},
    placement::{HostWorld, ReportWorlds},
    store::{CloseWorld, Commit, PlaceWorld},
};
use futures_util::FutureExt;
use prost::Message;

use crate::{
    game::protos::{Gave, Give, LayMine, Mine},
    scenario::{Cluster, Player, eventually, scenario},
};

fn start_giving(from: &Client, to: &str, credits: u64) {
    let to = to.to_owned();
    from.call(&Give { to, credits }).unwrap();
}

fn was_told_of_a_payment(client: &Client) -> bool {
    client.next_rpc::<Gave>().now_or_never().is_some()
}

#[track_caller]
fn assert_repeated_exactly(cluster: &Cluster) {
    let lost = cluster.wiretap.unanswered().expect("an answer was lost");
    let key = |bytes: &[u8]| Commit::decode(bytes).map(|it| (it.world, it.epoch, it.seq));
    let mut sent = cluster.wiretap.commits();
    sent.retain(|bytes| key(bytes) == key(&lost));
    assert_eq!(sent, [lost.clone(), lost]);
}

/// Loads a world on the other space and tells the first nothing, as after a wrong verdict of
/// death. Returns the first.
async fn supersede(cluster: &Cluster, world: WorldId) -> Lease {
    // Or it would stop the stray world before that found out for itself.
    cluster.roles().appmgr.node().kill();
    let row = cluster.world(world).await.unwrap();
    let mut spaces = cluster
        .environment
        .directory
        .leases(Role::Space)
        .await
        .unwrap();
    spaces.sort_by_key(|space| space.node == row.space);
    let [new, old] = spaces.try_into().unwrap();
    let place = PlaceWorld {
        world: row.id,
        expected_space: row.space,
        expected_epoch: row.epoch,
        space: new.node,
        map_hash: 0,
    };
    cluster.call(place).await;
    cluster
        .call_at(
            &new,
            HostWorld {
                world: row.id,
                epoch: row.epoch,
            },
        )
        .await;
    old
}

async fn worlds_on(cluster: &Cluster, space: &Lease) -> usize {
    cluster.call_at(space, ReportWorlds {}).await.worlds.len()
}

#[test]
fn after_a_lost_answer_the_same_bytes_are_sent_again_and_durable_calls_wait() {
    scenario(async |cluster| {
        let (ada, bob) = (cluster.join("ada").await, cluster.join("bob").await);
        ada.give("bob", 1).await;
        cluster
            .wiretap
            .lose_answer_to(|commit| commit.character_writes.len() == 2);

        start_giving(&ada, "bob", 2);
        eventually(async || cluster.wiretap.unanswered().is_some(), true).await;
        start_giving(&ada, "bob", 4);
        eventually(async || bob.credits(), Some(107)).await;
        assert!(!was_told_of_a_payment(&ada));

        for credits in [2, 4] {
            assert_eq!(ada.next_rpc::<Gave>().await.unwrap().credits, credits);
        }
        assert_repeated_exactly(cluster);
        cluster.crash().await;
        assert_eq!(cluster.join("ada").await.credits(), Some(93));
        assert_eq!(cluster.join("bob").await.credits(), Some(107));
    });
}

#[test]
fn a_claim_whose_answer_is_lost_still_brings_the_character_with_its_sections() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        ada.note(1).await;
        cluster
            .wiretap
            .lose_answer_to(|commit| !commit.claims.is_empty());

        ada.enter("field", "").await.unwrap();

        assert_repeated_exactly(cluster);
        assert_eq!(ada.journal(), [1]);
        assert_eq!(cluster.held().await, 1);
    });
}

#[test]
fn a_superseded_world_stops_at_its_next_commit_and_nothing_of_that_is_kept() {
    scenario(async |cluster| {
        let (ada, bob) = (cluster.join("ada").await, cluster.join("bob").await);
        ada.give("bob", 1).await;
        ada.take_views();
        let old = supersede(cluster, ada.world()).await;

        start_giving(&ada, "bob", 50);

        eventually(async || worlds_on(cluster, &old).await, 0).await;
        eventually(async || (ada.take_views(), ada.is_closed()), (1, false)).await;
        ada.give("bob", 2).await;
        eventually(
            async || (ada.credits(), bob.credits()),
            (Some(97), Some(103)),
        )
        .await;
        assert_eq!(ada.stats().resumes, 0);
    });
}

#[test]
fn a_superseded_world_with_nothing_to_save_finds_out_too() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        ada.log_out().await.unwrap();
        let old = supersede(cluster, ada.world()).await;
        assert_eq!(worlds_on(cluster, &old).await, 1);

        eventually(async || worlds_on(cluster, &old).await, 0).await;
    });
}

#[test]
fn a_world_that_is_closed_under_its_players_stops_and_they_go_on_as_last_committed() {
    scenario(async |cluster| {
        let ada = cluster.join_at("ada", "cave", "crew").await;
        let bob = cluster.join_at("bob", "cave", "crew").await;
        ada.give("bob", 1).await;
        let row = cluster.world(ada.world()).await.unwrap();
        let close = CloseWorld {
            world: row.id,
            expected_epoch: row.epoch,
            keep_state: false,
        };
        cluster.call(close).await;

        start_giving(&ada, "bob", 50);

        eventually(async || [ada.map(), bob.map()], ["town"; 2]).await;
        eventually(
            async || (ada.credits(), bob.credits()),
            (Some(99), Some(101)),
        )
        .await;
        assert!(!was_told_of_a_payment(&ada));
    });
}

#[test]
fn when_a_space_dies_its_dungeon_goes_on_elsewhere_and_nobody_is_disconnected() {
    scenario(async |cluster| {
        let ada = cluster.join_at("ada", "cave", "crew").await;
        let bob = cluster.join_at("bob", "cave", "crew").await;
        let dungeon = ada.world();
        ada.call(&LayMine {}).unwrap();
        ada.give("bob", 5).await;
        ada.take_views();

        cluster.kill_space_of(dungeon).await;

        eventually(async || ada.take_views(), 1).await;
        ada.give("bob", 1).await;
        eventually(async || bob.credits(), Some(106)).await;
        assert_eq!((ada.world(), ada.stats().resumes), (dungeon, 0));
        assert_eq!(ada.view(|view| view.count::<Mine>()), 1);
    });
}

#[test]
fn a_disconnect_is_saved_at_once() {
    scenario(async |cluster| {
        // Twice within a second, so that the commit of every second cannot account for both.
        for entry in [1, 2] {
            let ada = cluster.join("ada").await;
            ada.note(entry).await;
            let before = cluster.wiretap.commits().len();
            drop(ada);
            tokio::time::sleep(Duration::from_millis(120)).await;
            assert!(cluster.wiretap.commits().len() > before);
        }
        cluster.crash().await;
        assert_eq!(cluster.join("ada").await.journal(), [1, 2]);
    });
}
