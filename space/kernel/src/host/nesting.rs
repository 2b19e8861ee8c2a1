//! Tells a plugin's own additions from those that may be a nested plugin's.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use bevy_app::{App, Plugin};
use bevy_ecs::{
    change_detection::Tick,
    component::ComponentId,
    prelude::*,
    schedule::{InternedScheduleLabel, SystemSetKey},
};

use super::{
    PluginSpec,
    snapshot::{present_resources, spawned_since},
};

/// True while the plugin's own `build` runs.
pub(super) type InBuild = Arc<AtomicBool>;

/// What a build had added when it first called `add_plugins`; empty if it never did.
#[derive(Clone)]
pub(super) struct Nesting {
    mark: Arc<OnceLock<Mark>>,
    pub in_build: InBuild,
    /// The change tick just before the build.
    since: Tick,
    plugin_type: &'static str,
}

struct Mark {
    resources: BTreeSet<ComponentId>,
    entities: Vec<Entity>,
    schedules: Vec<ScheduleMark>,
}

struct ScheduleMark {
    label: InternedScheduleLabel,
    systems: usize,
    set_conditions: Vec<(SystemSetKey, usize)>,
}

impl Nesting {
    pub fn new(spec: &PluginSpec, since: Tick) -> Self {
        Self {
            mark: Arc::default(),
            in_build: Arc::default(),
            since,
            plugin_type: spec.plugin_type,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.mark.get().is_some()
    }

    pub fn has_resource(&self, resource: ComponentId) -> bool {
        let mark = self.mark.get();
        mark.is_some_and(|mark| !mark.resources.contains(&resource))
    }

    pub fn has_entity(&self, entity: Entity) -> bool {
        let mark = self.mark.get();
        mark.is_some_and(|mark| !mark.entities.contains(&entity))
    }

    /// Whether the `index`th system of a schedule may be nested.
    pub fn has_system(&self, label: InternedScheduleLabel, index: usize) -> bool {
        self.has_begun() && self.schedule(label).is_none_or(|own| index >= own.systems)
    }

    /// Whether the `index`th run condition of a set may be nested.
    pub fn has_condition(
        &self,
        label: InternedScheduleLabel,
        set: SystemSetKey,
        index: usize,
    ) -> bool {
        let mut own = self
            .schedule(label)
            .into_iter()
            .flat_map(|own| &own.set_conditions);
        self.has_begun() && !own.any(|&(key, count)| key == set && index < count)
    }

    /// Whether a system is a closure written in the plugin itself. Two values of one plugin type
    /// have closures of one type, which capture different things.
    pub fn is_own_closure(&self, system: &str) -> bool {
        system.starts_with(&format!("<{} as ", self.plugin_type))
            || system.starts_with(&format!("{}::{{{{closure}}}}", self.plugin_type))
    }

    fn schedule(&self, label: InternedScheduleLabel) -> Option<&ScheduleMark> {
        let schedules = &self.mark.get()?.schedules;
        schedules.iter().find(|schedule| schedule.label == label)
    }
}

/// `add_plugins` begins by asking every earlier plugin whether it is ready.
impl Plugin for Nesting {
    fn build(&self, _app: &mut App) {}

    fn ready(&self, app: &App) -> bool {
        let world = app.world();
        if self.in_build.load(Ordering::Relaxed) {
            self.mark.get_or_init(|| Mark {
                resources: present_resources(world),
                entities: spawned_since(world, self.since),
                schedules: mark_schedules(world.resource()),
            });
        }
        true
    }
}

/// Lets an `App` own a plugin that many worlds share.
pub(super) struct Borrowed(pub Arc<dyn Plugin>, pub InBuild);

impl Plugin for Borrowed {
    fn build(&self, app: &mut App) {
        self.1.store(true, Ordering::Relaxed);
        self.0.build(app);
        self.1.store(false, Ordering::Relaxed);
    }

    fn ready(&self, app: &App) -> bool {
        self.0.ready(app)
    }

    fn finish(&self, app: &mut App) {
        self.0.finish(app);
    }

    fn cleanup(&self, app: &mut App) {
        self.0.cleanup(app);
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn is_unique(&self) -> bool {
        false
    }
}

fn mark_schedules(schedules: &Schedules) -> Vec<ScheduleMark> {
    let mark = |schedule: &Schedule| {
        let sets = schedule.graph().system_sets.iter();
        ScheduleMark {
            label: schedule.label(),
            systems: schedule.graph().systems.len(),
            set_conditions: sets.map(|(key, _, all)| (key, all.len())).collect(),
        }
    };
    schedules
        .iter()
        .map(|(_, schedule)| mark(schedule))
        .collect()
}
