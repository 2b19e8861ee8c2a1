//! Runs the systems of one schedule.

use std::{
    panic::resume_unwind,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use bevy_ecs::{change_detection::Tick, prelude::*, schedule::InternedScheduleLabel};
use parking_lot::Mutex;

use super::{
    fault::{Fault, catch},
    part::{OwnedBy, Part},
    phase::is_startup,
};

/// What the host shares with the custom schedules that run inside its world.
#[derive(Default)]
pub(super) struct Progress {
    finished_ticks: AtomicU64,
    /// Observers spawned since the last system ended, which then owns them.
    pub new_observers: Mutex<Vec<Entity>>,
}

impl Progress {
    pub fn finished_ticks(&self) -> u64 {
        self.finished_ticks.load(Ordering::Relaxed)
    }

    pub fn finish_tick(&self) {
        self.finished_ticks.fetch_add(1, Ordering::Relaxed);
    }
}

/// One schedule of all running plugins, in order.
pub(super) struct MergedSchedule {
    pub label: InternedScheduleLabel,
    pub is_startup: bool,
    pub steps: Box<[Step]>,
    /// The run conditions of sets.
    gates: Box<[Step]>,
}

pub(super) struct Step {
    pub part: Arc<Part>,
    /// The plugin's position in the running order.
    pub plugin: usize,
    pub plugin_name: Box<str>,
    /// Positions in the schedule's gates.
    pub gates: Vec<usize>,
}

/// Hears of each step of a schedule.
pub(super) trait StepListener {
    fn before(&mut self, _world: &World, _step: &Step) {}
    fn after(&mut self, _world: &World, _step: &Step) {}
}

impl StepListener for () {}

impl MergedSchedule {
    pub fn new(label: InternedScheduleLabel, steps: Vec<Step>, gates: Vec<Step>) -> Self {
        let (steps, gates) = (steps.into(), gates.into());
        Self {
            label,
            is_startup: is_startup(label),
            steps,
            gates,
        }
    }

    pub fn run(
        &self,
        world: &mut World,
        progress: &Progress,
        listener: &mut impl StepListener,
    ) -> Result<(), Fault> {
        let mut verdicts = vec![None; self.gates.len()];
        for step in &self.steps {
            listener.before(world, step);
            let mut allowed = true;
            for &gate in &step.gates {
                allowed &= match verdicts[gate] {
                    Some(verdict) => verdict,
                    None => *verdicts[gate].insert(self.gates[gate].run(world, progress, true)?),
                };
            }
            step.run(world, progress, allowed)?;
            listener.after(world, step);
        }
        Ok(())
    }

    /// Wraps a custom schedule so that `world.run_schedule` finds it.
    pub fn into_schedule(self, progress: Arc<Progress>) -> Schedule {
        let mut schedule = Schedule::new(self.label);
        schedule.add_systems(move |world: &mut World| {
            if let Err(fault) = self.run(world, &progress, &mut ()) {
                resume_unwind(Box::new(fault));
            }
        });
        schedule
    }
}

impl Step {
    fn run(&self, world: &mut World, progress: &Progress, allowed: bool) -> Result<bool, Fault> {
        let ticks = progress.finished_ticks();
        let mut state = self.part.state.lock();
        if ticks < state.wait_for_ticks {
            return Ok(false);
        }
        let since = Tick::new(world.change_tick().get().wrapping_sub(1));
        let (plugin, system) = (&*self.plugin_name, &*self.part.name);
        let held = catch(|| state.run(world, &self.part.usage, allowed))
            .map_err(|payload| Fault::new(world, since, plugin, system, payload))?;
        state.failures.drain(ticks, Some(plugin), Some(system));
        let observers = std::mem::take(&mut *progress.new_observers.lock());
        for observer in observers {
            if let Ok(mut observer) = world.get_entity_mut(observer) {
                observer.insert(OwnedBy(Arc::downgrade(&self.part)));
            }
        }
        Ok(held)
    }
}
