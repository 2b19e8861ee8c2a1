//! Tells appmgr how busy each world keeps the tick threads, for it to balance and size by.

use evershard_cluster::calls::Failure;
use evershard_protocol::proto::fleet::{Costs, ReportCosts, WorldCost};

use crate::Space;

const MAX_REPORTED: usize = 512;

impl Space {
    /// How many threads its worlds' ticks need.
    pub(crate) fn tick_load(&self) -> f64 {
        (self.running().iter()).fold(0.0, |sum, world| sum + world.tick_load())
    }
}

/// Answers `ReportCosts`.
pub(crate) async fn report(space: Space, _: ReportCosts) -> Result<Costs, Failure> {
    let running = space.running().into_iter();
    let mut running: Vec<_> = running.map(|world| (world.tick_load(), world)).collect();
    running.sort_by(|one, other| other.0.total_cmp(&one.0));
    let worlds = running.iter().take(MAX_REPORTED).map(|(load, world)| {
        let meter = world.load.lock();
        WorldCost {
            world: world.id.0,
            epoch: world.epoch.0,
            map: world.row.map.clone(),
            tick_load: *load,
            age_ms: meter.started.elapsed().as_millis() as u64,
            came_from: meter.came_from,
        }
    });
    Ok(Costs {
        worlds: worlds.collect(),
        tick_load: running.iter().map(|(load, _)| load).sum(),
    })
}
