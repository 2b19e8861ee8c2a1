use bevy_ecs::system::SystemParam;
use evershard_kernel::prelude::*;

use super::Rewind;
use crate::base::{Hit, Hitbox, Position, Segment, Sight, nearest};

/// Judges shots that arrive at once, against each [`Hitbox`] where the shooter saw it.
#[derive(SystemParam)]
pub struct Hitscan<'w, 's> {
    sight: Sight<'w>,
    bodies: Query<
        'w,
        's,
        (
            Entity,
            &'static Position,
            &'static Hitbox,
            Option<&'static Rewind>,
        ),
    >,
}

impl Hitscan<'_, '_> {
    #[cfg(feature = "scripting")]
    pub(crate) fn body_count(&self) -> usize {
        self.bodies.count()
    }

    /// The first body, obstacle or wall between two points, among the bodies that `is_target` takes.
    ///
    /// A body with a [`Rewind`] is where it was at `seen_tick`, which is a call's `seen_tick()`.
    /// Obstacles are where they are now.
    pub fn shot(
        &self,
        from: Point,
        to: Point,
        seen_tick: u64,
        is_target: impl Fn(Entity) -> bool,
    ) -> Option<Hit> {
        let ray = Segment::new(from, to);
        let bodies = self
            .bodies
            .iter()
            .filter_map(|(entity, &now, &body, past)| {
                let feet = past.and_then(|past| past.at(seen_tick)).unwrap_or(now);
                ray.on_body(feet, body, entity)
                    .filter(|_| is_target(entity))
            });
        nearest(self.sight.ray(from, to).into_iter().chain(bodies))
    }
}
