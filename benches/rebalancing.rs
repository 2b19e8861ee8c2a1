//! How soon loads are even after a space is added to an overloaded cluster. It runs real processes
//! with one tick thread each, and needs Linux, `redis-server` and PostgreSQL.
//!
//! `cargo bench --bench rebalancing [-- STEPS]`, where a script spends STEPS on a player each tick.

#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/cluster/harness.rs"]
mod harness;
#[cfg(target_os = "linux")]
#[path = "../tests/cluster/load.rs"]
mod load;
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
    use std::{
        collections::BTreeSet,
        time::{Duration, Instant},
    };

    use tokio::time::sleep;

    use crate::{harness::Cluster, load::utilisations};

    let steps = std::env::args().find_map(|it| it.parse().ok());
    let mut cluster = Cluster::with_gateways();
    let one_thread = ["--tick-threads", "1"];
    cluster.space = cluster.add("space", &one_thread);
    cluster.appmgr = cluster.add("appmgr", &["--rebalance", "true"]);
    let appmgr = &cluster.appmgr;
    support::wait_until("one space", || utilisations(appmgr).len() == 1);
    load::make_parties_costly(appmgr, steps.unwrap_or(24_000));
    let mut parties = Vec::new();
    while utilisations(appmgr)[0] < 1.0 {
        parties.push(load::party(&appmgr.url, 2 + parties.len() % 4).await);
        sleep(Duration::from_millis(400)).await;
    }
    sleep(Duration::from_secs(10)).await;
    let (players, before) = (parties.iter().flatten(), utilisations(appmgr)[0] * 100.0);
    let (count, worlds) = (players.clone().count(), parties.len());
    println!("{count} players in {worlds} dungeons need {before:.0}% of one space");

    let (_added, began) = (cluster.add("space", &one_thread), Instant::now());
    let (mut loads, mut first_even) = (Vec::new(), None);
    let gap = |loads: &[f64]| 1.0 - loads[0].min(loads[1]) / loads[0].max(loads[1]);
    while began.elapsed() < Duration::from_secs(60) {
        sleep(Duration::from_secs(1)).await;
        loads = utilisations(appmgr);
        first_even = first_even.or((gap(&loads) <= 0.2).then(|| began.elapsed()));
    }
    let moves = load::list(appmgr, "moves");
    let moved: BTreeSet<_> = moves.iter().map(|it| it["world"].as_str()).collect();
    let disconnects = players.filter(|player| player.is_closed()).count();
    println!(
        "a minute after a second space: {:.0}% and {:.0}%, {:.0}% apart; first within 20% after \
         {first_even:.0?}; {} moves of {} worlds, {disconnects} disconnects",
        loads[0] * 100.0,
        loads[1] * 100.0,
        gap(&loads) * 100.0,
        moves.len(),
        moved.len(),
    );
    assert_eq!(disconnects, 0);
}
