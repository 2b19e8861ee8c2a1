//! What a killed space, a killed game gateway and a migration cost the players of one world, on
//! real processes with default settings. It needs Linux, `redis-server` and PostgreSQL.
//!
//! `cargo bench --bench failover [-- PLAYERS [ROUNDS]]`

#[cfg(target_os = "linux")]
#[path = "failover/crowd.rs"]
mod crowd;
#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/cluster/harness.rs"]
mod harness;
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
    use std::time::{Duration, Instant};

    use crate::{crowd::Crowd, harness::Cluster};

    /// Longer than a world needs to be cleared of its last space's death.
    const SETTLING: Duration = Duration::from_secs(7);

    let mut numbers = std::env::args().filter_map(|argument| argument.parse().ok());
    let (players, rounds) = (numbers.next().unwrap_or(200), numbers.next().unwrap_or(3));
    let mut cluster = Cluster::start();
    let (mut game, _login) = (cluster.add("game", &[]), cluster.add("login", &[]));
    let crowd = Crowd::join(&cluster.appmgr.url, players).await;
    println!("{players} players in one world; times are the median player's and the slowest's");

    for _ in 0..rounds {
        let spare = cluster.add("space", &[]);
        tokio::time::sleep(SETTLING).await;
        let (before, began) = (crowd.begin_measuring(), Instant::now());
        drop(std::mem::replace(&mut cluster.space, spare));
        let report = crowd.recovery(began, before).await;
        println!(
            "killed space:   move again after {}; {report}",
            report.moving
        );

        let spare = cluster.add("game", &[]);
        tokio::time::sleep(SETTLING).await;
        let (before, began) = (crowd.begin_measuring(), Instant::now());
        drop(std::mem::replace(&mut game, spare));
        let report = crowd.recovery(began, before).await;
        println!(
            "killed gateway: move again after {}; {report}",
            report.moving
        );

        let spare = cluster.add("space", &[]);
        tokio::time::sleep(SETTLING).await;
        let migrate = format!("migrate {} {}", crowd.world(), spare.node);
        let (before, began) = (crowd.begin_measuring(), Instant::now());
        cluster.appmgr.ctl(&migrate).json();
        let report = crowd.recovery(began, before).await;
        println!(
            "migration:      paused for {} on a thread apart, {} in the crowd; {report}",
            report.watchers_pause, report.pause
        );
        cluster.space = spare;
    }
}
