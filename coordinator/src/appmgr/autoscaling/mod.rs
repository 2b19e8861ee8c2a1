//! Works out how many spaces the load needs, and empties one when a fleet has too many.

pub mod webhook;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use evershard_cluster::calls::Failure;
use evershard_protocol::proto::{
    fleet::{FleetSize, Retire, SizeFleet},
    node::Lease,
};
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
use tracing::{info, warn};

use super::{Settings, placement::Placement, rebalancing::utilisation};

const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
/// For Agones to act on a lower size first. Otherwise it would replace the space that exits.
const RETIRE_DELAY: Duration = Duration::from_secs(1);
const RETIRE_TIMEOUT: Duration = Duration::from_secs(120);
const RETRY_AFTER: Duration = Duration::from_secs(60);

pub struct Autoscaler {
    placement: Arc<Placement>,
    /// The utilisation that spaces should not exceed.
    target: f64,
    min_spaces: u32,
    max_spaces: u32,
    shrink_after: Duration,
    /// The needs within `shrink_after` that no later one has reached, so the first is the highest.
    peaks: Mutex<VecDeque<(Instant, u32)>>,
    may_shrink: Notify,
}

impl Autoscaler {
    pub fn start(placement: Arc<Placement>, settings: &Settings) -> Arc<Self> {
        let node = placement.node.clone();
        let autoscaler = Arc::new(Self {
            placement,
            target: 1.0 - f64::from(settings.headroom) / 100.0,
            min_spaces: settings.min_spaces,
            max_spaces: settings.max_spaces,
            shrink_after: settings.shrink_after,
            peaks: Mutex::default(),
            may_shrink: Notify::new(),
        });
        node.spawn(autoscaler.clone().sample());
        node.spawn(autoscaler.clone().shrink_when_asked());
        autoscaler
    }

    pub async fn answer_size(self: Arc<Self>, request: SizeFleet) -> Result<FleetSize, Failure> {
        let spaces = self.placement.spaces.answering().await;
        let spaces = spaces.and_then(|spaces| self.fleet_size(&spaces));
        if request.ready == 0 {
            self.may_shrink.notify_waiters();
        }
        Ok(FleetSize { spaces })
    }

    fn wanted(&self) -> Option<u32> {
        Some(self.peaks.lock().front()?.1)
    }

    /// Spaces that were started by hand carry their part of the load.
    fn fleet_size(&self, spaces: &[Lease]) -> Option<u32> {
        let others = spaces.iter().filter(|it| !it.in_fleet && !it.draining);
        Some(self.wanted()?.saturating_sub(others.count() as u32))
    }

    async fn sample(self: Arc<Self>) {
        let mut recent = None;
        loop {
            sleep(SAMPLE_INTERVAL).await;
            let Some(spaces) = self.placement.spaces.answering().await else {
                continue;
            };
            let load: f64 = spaces.iter().map(|it| it.tick_load).sum();
            let threads: u32 = spaces.iter().map(|it| it.tick_threads).sum();
            let count = spaces.len() as f64;
            let sample = (count * load / f64::from(threads.max(1)) / self.target).ceil() as u32;
            let mut needed = median_of_three(recent.get_or_insert([sample; 3]), sample);
            let mut peaks = self.peaks.lock();
            // A new appmgr has not seen the load of the last minutes, which may have been higher.
            if peaks.is_empty() {
                needed = needed.max(spaces.iter().filter(|it| !it.draining).count() as u32);
            }
            let needed = needed.min(self.max_spaces).max(self.min_spaces);
            peaks.retain(|&(at, peak)| peak > needed && at.elapsed() < self.shrink_after);
            peaks.push_back((Instant::now(), needed));
            self.placement.metrics.wanted_spaces.set(peaks[0].1.into());
        }
    }

    async fn shrink_when_asked(self: Arc<Self>) {
        loop {
            self.may_shrink.notified().await;
            let Some(size) = self.wanted() else { continue };
            sleep(RETIRE_DELAY).await;
            // Agones has not been told of a size that has changed since.
            let spare = self.spare_space().await;
            let Some(space) = spare.filter(|_| self.wanted() == Some(size)) else {
                continue;
            };
            info!(space = space.node, size, "emptying a space that is spare");
            let caller = self.placement.caller.with_timeout(RETIRE_TIMEOUT);
            if let Err(error) = caller.call_at(&space.address, &Retire {}).await {
                warn!(space = space.node, %error, "a spare space was not emptied");
                sleep(RETRY_AFTER).await;
            }
        }
    }

    /// The least loaded of the fleet, if it has too many and nothing else is going on.
    async fn spare_space(&self) -> Option<Lease> {
        let spaces = self.placement.spaces.answering().await?;
        let fleet = spaces.iter().filter(|it| it.in_fleet);
        if fleet.clone().count() as u32 <= self.fleet_size(&spaces)?
            || spaces.iter().any(|it| it.draining || it.failing)
        {
            return None;
        }
        let is_replaceable = |space: &&Lease| {
            (spaces.iter()).any(|other| other.node != space.node && offers_all_of(other, space))
        };
        let by_load = |one: &&Lease, other: &&Lease| {
            (utilisation(one).total_cmp(&utilisation(other))).then(one.load.cmp(&other.load))
        };
        fleet.filter(is_replaceable).min_by(by_load).cloned()
    }
}

/// Spaces renew their leases at different moments, so one sample may count a moving world twice or
/// not at all. Emptying a space would otherwise ask for its replacement.
fn median_of_three(recent: &mut [u32; 3], sample: u32) -> u32 {
    *recent = [recent[1], recent[2], sample];
    let mut sorted = *recent;
    sorted.sort_unstable();
    sorted[1]
}

fn offers_all_of(space: &Lease, other: &Lease) -> bool {
    (space.offer.as_ref().zip(other.offer.as_ref())).is_some_and(|(offer, other)| {
        other.maps.iter().all(|it| offer.maps.contains(it))
            && other.plugins.iter().all(|it| offer.plugins.contains(it))
    })
}
