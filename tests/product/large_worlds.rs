//! A world that is saved in parts and loaded in pages, on a host with its SQLite file or with a successor.

use evershard::{
    HostOptions, SuccessorState,
    client::{Account, Connector},
    prelude::*,
};
use tokio::{sync::watch, time::timeout};

use crate::{scenario::protos::Hoard, support::TIMEOUT};

/// How many entities a world with a player has, and their bytes.
type Counts = watch::Receiver<(usize, usize)>;

fn hoards(spawned: usize, bytes: usize) -> (Game, Counts) {
    let (report, reports) = watch::channel((0, 0));
    let hoards = move |app: &mut App| {
        let report = report.clone();
        let spawn = move |mut commands: Commands| {
            let items = vec![7; bytes];
            commands.spawn_batch(vec![Hoard { items }; spawned]);
        };
        let count = move |hoards: Query<&Hoard>, characters: Query<&Character>| {
            if !characters.is_empty() {
                let bytes = hoards.iter().map(|it| it.items.len()).sum();
                report.send_replace((hoards.iter().len(), bytes));
            }
        };
        (app.persist::<Hoard>("hoard").add_systems(Startup, spawn)).add_systems(Update, count);
    };
    (Game::new("hoards").plugin("hoards", hoards), reports)
}

async fn count(mut counts: Counts) -> (usize, usize) {
    let counted = timeout(TIMEOUT, counts.wait_for(|it| it.0 > 0)).await;
    *counted.expect("the world has entities").unwrap()
}

async fn run(data: &std::path::Path, spawned: usize, bytes: usize) -> (usize, usize) {
    let (game, counts) = hoards(spawned, bytes);
    let host = game.host(HostOptions::new().data(data)).await.unwrap();
    let account = Account::named("ada", "correct horse").register_if_missing();
    let ada = Connector::new(host.url())
        .unwrap()
        .play(account, None)
        .await;
    let ada = ada.unwrap();
    let counted = count(counts).await;
    ada.log_out().await.unwrap();
    host.stop().await.unwrap();
    counted
}

#[tokio::test(flavor = "multi_thread")]
async fn a_world_of_many_pages_is_saved_and_loads_whole() {
    let (data, count, bytes) = (tempfile::tempdir().unwrap(), 40, 1_000_000);
    assert_eq!(run(data.path(), count, bytes).await, (count, count * bytes));
    assert_eq!(run(data.path(), 0, 0).await, (count, count * bytes));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_world_that_is_saved_in_parts_reaches_a_successor_whole() {
    let (spawned, bytes) = (10, 1_000_000);
    let ((first, at_host), (second, at_successor)) = (hoards(spawned, bytes), hoards(0, 0));
    let host = first.host(HostOptions::new().successors()).await.unwrap();
    let connector = Connector::new(host.url()).unwrap();
    let successor = second.successor(&connector, HostOptions::new()).await;
    let mut successor = successor.unwrap();
    let ada = connector.play(Account::guest(), None).await.unwrap();
    count(at_host).await;
    ada.log_out().await.unwrap();
    let ada = connector.play(Account::guest(), None).await.unwrap();
    // So much at once may have cost it its rank for a while.
    while successor.state() != (SuccessorState::Following { rank: Some(1) }) {
        timeout(TIMEOUT, successor.changed()).await.unwrap();
    }

    host.stop().await.unwrap();

    assert_eq!(count(at_successor).await, (spawned, spawned * bytes));
    ada.log_out().await.unwrap();
    successor.stop().await.unwrap();
}
