//! Whenever a client drops, nothing of it stays behind, and it can come back.

use std::time::Duration;

use evershard::client::{Client, Connector, Impairment};
use evershard_protocol::{ids::AccountId, proto::store::FindAccount};
use futures_util::future::join_all;
use tokio::time::timeout;

use crate::scenario::{Cable, Cluster, Player, account, eventually, scenario};

/// One way. Drops are this far apart, so that one falls between any two steps of a conversation.
const LATENCY: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug)]
enum Departure {
    HangingUp,
    FallingSilent,
}

fn slow_connector(cluster: &Cluster) -> (Connector, std::sync::Arc<Cable>) {
    let link = Impairment::default().latency(LATENCY);
    let cable = cluster.cable();
    let connector = cluster.connector_on(cable.clone());
    (connector.with_impairment(link, link, 1), cable)
}

/// Gives `work` that many steps, and says whether it finished. The caller then drops the client.
async fn interrupt(work: impl Future, steps: u32, cable: &Cable, departure: Departure) -> bool {
    let mut work = std::pin::pin!(work);
    let finished = timeout(LATENCY * steps, &mut work).await;
    cable.set_pulled(matches!(departure, Departure::FallingSilent));
    finished.is_ok()
}

async fn expect_no_ghosts(cluster: &Cluster, watcher: &Client, finished: &[bool]) {
    assert!(
        !finished[0] && finished[finished.len() - 1],
        "the drops must span every stage: {finished:?}"
    );
    let roles = cluster.roles();
    eventually(async || roles.game.sessions(), 1).await;
    eventually(async || roles.login.connections(), 0).await;
    // Sooner than a flag would expire.
    assert_eq!(online_flags(cluster, finished.len()).await, 1);
    eventually(async || cluster.held().await, 1).await;
    eventually(async || watcher.names(), ["watcher"]).await;
    eventually(async || cluster.worlds().await.len(), 1).await;
    eventually(async || roles.game.world_proxies(), 1).await;

    let returning = (0..finished.len()).map(async |index| {
        let player = cluster.join(&format!("player{index}")).await;
        assert_eq!((&*player.map(), player.credits()), ("town", Some(100)));
    });
    join_all(returning).await;
}

async fn online_flags(cluster: &Cluster, players: usize) -> usize {
    let directory = &cluster.environment.directory;
    let names = (0..players).map(|index| format!("player{index}"));
    let flags = names.chain(["watcher".into()]).map(async |key| {
        let account = cluster.call(FindAccount { key }).await.account?;
        directory.presence(AccountId(account.id)).await.unwrap()
    });
    let flags = join_all(flags).await.into_iter();
    flags.flatten().count()
}

fn drop_during_login(departure: Departure) {
    scenario(async |cluster| {
        let watcher = cluster.join("watcher").await;
        let drops = (0..28).map(async |steps| {
            let (connector, cable) = slow_connector(cluster);
            let login = connector.play(account(&format!("player{steps}")), None);
            interrupt(login, steps, &cable, departure).await
        });
        expect_no_ghosts(cluster, &watcher, &join_all(drops).await).await;
    });
}

fn drop_during_teleport(departure: Departure) {
    scenario(async |cluster| {
        let watcher = cluster.join("watcher").await;
        let drops = (0..16).map(async |steps| {
            let (connector, cable) = slow_connector(cluster);
            let login = connector.play(account(&format!("player{steps}")), None);
            let player = login.await.unwrap();
            let party = ["red", "green", "blue", "gold"][steps as usize % 4];
            interrupt(player.enter("cave", party), steps, &cable, departure).await
        });
        expect_no_ghosts(cluster, &watcher, &join_all(drops).await).await;
    });
}

#[test]
fn hanging_up_at_any_stage_of_login_leaves_no_ghost() {
    drop_during_login(Departure::HangingUp);
}

#[test]
fn falling_silent_at_any_stage_of_login_leaves_no_ghost() {
    drop_during_login(Departure::FallingSilent);
}

#[test]
fn hanging_up_at_any_stage_of_a_teleport_leaves_no_ghost() {
    drop_during_teleport(Departure::HangingUp);
}

#[test]
fn falling_silent_at_any_stage_of_a_teleport_leaves_no_ghost() {
    drop_during_teleport(Departure::FallingSilent);
}
