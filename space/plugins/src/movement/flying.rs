//! One tick's step of everything that flies.

use bevy_time::Time;
use evershard_protocol::terrain::{PLANE_LIMIT, PathError, advance};
use glam::Vec3;

use super::walking::{distance, turn};
use crate::prelude::*;

/// What meets the level is a point this far above the feet, and it stops this short of a surface.
const BODY: Vec3 = Vec3::new(0.0, 0.3, 0.0);
const CLEARANCE: f32 = 0.25;
/// A wall, then a corner.
const MAX_SLIDES: usize = 3;

/// The air has no routes, so a goal is a path of one leg.
pub(super) fn aim(flyers: Query<(Entity, &Goal), With<Flying>>, mut commands: Commands) {
    for (entity, goal) in &flyers {
        (commands.entity(entity).remove::<Moving>()).insert(Path::new([goal.0]));
    }
}

type Flyer = (
    Entity,
    AnyOf<(&'static mut Path, &'static Steering)>,
    (&'static mut Position, &'static mut Facing, &'static Speed),
);

pub(super) fn fly(
    (info, time, sight): (Res<WorldInfo>, Res<Time>, Sight),
    mut flyers: Query<Flyer, With<Flying>>,
    mut ended: MessageWriter<WalkEnded>,
    mut commands: Commands,
) {
    for (entity, (path, steering), (mut position, mut facing, speed)) in &mut flyers {
        let air = Air {
            info: &info,
            sight: &sight,
            flyer: entity,
        };
        let (from, reach) = (vector(position.point()), distance(speed, &time));
        let (to, heading) = if let Some(mut path) = path {
            // Only a new path counts as a change, not progress along it.
            let path = path.bypass_change_detection();
            let (to, result) = air.follow(path, from, reach);
            if result.is_err() || path.remaining().is_empty() {
                commands.entity(entity).remove::<Path>();
                ended.write(WalkEnded { entity, result });
            }
            (
                to,
                path.remaining()
                    .first()
                    .map_or(to - from, |&next| vector(next) - to),
            )
        } else {
            let heading = steering.map_or(Vec3::ZERO, |it| vector(it.0).normalize_or_zero());
            (air.slide(from, heading * reach), heading)
        };
        if heading.is_finite() {
            turn(&mut facing, point(heading));
        }
        position.set_if_neq(point(air.above_floor(to)).into());
    }
}

/// One that stops flying is put on the floor beneath it, or on the nearest.
pub(super) fn come_down(
    (info, sight): (Res<WorldInfo>, Sight),
    mut stopped: RemovedComponents<Flying>,
    mut walkers: Query<&mut Position, Without<Flying>>,
) {
    for entity in stopped.read() {
        if let Ok(mut position) = walkers.get_mut(entity) {
            let body = point(vector(position.point()) + BODY);
            let beneath = sight.ray(body, body.with_height(-PLANE_LIMIT));
            let floor = info
                .terrain()
                .nearest_free(beneath.map_or(body, |it| it.point));
            *position = floor.unwrap_or(info.map().spawn).into();
        }
    }
}

struct Air<'a> {
    info: &'a WorldInfo,
    sight: &'a Sight<'a>,
    flyer: Entity,
}

impl Air<'_> {
    fn follow(&self, path: &mut Path, from: Vec3, reach: f32) -> (Vec3, Result<(), PathError>) {
        let ahead = path.remaining();
        if !ahead.iter().all(|it| it.is_finite()) {
            return (from, Err(PathError::NotFinite));
        }
        let (step, mut at) = (advance(point(from), ahead, reach), from);
        for &next in ahead[..step.reached].iter().chain([&step.position]) {
            match self.straight(at, vector(next) - at) {
                (_, None) => at = vector(next),
                (stop, Some(_)) => return (stop, Err(PathError::Blocked)),
            }
        }
        path.next += step.reached;
        (at, Ok(()))
    }

    fn slide(&self, mut at: Vec3, mut left: Vec3) -> Vec3 {
        for _ in 0..MAX_SLIDES {
            let (stop, normal) = self.straight(at, left);
            let Some(normal) = normal else { return stop };
            (at, left) = (stop, (left - (stop - at)).reject_from_normalized(normal));
        }
        at
    }

    /// How far it gets, and the normal of what stops it. On a flat map, that is only the edge.
    fn straight(&self, from: Vec3, offset: Vec3) -> (Vec3, Option<Vec3>) {
        let (to, direction) = (from + offset, offset.normalize_or_zero());
        if !self.info.map().grid.contains(point(to)) || to.y.abs() > PLANE_LIMIT {
            return (from, Some(-direction));
        }
        match self.ray(from + BODY, to + BODY + direction * CLEARANCE) {
            Some(hit) => (
                from + direction * (hit.distance - CLEARANCE).max(0.0),
                Some(vector(hit.normal)),
            ),
            None => (to, None),
        }
    }

    fn above_floor(&self, feet: Vec3) -> Vec3 {
        (self.ray(feet + BODY, feet)).map_or(feet, |floor| feet.with_y(floor.point.y))
    }

    fn ray(&self, from: Vec3, to: Vec3) -> Option<Hit> {
        self.info.map().mesh.as_ref()?;
        self.sight.ray_ignoring(self.flyer, point(from), point(to))
    }
}
