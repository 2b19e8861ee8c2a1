//! The pieces of a plugin that outlive a change of plan, and that plugins can share.

use std::{
    any::TypeId,
    borrow::Cow,
    sync::{Arc, Weak},
};

use bevy_ecs::{
    change_detection::CheckChangeTicks,
    component::ComponentId,
    entity_disabling::Disabled,
    prelude::*,
    schedule::{ConditionWithAccess, SystemWithAccess},
    system::RunSystemError,
};
use parking_lot::Mutex;

use super::fault::{self, FailureLog};
use crate::handlers::{self, Usage};

/// A system with its run conditions, one run condition of a set, or the owner of some entities.
/// It lives as long as a plugin holds it.
#[derive(Default)]
pub(super) struct Part {
    pub name: Cow<'static, str>,
    pub usage: Usage,
    pub state: Mutex<PartState>,
}

#[derive(Default)]
pub(super) struct PartState {
    pub system: Option<SystemWithAccess>,
    pub conditions: Vec<ConditionWithAccess>,
    /// How many ticks the host must have finished before this runs.
    pub wait_for_ticks: u64,
    /// The resources that a startup system created.
    pub created: Vec<ComponentId>,
    pub failures: FailureLog,
}

/// Marks an entity that is despawned when its part goes.
#[derive(Component)]
pub(super) struct OwnedBy(pub Weak<Part>);

/// One plugin's hold on a part.
pub(super) struct Share {
    pub part: Arc<Part>,
    pub identity: Identity,
    /// The part may have come from a nested plugin.
    pub nested: bool,
}

/// Equal for the parts that two builds of one nested plugin make.
#[derive(PartialEq)]
pub(super) enum Identity {
    System(TypeId),
    Observer(String),
}

impl Part {
    /// Panics if a system's parameters conflict.
    pub fn initialize(
        world: &mut World,
        name: Cow<'static, str>,
        mut system: Option<SystemWithAccess>,
        mut conditions: Vec<ConditionWithAccess>,
    ) -> Self {
        let mut usage = Usage::default();
        if let Some(system) = &mut system {
            usage.include(&system.initialize(world));
            usage.deferred = system.has_deferred();
        }
        for condition in &mut conditions {
            usage.include(&condition.initialize(world));
        }
        let state = Mutex::new(PartState {
            system,
            conditions,
            ..PartState::default()
        });
        Self { name, usage, state }
    }

    pub fn uses(&self, resource: ComponentId) -> bool {
        self.usage.reads.contains(&resource) || self.state.lock().created.contains(&resource)
    }
}

impl PartState {
    /// Evaluates the conditions and, if `allowed` too, runs the system. Returns whether all held.
    pub fn run(&mut self, world: &mut World, usage: &Usage, mut allowed: bool) -> bool {
        // No short cut: a condition may keep a timer or a cursor.
        for condition in &mut self.conditions {
            allowed &= condition.run((), world).unwrap_or_else(|error| {
                note(error);
                false
            });
        }
        match &mut self.system {
            Some(system) if allowed => handlers::run(world, usage, system).unwrap_or_else(note),
            Some(_) => handlers::skip(world, usage),
            None => {}
        }
        allowed
    }

    pub fn check_change_ticks(&mut self, check: CheckChangeTicks) {
        if let Some(system) = &mut self.system {
            system.check_change_tick(check);
        }
        for condition in &mut self.conditions {
            condition.check_change_tick(check);
        }
    }
}

fn note(error: RunSystemError) {
    if let RunSystemError::Failed(error) = error {
        fault::note_failure(&error, None);
    }
}

impl Share {
    /// Finds, among other plugins' shares, the part that a new plugin's would merely repeat.
    /// `own` is what the new plugin holds so far.
    pub fn find<'a>(
        others: impl Iterator<Item = &'a Share>,
        own: impl Iterator<Item = &'a Share> + Clone,
        identity: &Identity,
        nested: bool,
    ) -> Option<Arc<Part>> {
        let alike: Vec<_> = others.filter(|other| other.identity == *identity).collect();
        let is_free = |other: &Share| !own.clone().any(|own| own.holds(&other.part));
        let only_nested = |other: &Share| {
            let mut holders = alike.iter().filter(|share| share.holds(&other.part));
            holders.all(|share| share.nested)
        };
        alike
            .iter()
            .filter(|other| is_free(other) && (nested || only_nested(other)))
            .min_by_key(|other| !other.nested)
            .map(|other| other.part.clone())
    }

    pub fn holds(&self, part: &Arc<Part>) -> bool {
        Arc::ptr_eq(&self.part, part)
    }
}

pub(super) fn despawn_unowned(world: &mut World) {
    let mut owned = world.query_filtered::<(Entity, &OwnedBy, Has<Observer>), Allow<Disabled>>();
    let unowned = owned
        .iter(world)
        .filter(|(_, owner, _)| owner.0.strong_count() == 0);
    let mut unowned: Vec<_> = unowned
        .map(|(entity, _, observes)| (!observes, entity))
        .collect();
    // Observers go first, so that they do not hear of the rest.
    unowned.sort();
    for (_, entity) in unowned {
        world.try_despawn(entity).ok();
    }
}
