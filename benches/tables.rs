//! Loads a table of 100,000 rows into running worlds: `cargo bench --bench tables`.

#[allow(unused_imports, reason = "it uses one message of the tests'")]
mod protos {
    evershard::protos!("test_protos");
}

use std::{
    collections::BTreeMap,
    fmt::Write,
    sync::Mutex,
    time::{Duration, Instant},
};

use evershard::{
    HostOptions, WorldId,
    client::{Account, Connector},
    prelude::*,
};
use protos::Item;
use serde_json::json;

const ROWS: usize = 100_000;
const WORLDS: usize = 8;
const LOADS: usize = 7;

/// What each world saw in its latest tick.
static SEEN: Mutex<BTreeMap<WorldId, Seen>> = Mutex::new(BTreeMap::new());

struct Seen {
    at: Instant,
    /// Between two ticks, since it was last taken.
    longest_gap: Duration,
    /// The address and the number of its rows.
    rows: (usize, usize),
}

fn watch(info: Res<WorldInfo>, items: Res<Table<Item>>) {
    let (at, mut all) = (Instant::now(), SEEN.lock().unwrap());
    let before = all.get(&info.id());
    let seen = Seen {
        at,
        longest_gap: before.map_or(Duration::ZERO, |it| it.longest_gap.max(at - it.at)),
        rows: (items.rows().as_ptr().addr(), items.rows().len()),
    };
    all.insert(info.id(), seen);
}

fn take_longest_gap() -> Duration {
    let mut all = SEEN.lock().unwrap();
    let gaps = all
        .values_mut()
        .map(|it| std::mem::take(&mut it.longest_gap));
    gaps.max().unwrap_or_default()
}

fn csv(price: usize) -> String {
    let mut text = String::from("name,price,weight,for_sale,rarity,tags,bonus\n");
    for row in 0..ROWS {
        let (price, weight) = (price + row, row % 90);
        _ = writeln!(
            text,
            "item-{row},{price},{weight}.5,yes,very rare,sharp|old,-3"
        );
    }
    text
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let assets = tempfile::tempdir()?;
    let maps = "name,kind,capacity\nplane,public,1";
    std::fs::write(assets.path().join("worlds.csv"), maps)?;
    let plugin = |app: &mut App| _ = app.table::<Item>("items").add_systems(Update, watch);
    let game = Game::new("bench").plugin("items", plugin);
    let host = (game.host(
        HostOptions::new()
            .assets(assets.path())
            .data(assets.path().join("data")),
    ))
    .await?;
    let (connector, mut clients) = (Connector::new(host.url())?, Vec::new());
    for index in 0..WORLDS {
        let name = format!("player{index}");
        clients.push(connector.play(Account::guest(), Some(&name)).await?);
    }
    take_longest_gap();
    tokio::time::sleep(Duration::from_secs(3)).await;
    let (idle, mut times) = (take_longest_gap(), Vec::new());

    let http = reqwest::Client::builder().no_proxy().build()?;
    for load in 0..LOADS {
        let request = http.put(format!("{}/admin/tables/items", host.url()));
        let request =
            (request.bearer_auth(host.admin_token())).json(&json!({ "source": csv(load) }));
        let start = Instant::now();
        request.send().await?.error_for_status()?;
        times.push(start.elapsed());
        let all = SEEN.lock().unwrap();
        let rows = Vec::from_iter(all.values().map(|it| it.rows));
        assert_eq!(
            rows,
            [(rows[0].0, ROWS); WORLDS],
            "the worlds share the rows"
        );
    }
    times.sort();
    println!(
        "{ROWS} rows, {:.1} MB, from the request until {WORLDS} worlds share them: median {:.0?}, worst {:.0?}",
        csv(0).len() as f64 / 1e6,
        times[LOADS / 2],
        times[LOADS - 1]
    );
    println!(
        "the longest time between two ticks, which are due every 50 ms: {:.1?} while loading, {idle:.1?} before",
        take_longest_gap()
    );
    Ok(())
}
