//! Whenever a client drops, nothing of it stays behind, and it can come back.

use std::time::Duration;

use evershard::{
    client::{Client, Connector, Impairment},
    sim::Machine,
};
use evershard_protocol::ids::AccountId;
use futures_util::future::join_all;
use tokio::time::timeout;

use crate::scenario::*;

/// Drops are this far apart. That is less than a packet's way to the gateway, so one drop falls
/// between any two steps of a conversation.
const STEP: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug)]
enum Departure {
    HangingUp,
    FallingSilent,
}

fn slow_connector(cluster: &Cluster) -> (Connector, Machine) {
    let slow = Impairment::default().latency(STEP / 2);
    let machine = cluster.new_machine(Machine::Player);
    (
        cluster.connector_on(machine).with_impairment(slow, slow, 1),
        machine,
    )
}

impl Departure {
    /// Gives `work` that many steps, and says whether it finished. The caller then drops the client.
    async fn interrupt(
        self,
        cluster: &Cluster,
        machine: Machine,
        steps: u32,
        work: impl Future,
    ) -> bool {
        let mut work = std::pin::pin!(work);
        let finished = timeout(STEP * steps, &mut work).await;
        if let Self::FallingSilent = self {
            cluster.inject(Fault::Isolate(machine));
        }
        finished.is_ok()
    }
}

async fn expect_no_leftovers(cluster: &Cluster, watcher: &Client, finished: &[bool]) {
    assert!(
        !finished[0] && finished[finished.len() - 1],
        "the drops must span every stage: {finished:?}"
    );
    eventually(async || cluster.game.sessions(), 1).await;
    eventually(async || cluster.login.connections(), 0).await;
    // Sooner than a flag would expire.
    assert_eq!(online_flags(cluster, finished.len()).await, 1);
    eventually(async || cluster.held().await, 1).await;
    eventually(async || watcher.names(), ["watcher"]).await;
    eventually(async || cluster.worlds().await.len(), 1).await;
    eventually(async || cluster.game.world_proxies(), 1).await;

    let returning = (0..finished.len()).map(async |index| {
        let player = cluster.join(&format!("player{index}")).await;
        assert_eq!((&*player.map(), player.credits()), ("town", Some(100)));
    });
    join_all(returning).await;
}

async fn online_flags(cluster: &Cluster, players: usize) -> usize {
    let directory = &cluster.dbmgr.node.directory;
    let names = (0..players).map(|index| format!("player{index}"));
    let flags = names.chain(["watcher".into()]).map(async |key| {
        let account = cluster.stored_account(&key).await?;
        directory.presence(AccountId(account.id)).await.unwrap()
    });
    let flags = join_all(flags).await.into_iter();
    flags.flatten().count()
}

fn drop_during_login(departure: Departure) {
    scenario(async |cluster| {
        let watcher = cluster.join("watcher").await;
        let drops = (0..36).map(async |steps| {
            let (connector, machine) = slow_connector(cluster);
            let login = connector.play(account(&format!("player{steps}")), None);
            departure.interrupt(cluster, machine, steps, login).await
        });
        expect_no_leftovers(cluster, &watcher, &join_all(drops).await).await;
    });
}

fn drop_during_teleport(departure: Departure) {
    scenario(async |cluster| {
        let watcher = cluster.join("watcher").await;
        let drops = (0..20).map(async |steps| {
            let (connector, machine) = slow_connector(cluster);
            let login = connector.play(account(&format!("player{steps}")), None);
            let player = login.await.unwrap();
            let party = ["red", "green", "blue", "gold"][steps as usize % 4];
            let teleport = player.enter("cave", party);
            departure.interrupt(cluster, machine, steps, teleport).await
        });
        expect_no_leftovers(cluster, &watcher, &join_all(drops).await).await;
    });
}

#[test]
fn hanging_up_at_any_stage_of_login_leaves_nothing() {
    drop_during_login(Departure::HangingUp);
}

#[test]
fn falling_silent_at_any_stage_of_login_leaves_nothing() {
    drop_during_login(Departure::FallingSilent);
}

#[test]
fn hanging_up_at_any_stage_of_a_teleport_leaves_nothing() {
    drop_during_teleport(Departure::HangingUp);
}

#[test]
fn falling_silent_at_any_stage_of_a_teleport_leaves_nothing() {
    drop_during_teleport(Departure::FallingSilent);
}
