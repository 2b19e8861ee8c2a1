//! What a killed space, a killed game gateway and a migration cost the players of one world, and
//! whether busy cores alone move that world. It runs real processes with default settings, and
//! needs Linux, `redis-server` and PostgreSQL.
//!
//! `cargo bench --bench failover [-- PLAYERS [KILLS [BUSY_SECONDS]]]`
//!
//! With `hosts` as its first argument, it measures host migration instead, and needs only Linux.
//!
//! `cargo bench --bench failover -- borders [PLAYERS [SECONDS]]` measures crossings instead.

#[cfg(target_os = "linux")]
#[path = "failover/borders.rs"]
mod borders;
#[cfg(target_os = "linux")]
#[path = "failover/crowd.rs"]
mod crowd;
#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/cluster/harness.rs"]
mod harness;
#[cfg(target_os = "linux")]
#[path = "failover/hosts.rs"]
mod hosts;
#[cfg(target_os = "linux")]
#[path = "../tests/support/mod.rs"]
mod support;

#[cfg(not(target_os = "linux"))]
fn main() {
    panic!("this benchmark needs Linux");
}

#[cfg(target_os = "linux")]
#[tokio::main]
async fn main() {
    use std::time::Duration;

    use crate::{
        crowd::{Crowd, Report},
        harness::Cluster,
    };

    const MIGRATIONS: usize = 3;

    let mut numbers = std::env::args().filter_map(|argument| argument.parse().ok());
    if std::env::args().any(|argument| argument == "hosts") {
        let [players, rounds, seconds] = [16, 5, 30].map(|it| numbers.next().unwrap_or(it));
        return hosts::measure(players, rounds, seconds).await;
    }
    if std::env::args().any(|argument| argument == "borders") {
        let [players, seconds] = [50, 60].map(|it| numbers.next().unwrap_or(it));
        return borders::run(players, Duration::from_secs(seconds as u64)).await;
    }
    let [players, kills, busy_seconds] = [200, 20, 60].map(|it| numbers.next().unwrap_or(it));
    let mut cluster = Cluster::start();
    let (mut game, _login) = (cluster.add("game", &[]), cluster.add("login", &[]));
    let crowd = Crowd::join(&cluster.appmgr.url, players).await;
    println!("{players} players in one world");

    let (mut spaces, mut gateways) = (Report::default(), Report::default());
    for _ in 0..kills {
        let spare = cluster.add("space", &[]);
        spaces += crowd.recover_from(|| cluster.space = spare).await;
        let spare = cluster.add("game", &[]);
        gateways += crowd.recover_from(|| game = spare).await;
    }
    println!("{kills} killed spaces:   {spaces}");
    println!("{kills} killed gateways: {gateways}");

    let mut migrations = Report::default();
    for _ in 0..MIGRATIONS.min(kills) {
        let spare = cluster.add("space", &[]);
        let migrate = format!("migrate {} {}", crowd.world(), spare.node);
        migrations += (crowd.recover_from(|| _ = cluster.appmgr.ctl(&migrate).json())).await;
        cluster.space = spare;
    }
    let (apart, in_crowd) = (&migrations.watchers_pause, &migrations.pause);
    println!("migrations: a pause of {apart} on a thread apart, and {in_crowd} in the crowd");
    println!("            {migrations}");

    // With spares, so that a wrong verdict has somewhere to move the world and the players.
    let _spares = ["space", "game"].map(|role| cluster.add(role, &[]));
    let epochs = || {
        cluster
            .backing
            .sql("SELECT sum(epoch) FROM worlds")
            .parse::<u64>()
            .unwrap()
    };
    let (before, busy) = (epochs(), Duration::from_secs(busy_seconds as u64));
    let report = crowd.play_during(saturate(busy)).await;
    let (takeovers, resumes) = (epochs() - before, report.resumes);
    println!(
        "{busy_seconds} s of saturated cores: {takeovers} takeovers, {resumes} resumes, \
         {} disconnects; the longest pause {}",
        report.disconnects, report.pause
    );
    assert_eq!(takeovers, 0, "a live space was taken for dead");
}

/// Keeps four threads spinning for each core.
#[cfg(target_os = "linux")]
async fn saturate(time: std::time::Duration) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let end = std::time::Instant::now() + time;
    let spin = move || while std::time::Instant::now() < end {};
    futures_util::future::join_all((0..4 * cores).map(|_| tokio::task::spawn_blocking(spin))).await;
}
