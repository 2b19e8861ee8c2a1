//! One task sends to everyone each tick, and a task per connection reads.

use std::{
    io::Write,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use bytes::Bytes;
use cpu_time::ProcessTime;
use quinn::{Connection, Endpoint, ServerConfig, rustls::pki_types::PrivatePkcs8KeyDer};
use serde_json::json;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use crate::options::{Options, SERVER_NAME, endpoint};

/// Figures are per tick of a world, whatever the rate of datagrams.
const TICK_HZ: f64 = 20.0;
const WARM_UP: Duration = Duration::from_secs(2);
/// For the last datagrams to arrive.
const LINGER: Duration = Duration::from_millis(300);
const TIMEOUT: Duration = Duration::from_secs(20);

pub async fn run(options: Options) -> anyhow::Result<()> {
    let identity = rcgen::generate_simple_self_signed([SERVER_NAME.to_owned()])?;
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    let mut config = ServerConfig::with_single_cert(vec![identity.cert.der().clone()], key.into())?;
    config.transport_config(options.transport());
    let endpoint = endpoint(Some(config))?;
    let load = start_load(&endpoint, identity.cert.der())?;
    let connections = accept(&endpoint, options.clients.get()).await?;

    let sending = tokio::spawn(send(options, connections.clone()));
    sleep(WARM_UP).await;
    let (before, start, cpu) = (Counts::of(&connections), Instant::now(), ProcessTime::now());
    sleep(Duration::from_secs(options.seconds.get())).await;
    let (cpu, wall, after) = (cpu.elapsed(), start.elapsed(), Counts::of(&connections));
    let rss = peers::rss_mb();
    sending.abort();
    if let Ok(failed) = sending.await {
        failed.context("cannot send")?;
    }
    sleep(LINGER).await;
    let sent = Counts::of(&connections).datagrams_down;
    endpoint.close(0_u32.into(), b"");
    let load = tokio::task::spawn_blocking(|| load.wait_with_output()).await??;
    ensure!(load.status.success(), "the clients failed");
    let delivered: f64 = String::from_utf8(load.stdout)?.trim().parse()?;

    let (ticks, clients) = (wall.as_secs_f64() * TICK_HZ, connections.len() as f64);
    let each =
        |count: fn(&Counts) -> u64| (count(&after) - count(&before)) as f64 / ticks / clients;
    let report = json!({
        "cpu_us_per_client_tick": cpu.as_secs_f64() * 1e6 / ticks / clients,
        "cpu_ms_per_tick": cpu.as_secs_f64() * 1e3 / ticks,
        "bytes_per_client_tick": each(|counts| counts.bytes_down),
        "packets_down_per_client_tick": each(|counts| counts.packets_down),
        "packets_up_per_client_tick": each(|counts| counts.packets_up),
        "updates_per_second": each(|counts| counts.datagrams_down) * TICK_HZ,
        "delivered": delivered / sent as f64,
        "rss_mb": rss,
    });
    println!("{report}");
    Ok(())
}

fn start_load(endpoint: &Endpoint, certificate: &[u8]) -> anyhow::Result<Child> {
    let mut load = Command::new(std::env::current_exe()?)
        .args(std::env::args_os().skip(1))
        .args(["--load", &endpoint.local_addr()?.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    (load.stdin.take().expect("it is piped")).write_all(certificate)?;
    Ok(load)
}

async fn accept(endpoint: &Endpoint, count: usize) -> anyhow::Result<Vec<Connection>> {
    let mut connections = Vec::new();
    while connections.len() < count {
        let incoming = timeout(TIMEOUT, endpoint.accept()).await.ok().flatten();
        let connection = incoming.context("the clients stopped connecting")?.await?;
        connections.push(connection.clone());
        tokio::spawn(async move { while connection.read_datagram().await.is_ok() {} });
    }
    Ok(connections)
}

async fn send(options: Options, connections: Vec<Connection>) -> anyhow::Result<()> {
    let mut ticks = interval(Duration::from_secs_f64(options.down_hz.recip()));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let datagram = Bytes::from(vec![0; options.down_bytes]);
    loop {
        ticks.tick().await;
        for connection in &connections {
            connection.send_datagram(datagram.clone())?;
        }
    }
}

/// Over all connections. Bytes are UDP payload.
#[derive(Default)]
struct Counts {
    bytes_down: u64,
    datagrams_down: u64,
    packets_down: u64,
    packets_up: u64,
}

impl Counts {
    fn of(connections: &[Connection]) -> Self {
        let mut counts = Self::default();
        for stats in connections.iter().map(Connection::stats) {
            counts.bytes_down += stats.udp_tx.bytes;
            counts.datagrams_down += stats.frame_tx.datagram;
            counts.packets_down += stats.udp_tx.datagrams;
            counts.packets_up += stats.udp_rx.datagrams;
        }
        counts
    }
}
