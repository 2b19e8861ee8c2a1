//! One run of a simulation: its runtime, its logs and its report.

use std::{sync::Arc, time::Duration};

use tracing::Level;

use super::{
    GameChecks, Report, checks::Checks, infrastructure::Infrastructure, logs, timeline::Timeline,
};

/// The settings of one run.
pub struct Run {
    /// Decides everything that is random.
    pub seed: u64,
    /// The most detailed logs that go on the timeline.
    pub log_level: Level,
    /// Whether time passes as on the wall clock, for worlds that tick on threads of their own.
    pub real_time: bool,
    /// How long a node link survives silence. With `None`, the seed decides.
    pub link_timeout: Option<Duration>,
    /// What to check besides Evershard's own rules.
    pub game_checks: GameChecks,
}

impl Run {
    /// Runs `body` on a new runtime, with infrastructure on which no role has started yet.
    pub fn execute(self, body: impl AsyncFnOnce(Arc<Infrastructure>)) -> Report {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(!self.real_time).build();
        let runtime = runtime.expect("a runtime without I/O needs nothing from the system");
        let timeline = runtime.block_on(async { Timeline::new() });
        let _capture = logs::capture(&timeline, self.log_level);
        let checks = Checks::new(timeline.clone(), self.game_checks);
        let report = runtime.block_on(async {
            body(Infrastructure::new(self.seed, self.link_timeout, checks)).await;
            timeline.report(self.seed)
        });
        // The tasks' spans must close while their subscriber is still this thread's default.
        drop(runtime);
        report
    }
}
