//! Runs a system again for the messages behind the one that it failed on.

use std::time::Duration;

use bevy_ecs::{prelude::*, schedule::SystemWithAccess, system::RunSystemError};
use bevy_time::{Fixed, Real, Time, Virtual};

use super::{
    Usage,
    deliveries::{Ending, Watch},
    reader,
};

/// A system may write the very messages that it fails on.
const MAX_RERUNS: usize = 65_536;

/// Runs a system and applies its commands, until it has been through its messages.
/// Returns its first error.
pub(crate) fn run(
    world: &mut World,
    usage: &Usage,
    system: &mut SystemWithAccess,
) -> Result<(), RunSystemError> {
    let mut watch = Watch::new(world, usage);
    let mut attempt = |world: &mut World| {
        watch.begin_run(world);
        reader::take_progress();
        let outcome = system.run_without_applying_deferred((), world);
        let progress = reader::take_progress();
        system.apply_deferred(world);
        let ending = match &outcome {
            Ok(()) => Ending::Finished,
            Err(RunSystemError::Skipped(_)) => Ending::Skipped,
            Err(RunSystemError::Failed(_)) => Ending::Failed(&progress),
        };
        watch.end_run(world, ending);
        let goes_on = outcome.is_err() && progress.iter().any(|it| it.in_hand().is_some());
        (outcome, goes_on)
    };
    let (outcome, goes_on) = attempt(world);
    if goes_on {
        // So that what the system does for each second is not done twice.
        let clocks = (
            stop_clock::<()>(world),
            stop_clock::<Virtual>(world),
            stop_clock::<Real>(world),
            stop_clock::<Fixed>(world),
        );
        for _ in 0..MAX_RERUNS {
            if !attempt(world).1 {
                break;
            }
        }
        restore_clock(world, clocks.0);
        restore_clock(world, clocks.1);
        restore_clock(world, clocks.2);
        restore_clock(world, clocks.3);
    }
    watch.finish(world);
    outcome
}

/// For a system whose run conditions do not hold.
pub(crate) fn skip(world: &mut World, usage: &Usage) {
    let mut watch = Watch::new(world, usage);
    watch.end_run(world, Ending::Skipped);
    watch.finish(world);
}

/// Makes the clock's delta zero, and returns the clock as it was.
fn stop_clock<T: Default + Copy + Send + Sync + 'static>(world: &mut World) -> Option<Time<T>> {
    let mut time = world.get_resource_mut::<Time<T>>()?;
    let before = *time;
    time.bypass_change_detection().advance_by(Duration::ZERO);
    Some(before)
}

fn restore_clock<T: Default + Send + Sync + 'static>(world: &mut World, before: Option<Time<T>>) {
    if let (Some(mut time), Some(before)) = (world.get_resource_mut::<Time<T>>(), before) {
        *time.bypass_change_detection() = before;
    }
}
