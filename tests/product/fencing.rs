//! Lost answers, takeovers and crashes: a world and its characters are saved together or not at all.

use evershard::{client::Client, sim::__internal::SentCall};
use evershard_protocol::proto::{
    node::{Lease, Role},
    placement::{HostWorld, ReportWorlds},
    store::{CloseWorld, Commit, PlaceWorld},
};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::{
    game::protos::{Gave, LayMine},
    scenario::*,
};

async fn next_commit(
    calls: &mut UnboundedReceiver<SentCall>,
    matches: impl Fn(&Commit) -> bool,
) -> (SentCall, Commit) {
    loop {
        let call = calls.recv().await.unwrap();
        if let Some(commit) = call.request().filter(&matches) {
            return (call, commit);
        }
    }
}

/// The next commit that matches reaches dbmgr, but its world gets no answer. `meanwhile` runs
/// then. The world must send the same bytes exactly once more.
async fn lose_answer(cluster: &Cluster, matches: fn(&Commit) -> bool, meanwhile: impl Future) {
    let calls = &mut cluster.calls();
    let (first, lost) = next_commit(calls, matches).await;
    let partition = Fault::OneWayPartition(first.callee, first.caller);
    cluster.inject(partition.clone());
    meanwhile.await;
    let of_its_world = |commit: &Commit| commit.world == lost.world;
    assert_eq!(next_commit(calls, of_its_world).await.0.body, first.body);
    cluster.end(&partition);
    assert_eq!(next_commit(calls, of_its_world).await.1.seq, lost.seq + 1);
}

/// Loads the client's world on the other space and tells the first nothing, as happens when a
/// space is wrongly declared dead. Returns the first.
async fn supersede(cluster: &Cluster, client: &Client) -> Lease {
    // Otherwise the appmgr would stop the old copy before that noticed by itself.
    cluster.appmgr.node().kill();
    let row = cluster.world_of(client).await;
    let directory = &cluster.dbmgr.node.directory;
    let mut spaces = directory.leases(Role::Space).await.unwrap();
    spaces.sort_by_key(|space| space.node == row.space);
    let [new, old] = spaces.try_into().unwrap();
    let (world, epoch) = (row.id, row.epoch);
    let place = PlaceWorld {
        world,
        expected_space: row.space,
        expected_epoch: epoch,
        space: new.node,
        map_hash: 0,
    };
    cluster.call(place).await;
    let host = HostWorld {
        arrival: None,
        world,
        epoch,
        linger_ms: None,
    };
    cluster.call_at(&new.address, host).await;
    old
}

async fn worlds_on(cluster: &Cluster, space: &Lease) -> usize {
    let report = cluster
        .call_at(&space.address, ReportWorlds::default())
        .await;
    report.worlds.len()
}

#[test]
fn after_a_lost_answer_the_same_bytes_are_sent_again_and_durable_calls_wait() {
    scenario(async |cluster| {
        let (ada, bob) = cluster.ada_and_bob().await;
        ada.give("bob", 1).await;

        ada.start_giving("bob", 2);
        let meanwhile = async {
            ada.start_giving("bob", 4);
            eventually(async || bob.credits(), Some(107)).await;
            assert!(!ada.was_told_of_a_payment());
        };
        lose_answer(cluster, |it| it.character_writes.len() == 2, meanwhile).await;

        for credits in [2, 4] {
            assert_eq!(ada.next_rpc::<Gave>().await.unwrap().credits, credits);
        }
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
        let losing = lose_answer(cluster, |commit| !commit.claims.is_empty(), async {});

        tokio::join!(biased; losing, ada.enter("field", ""))
            .1
            .unwrap();

        assert_eq!(ada.journal(), [1]);
        assert_eq!(cluster.held().await, 1);
    });
}

#[test]
fn a_superseded_world_stops_at_its_next_commit_and_nothing_of_that_is_kept() {
    scenario(async |cluster| {
        let (ada, bob) = cluster.ada_and_bob().await;
        ada.give("bob", 1).await;
        ada.take_views();
        let old = supersede(cluster, &ada).await;

        ada.start_giving("bob", 50);

        eventually(async || worlds_on(cluster, &old).await, 0).await;
        eventually(async || (ada.take_views(), ada.is_closed()), (1, false)).await;
        ada.give("bob", 2).await;
        let credits = async || (ada.credits(), bob.credits());
        eventually(credits, (Some(97), Some(103))).await;
        assert_eq!(ada.stats().resumes, 0);
    });
}

#[test]
fn a_superseded_world_with_nothing_to_save_finds_out_too() {
    scenario(async |cluster| {
        let ada = cluster.join("ada").await;
        ada.log_out().await.unwrap();
        let old = supersede(cluster, &ada).await;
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
        let row = cluster.world_of(&ada).await;
        let close = CloseWorld {
            world: row.id,
            expected_epoch: row.epoch,
            keep_state: true,
        };
        cluster.call(close).await;

        ada.start_giving("bob", 50);

        eventually(async || [ada.map(), bob.map()], ["town"; 2]).await;
        let credits = async || (ada.credits(), bob.credits());
        eventually(credits, (Some(99), Some(101))).await;
        assert!(!ada.was_told_of_a_payment());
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

        cluster.kill_space_of(&ada).await;

        eventually(async || ada.take_views(), 1).await;
        ada.give("bob", 1).await;
        eventually(async || bob.credits(), Some(106)).await;
        assert_eq!((ada.world(), ada.stats().resumes), (dungeon, 0));
        assert_eq!(ada.mines(), 1);
    });
}

#[test]
fn a_disconnect_is_saved_at_once() {
    scenario(async |cluster| {
        // Twice within a second, so that the commit of every second cannot account for both.
        for entry in [1, 2] {
            let ada = cluster.join("ada").await;
            ada.note(entry).await;
            let mut calls = cluster.calls();
            drop(ada);
            let commit = next_commit(&mut calls, |_| true);
            tokio::time::timeout(120 * MILLISECOND, commit)
                .await
                .unwrap();
            sleep(50 * MILLISECOND).await;
        }
        cluster.crash().await;
        assert_eq!(cluster.join("ada").await.journal(), [1, 2]);
    });
}
