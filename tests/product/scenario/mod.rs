//! A cluster that a test builds from the simulation's parts, so that it reads: act, wait, expect.

mod bare;
mod client;
mod cluster;
pub mod plugins;

pub mod protos {
    evershard::protos!("product_protos");
}

use std::{panic::AssertUnwindSafe, time::Duration};

pub use bare::BareClient;
pub use client::{ClientExt, eventually};
pub use cluster::{Cluster, Config, SpaceNode, account};
pub use evershard::sim::{__internal::ADMIN_TOKEN, Fault, sleep};
use evershard::sim::{__internal::Run, Report};
use futures_util::FutureExt;
use tracing::Level;

pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const SECOND: Duration = Duration::from_secs(1);
/// Short, since even simulated seconds cost ticks.
pub const GRACE: Duration = Duration::from_secs(4);
pub const LINGER: Duration = Duration::from_secs(3);

/// Runs a test on [`two_spaces`].
pub fn scenario(test: impl AsyncFnOnce(&mut Cluster)) {
    let _ = run(default_run(), two_spaces(), test);
}

/// The game of [`plugins`], on the maps in `assets/`.
pub fn two_spaces() -> Config {
    let mut game_spec = plugins::game_spec();
    game_spec.grace = GRACE;
    Config {
        game_spec,
        linger: LINGER,
        spaces: 2,
    }
}

pub fn default_run() -> Run {
    Run {
        seed: 1,
        log_level: Level::INFO,
        real_time: false,
        // Longer than any test's partition, so that frames wait and then arrive.
        link_timeout: Some(60 * SECOND),
        game_checks: Default::default(),
    }
}

/// Runs a test on a new cluster. It also fails if one of the simulation's checkers objects.
pub fn run(run: Run, config: Config, test: impl AsyncFnOnce(&mut Cluster)) -> Report {
    let mut outcome = None;
    let report = run.execute(async |infrastructure| {
        let test = async { test(&mut Cluster::start(infrastructure, config).await).await };
        let test = AssertUnwindSafe(Box::pin(test)).catch_unwind();
        outcome = tokio::time::timeout(600 * SECOND, test).await.ok();
    });
    // The test runner shows this only for a test that fails.
    println!("{}", report.timeline());
    if let Err(panic) = outcome.expect("the test is stuck") {
        std::panic::resume_unwind(panic);
    }
    // Some tests make plugins panic on purpose.
    let mut violations = report.violations.iter();
    assert_eq!(violations.find(|it| it.checker != "no panics"), None);
    report
}
