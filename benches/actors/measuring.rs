use std::{
    fs,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use evershard::client::{Account, Client, Connector};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use sqlx::{Connection, SqliteConnection};
use tokio::time::sleep;

use crate::{
    game::{BUSY, protos::*},
    support::{ADMIN_TOKEN, Server},
};

const PLAYERS: usize = 10;
const IDLE_TIME: Duration = Duration::from_secs(20);

/// Over [`IDLE_TIME`].
struct Usage {
    cores: f64,
    resident_kb: f64,
}

#[tokio::main]
pub async fn run() -> Result<()> {
    let mut numbers = std::env::args().filter_map(|argument| argument.parse().ok());
    let defaults = [10_000, 1_000_000, 50_000, 500];
    let [idle, stored, letters, calls] = defaults.map(|it| numbers.next().unwrap_or(it).max(1));
    let data = tempfile::tempdir()?;

    let server = start(data.path())?;
    println!("{}", round_trips(&server, calls).await?);
    println!("{}", flood(&server, letters).await?);
    drop(server);

    let data = tempfile::tempdir()?;
    let server = start(data.path())?;
    let empty = usage(&server).await?;
    let seconds_to_load = load(&server, idle).await?;
    let loaded = usage(&server).await?;
    ensure!(actors(&server).len() == idle as usize, "some have closed");
    let report = json!({
        "idle_actors": idle,
        "seconds_to_load": seconds_to_load,
        "cores": loaded.cores,
        "cores_with_none": empty.cores,
        "kb_each": (loaded.resident_kb - empty.resident_kb) / f64::from(idle),
    });
    println!("{report}");
    drop(server);

    store_copies(data.path(), stored).await?;
    let server = start(data.path())?;
    // The killed server's actors still have rows, which this one closes.
    while count_open_actors(data.path()).await? > 0 {
        sleep(Duration::from_secs(1)).await;
    }
    let full = usage(&server).await?;
    let balance = put(
        &join(&server, "last").await?,
        &format!("stored-{stored}"),
        0,
    )
    .await?;
    ensure!(balance == 1, "a stored actor has lost its state");
    let report = json!({
        "stored_actors": stored,
        "cores": full.cores,
        "cores_with_none": empty.cores,
        "more_kb": full.resident_kb - empty.resident_kb,
        "round_trips": round_trips(&server, calls).await?,
    });
    println!("{report}");
    Ok(())
}

fn start(data: &Path) -> Result<Server> {
    let mut command = Command::new(std::env::current_exe()?);
    let flags = "dev --http 127.0.0.1:0 --listen 127.0.0.1:0 --spaces 2 --linger 3600 --data";
    command.args(flags.split(' ')).arg(data);
    Ok(Server::start(
        command.env("EVERSHARD_ADMIN_TOKEN", ADMIN_TOKEN),
    ))
}

async fn join(server: &Server, name: &str) -> Result<Client> {
    let connector = Connector::new(&server.url)?;
    Ok(connector.play(Account::guest(), Some(name)).await?)
}

/// Returns the vault's balance, once the answer is saved.
async fn put(client: &Client, vault: &str, points: u64) -> Result<u64> {
    let vault = vault.to_owned();
    client.call(&Put { vault, points })?;
    Ok(client.next_rpc::<Awarded>().await?.total)
}

/// From a call, through an actor, to the durable answer. Each player has a vault, and the first call
/// loads it.
async fn round_trips(server: &Server, calls: u32) -> Result<Value> {
    let player = async |index| {
        let name = format!("player{index}");
        let (client, mut times) = (join(server, &name).await?, Vec::new());
        for _ in 0..(calls as usize).div_ceil(PLAYERS) {
            // So that calls come at any point of a tick.
            sleep(Duration::from_millis(fastrand::u64(0..200))).await;
            let start = Instant::now();
            put(&client, &name, 1).await?;
            times.push(start.elapsed());
        }
        anyhow::Ok(times)
    };
    let mut times = try_join_all((0..PLAYERS).map(player)).await?.concat();
    times.sort();
    let [p50, p99] = [50, 99].map(|percent| times[times.len() * percent / 100].as_millis());
    Ok(json!({ "calls": times.len(), "p50_ms": p50, "p99_ms": p99 }))
}

/// From the first letter's sending to the durable answer that counts the last.
async fn flood(server: &Server, letters: u32) -> Result<Value> {
    let (client, start) = (join(server, "flooder").await?, Instant::now());
    client.call(&Ping { number: letters })?;
    let counted = || {
        let state = server.ctl(&format!("actor vault {BUSY}")).json();
        state[0]["state"]["Vault"]["points"] == letters
    };
    while !counted() {
        sleep(Duration::from_millis(250)).await;
    }
    ensure!(put(&client, BUSY, 0).await? == u64::from(letters));
    let rate = f64::from(letters) / start.elapsed().as_secs_f64();
    Ok(json!({ "letters_to_one_actor": letters, "per_second": rate }))
}

fn actors(server: &Server) -> Vec<Value> {
    serde_json::from_value(server.ctl("actors").json()).expect("it is a list")
}

/// Returns how many seconds they took to load, once all are idle.
async fn load(server: &Server, count: u32) -> Result<f64> {
    let (client, start) = (join(server, "loader").await?, Instant::now());
    client.call(&Pong { number: count })?;
    let loaded = || {
        let metrics = server.get("/metrics").1;
        let lines = metrics
            .lines()
            .filter(|it| it.starts_with("evershard_space_actors"));
        lines
            .filter_map(|it| it.rsplit(' ').next()?.parse::<u32>().ok())
            .sum::<u32>()
    };
    while loaded() < count {
        sleep(Duration::from_millis(250)).await;
    }
    let seconds = start.elapsed().as_secs_f64();
    client.log_out().await?;
    while actors(server).iter().any(|it| it["asleep"] == false) {
        sleep(Duration::from_secs(5)).await;
    }
    Ok(seconds)
}

async fn usage(server: &Server) -> Result<Usage> {
    let number = |file: &str, after: &str, index| -> Result<f64> {
        let text = fs::read_to_string(format!("/proc/{}/{file}", server.process.id()))?;
        let rest = text.rsplit(after).next().unwrap_or_default();
        Ok(rest
            .split_whitespace()
            .nth(index)
            .context("it is short")?
            .parse()?)
    };
    // The kernel counts user and system time in hundredths of a second.
    let cpu_seconds = || anyhow::Ok((number("stat", ")", 11)? + number("stat", ")", 12)?) / 100.0);
    sleep(Duration::from_secs(2)).await;
    let before = cpu_seconds()?;
    sleep(IDLE_TIME).await;
    Ok(Usage {
        cores: (cpu_seconds()? - before) / IDLE_TIME.as_secs_f64(),
        resident_kb: number("status", "VmRSS:", 0)?,
    })
}

async fn open_store(data: &Path) -> Result<SqliteConnection> {
    let url = format!("sqlite:{}", data.join("evershard.db").display());
    Ok(SqliteConnection::connect(&url).await?)
}

async fn count_open_actors(data: &Path) -> Result<i64> {
    let count =
        sqlx::query_scalar("SELECT count(*) FROM worlds WHERE open AND map = 'actor:vault'");
    Ok(count.fetch_one(&mut open_store(data).await?).await?)
}

/// Stores copies of one vault under new keys, each with an alarm that is years away.
async fn store_copies(data: &Path, count: u32) -> Result<()> {
    let mut store = open_store(data).await?;
    let sql = "
        CREATE TEMP TABLE keys AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
            SELECT 'stored-' || i AS key FROM n;
        INSERT INTO entity_sections SELECT map, key, entity, name, version, data
            FROM keys, entity_sections WHERE map = 'actor:vault' AND instance = 'idle-0';
        INSERT INTO wake_times SELECT 'vault/' || key, 4000000000000 FROM keys";
    sqlx::query(sql).bind(count).execute(&mut store).await?;
    Ok(store.close().await?)
}
