//! What the host notes while systems run: each plugin's time, and what `Startup` creates.

use std::{collections::BTreeSet, time::Duration};

use bevy_ecs::{component::ComponentId, world::World};

use super::{
    resources::ResourceOwners,
    running::RunningPlugin,
    schedule::{Step, StepListener},
    snapshot::present_resources,
};

/// Reads the stopwatch only when the running plugin changes.
pub(super) struct Timer<'a> {
    plugins: &'a mut [RunningPlugin],
    stopwatch: &'a dyn Fn() -> Duration,
    current: Option<usize>,
    since: Duration,
}

impl<'a> Timer<'a> {
    pub fn new(plugins: &'a mut [RunningPlugin], stopwatch: &'a dyn Fn() -> Duration) -> Self {
        Self {
            plugins,
            stopwatch,
            current: None,
            since: Duration::ZERO,
        }
    }

    pub fn switch_to(&mut self, plugin: Option<usize>) {
        if plugin != self.current {
            let now = (self.stopwatch)();
            if let Some(current) = self.current {
                self.plugins[current].time_this_tick += now.saturating_sub(self.since);
            }
            (self.current, self.since) = (plugin, now);
        }
    }
}

impl StepListener for Timer<'_> {
    fn before(&mut self, _world: &World, step: &Step) {
        self.switch_to(Some(step.plugin));
    }
}

/// Records the resources that each startup system creates, and keeps it from running again.
pub(super) struct StartupTracker<'a, 'timer> {
    timer: &'a mut Timer<'timer>,
    owners: &'a mut ResourceOwners,
    /// The serial number of the last plugin added.
    serial: u64,
    existing: Option<BTreeSet<ComponentId>>,
}

impl<'a, 'timer> StartupTracker<'a, 'timer> {
    pub fn new(timer: &'a mut Timer<'timer>, owners: &'a mut ResourceOwners, serial: u64) -> Self {
        Self {
            timer,
            owners,
            serial,
            existing: None,
        }
    }
}

impl StepListener for StartupTracker<'_, '_> {
    fn before(&mut self, world: &World, step: &Step) {
        self.timer.before(world, step);
        let has_run = step.part.state.lock().wait_for_ticks == u64::MAX;
        self.existing = (!has_run).then(|| present_resources(world));
    }

    fn after(&mut self, world: &World, step: &Step) {
        let Some(existing) = self.existing.take() else {
            return;
        };
        let mut state = step.part.state.lock();
        state.wait_for_ticks = u64::MAX;
        for &resource in present_resources(world).difference(&existing) {
            self.owners.record(resource, self.serial, false, None);
            state.created.push(resource);
        }
    }
}
