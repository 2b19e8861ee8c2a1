use std::time::Duration;

use evershard_protocol::proto::placement::Arrival;
use tokio::time::Instant;

/// The time constant of the moving average.
const SMOOTHING: Duration = Duration::from_secs(3);

/// A moving average of one world's tick time for each second.
pub(crate) struct LoadMeter {
    pub started: Instant,
    updated: Instant,
    load: f64,
    /// How many ticks the average is of. Until that is many, they all weigh the same.
    ticks: f64,
    pub came_from: u64,
}

impl LoadMeter {
    /// A world that was handed over starts with the load that it had, so that the sums of both
    /// spaces are right at once.
    pub fn new(arrival: Arrival) -> Self {
        Self {
            started: Instant::now(),
            updated: Instant::now(),
            load: arrival.tick_load,
            ticks: if arrival.tick_load > 0.0 {
                f64::INFINITY
            } else {
                0.0
            },
            came_from: arrival.from,
        }
    }

    /// Adds a tick of a world that ticks every `step`. It counts as one step however late it was,
    /// so an overloaded space shows what its worlds need, and not what they get.
    pub fn add_regular(&mut self, took: Duration, step: Duration) {
        self.ticks += 1.0;
        let weight = 1.0 - kept_after(step.max(self.updated.elapsed()));
        let weight = weight.max(self.ticks.recip());
        self.load += weight * (took.div_duration_f64(step) - self.load);
        self.updated = Instant::now();
    }

    /// Adds a tick of a world that ticks only when it has work.
    pub fn add_irregular(&mut self, took: Duration) {
        self.load = self.read(true) + took.div_duration_f64(SMOOTHING);
        self.updated = Instant::now();
    }

    /// In threads.
    pub fn read(&self, is_irregular: bool) -> f64 {
        match is_irregular {
            true => self.load * kept_after(self.updated.elapsed()),
            false => self.load,
        }
    }
}

fn kept_after(time: Duration) -> f64 {
    (-time.div_duration_f64(SMOOTHING)).exp()
}
