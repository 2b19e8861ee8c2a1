//! The schedules of a tick, and its clock.

use std::{any::TypeId, time::Duration};

use bevy_app::{
    First, FixedFirst, FixedLast, FixedPostUpdate, FixedPreUpdate, FixedUpdate, Last,
    MainScheduleOrder, PostStartup, PostUpdate, PreStartup, PreUpdate, RunFixedMainLoop,
    SpawnScene, Startup, Update,
};
use bevy_ecs::{
    schedule::{InternedScheduleLabel, ScheduleLabel},
    world::World,
};
use bevy_time::{Fixed, Real, Time, Virtual};

use super::error::BuildError;

/// The schedules that Evershard adds to Bevy's. A tick runs each of these once, in order:
///
/// 1. `First`
/// 2. [`Phase::Receive`]
/// 3. `PreStartup`, `Startup` and `PostStartup`, for plugins added since the last tick
/// 4. `PreUpdate`
/// 5. `FixedFirst`, `FixedPreUpdate`, `FixedUpdate`, `FixedPostUpdate` and `FixedLast`
/// 6. `Update`
/// 7. [`Phase::Move`]
/// 8. `SpawnScene`, `PostUpdate` and `Last`
/// 9. [`Phase::Save`]
/// 10. [`Phase::Replicate`]
///
/// `Startup` follows `Receive` so that it sees the saved state that was restored there. A new
/// plugin's `First` systems begin with its second tick, so that only its `Receive` systems run
/// before its `Startup`. A schedule that a plugin puts in `MainScheduleOrder`, such as Bevy's
/// `StateTransition`, runs in that place.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    /// Client calls and loaded sections become messages and components.
    Receive,
    /// Entities move, as gameplay asked in `Update`.
    Move,
    /// Changed state becomes sections.
    Save,
    /// Changed state becomes packets.
    Replicate,
}

pub(super) fn tick_order(world: &World) -> Vec<InternedScheduleLabel> {
    let mut order = vec![
        First.intern(),
        Phase::Receive.intern(),
        PreStartup.intern(),
        Startup.intern(),
        PostStartup.intern(),
        PreUpdate.intern(),
        FixedFirst.intern(),
        FixedPreUpdate.intern(),
        FixedUpdate.intern(),
        FixedPostUpdate.intern(),
        FixedLast.intern(),
        Update.intern(),
        Phase::Move.intern(),
        SpawnScene.intern(),
        PostUpdate.intern(),
        Last.intern(),
        Phase::Save.intern(),
        Phase::Replicate.intern(),
    ];
    let mut next = 0;
    for &label in &world.resource::<MainScheduleOrder>().labels {
        let is_fixed_loop = label == RunFixedMainLoop.intern();
        let label = if is_fixed_loop {
            FixedLast.intern()
        } else {
            label
        };
        let known = order.iter().position(|&other| other == label);
        if known.is_none() {
            order.insert(next, label);
        }
        next = known.unwrap_or(next) + 1;
    }
    order
}

/// After a build. Each build of a plugin adds its schedules again, and one that is only for
/// startup has no place in a tick.
pub(super) fn tidy_main_order(world: &mut World) -> Result<(), BuildError> {
    let order = world
        .get_resource_or_init::<MainScheduleOrder>()
        .into_inner();
    let mut labels = Vec::new();
    for label in order.labels.drain(..) {
        if !labels.contains(&label) {
            labels.push(label);
        }
    }
    let tidy = MainScheduleOrder {
        labels,
        ..MainScheduleOrder::default()
    };
    let mut for_startup = std::mem::replace(order, tidy).startup_labels.into_iter();
    let unknown = for_startup.find(|&label| !is_startup(label) && !order.labels.contains(&label));
    unknown.map_or(Ok(()), |label| Err(BuildError::StartupSchedule(label)))
}

pub(super) fn is_startup(label: InternedScheduleLabel) -> bool {
    [PreStartup.intern(), Startup.intern(), PostStartup.intern()].contains(&label)
}

/// A clock takes a world 12 KB, and few games use these.
pub(super) fn insert_rare_clocks(
    world: &mut World,
    step: Duration,
    is_needed: impl Fn(&World, TypeId) -> bool,
) {
    if is_needed(world, TypeId::of::<Time<Real>>()) {
        world.init_resource::<Time<Real>>();
    }
    if is_needed(world, TypeId::of::<Time<Virtual>>()) {
        world.init_resource::<Time<Virtual>>();
    }
    if is_needed(world, TypeId::of::<Time<Fixed>>()) {
        world.get_resource_or_insert_with(|| Time::<Fixed>::from_duration(step));
    }
}

/// Makes `before + step` the elapsed time, and `step` the delta.
pub(super) fn set_clocks(world: &mut World, before: Duration, step: Duration) {
    set_clock::<()>(world, before, step);
    set_clock::<Virtual>(world, before, step);
    set_clock::<Real>(world, before, step);
    set_clock::<Fixed>(world, before, step);
}

fn set_clock<T>(world: &mut World, before: Duration, step: Duration)
where
    T: Default + Copy + Send + Sync + 'static,
{
    let Some(mut time) = world.get_resource_mut::<Time<T>>() else {
        return;
    };
    if time.elapsed() != before {
        *time = Time::new_with(*time.context());
        time.advance_by(before);
    }
    time.advance_by(step);
}
