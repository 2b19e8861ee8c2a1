//! A world that is saved in parts and loaded in pages, on a host with its SQLite file.

use evershard::{
    HostOptions,
    client::{Account, Connector},
    prelude::*,
};
use tokio::{sync::watch, time::timeout};

use crate::{scenario::protos::Hoard, support::TIMEOUT};

/// Runs the world until it has entities, and returns how many it had, and their bytes.
async fn run(data: &std::path::Path, spawned: usize, bytes: usize) -> (usize, usize) {
    let (report, mut reports) = watch::channel((0, 0));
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
    let game = Game::new("hoards").plugin("hoards", hoards);
    let host = game.host(HostOptions::new().data(data)).await.unwrap();
    let account = Account::named("ada", "correct horse").register_if_missing();
    let ada = Connector::new(host.url())
        .unwrap()
        .play(account, None)
        .await;
    let ada = ada.unwrap();
    let counted = timeout(TIMEOUT, reports.wait_for(|it| it.0 > 0)).await;
    let counted = *counted.expect("the world has entities").unwrap();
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
