//! A cluster on one thread with paused time, so that a test reads: act, wait, expect.

mod bare;
mod cable;
mod cluster;
mod expect;
pub mod plugins;
pub mod trace;
mod wiretap;

pub mod protos {
    evershard::protos!("product_protos");
}

use std::time::Duration;

pub use bare::BareClient;
pub use cable::Cable;
pub use cluster::{Cluster, GRACE, LINGER, account};
pub use expect::{Player, eventually};

/// Ends a test that would wait forever. It is simulated time.
const LONGEST_TEST: Duration = Duration::from_secs(300);

/// Runs a test against a fresh cluster with two spaces, on the maps in `assets/`.
pub fn scenario(test: impl AsyncFnOnce(&mut Cluster)) {
    seeded_scenario(1, test);
}

pub fn seeded_scenario<T>(seed: u64, test: impl AsyncFnOnce(&mut Cluster) -> T) -> T {
    trace::install();
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        trace::start_clock();
        let test = async { test(&mut Cluster::start(seed).await).await };
        let finished = tokio::time::timeout(LONGEST_TEST, Box::pin(test)).await;
        finished.expect("the test is stuck")
    })
}
