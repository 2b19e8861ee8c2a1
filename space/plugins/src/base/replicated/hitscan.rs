use bevy_ecs::system::SystemParam;
use evershard_kernel::prelude::*;

use super::Rewind;
use crate::base::{Ghost, GhostTable, Hit, Hitbox, Position, Segment, Sight, nearest};

/// Judges shots that arrive at once, against each [`Hitbox`] where the shooter saw it.
#[derive(SystemParam)]
pub struct Hitscan<'w, 's> {
    sight: Sight<'w>,
    ghosts: Option<Res<'w, GhostTable>>,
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
                ray.on_body(feet, body, Some(entity))
                    .filter(|_| is_target(entity))
            });
        nearest(self.sight.ray(from, to).into_iter().chain(bodies))
    }

    /// The same among the bodies that are across a border. `None` if a wall or an obstacle is first.
    ///
    /// End it at the point of [`shot`](Self::shot)'s hit, so that a body on this side covers them.
    pub fn shot_at_ghosts(
        &self,
        from: Point,
        to: Point,
        seen_tick: u64,
        is_target: impl Fn(&Ghost) -> bool,
    ) -> Option<(&Ghost, Hit)> {
        let ray = Segment::new(from, to);
        let hits = self
            .ghosts
            .as_ref()?
            .by_record
            .iter()
            .flatten()
            .filter_map(|ghost| {
                let past = ghost.rewind.as_ref().and_then(|it| it.at(seen_tick));
                let hit = ray.on_body(past.or(ghost.position)?, ghost.hitbox?, None)?;
                is_target(ghost).then_some((ghost, hit))
            });
        let first = hits.min_by(|one, other| one.1.distance.total_cmp(&other.1.distance))?;
        let wall = self.sight.ray(from, to);
        wall.is_none_or(|it| it.distance > first.1.distance)
            .then_some(first)
    }
}
