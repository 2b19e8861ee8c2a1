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
    use crate::{crowd::Crowd, harness::Cluster};

    let mut numbers = std::env::args().filter_map(|argument| argument.parse().ok());
    let (players, rounds) = (numbers.next().unwrap_or(200), numbers.next().unwrap_or(3));
    let mut cluster = Cluster::start();
    let (mut game, _login) = (cluster.add("game", &[]), cluster.add("login", &[]));
    let crowd = Crowd::join(&cluster.appmgr.url, players).await;
    println!("{players} players in one world; times are the median player's and the slowest's");

    for _ in 0..rounds {
        let spare = cluster.add("space", &[]);
        let report = crowd.recover_from(|| cluster.space = spare).await;
        println!("killed space:   {report}");

        let spare = cluster.add("game", &[]);
        let report = crowd.recover_from(|| drop(std::mem::replace(&mut game, spare)));
        println!("killed gateway: {}", report.await);

        let spare = cluster.add("space", &[]);
        let migrate = format!("migrate {} {}", crowd.world(), spare.node);
        let report = crowd
            .recover_from(|| _ = cluster.appmgr.ctl(&migrate).json())
            .await;
        println!(
            "migration:      paused for {} on a thread apart, {} in the crowd; {report}",
            report.watchers_pause, report.pause
        );
        cluster.space = spare;
    }
}
