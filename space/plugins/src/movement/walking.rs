//! One tick's step of everything that moves. Entities that stand are not even looked at.

use bevy_time::Time;
use evershard_protocol::{terrain, terrain::PathError, wire::motion::yaw_of};

use crate::prelude::*;

pub(super) fn walk(
    info: Res<WorldInfo>,
    time: Res<Time>,
    mut walkers: Query<
        (
            Entity,
            &mut Path,
            &mut Position,
            &mut Facing,
            &Speed,
            Option<&mut Footprint>,
        ),
        Without<Flying>,
    >,
    mut ended: MessageWriter<WalkEnded>,
    mut commands: Commands,
) {
    let ground = info.terrain();
    for (entity, mut path, mut position, mut facing, speed, footprint) in &mut walkers {
        let (is_new, from) = (path.is_changed(), ground.footing(position.point()));
        // Only a new path counts as a change, not progress along it.
        let path = path.bypass_change_detection();
        let mut end = |result| {
            commands.entity(entity).remove::<Path>();
            ended.write(WalkEnded { entity, result });
        };
        if path.checked_from != Some(from) {
            match ground.check_path(from, path.remaining()) {
                Ok(waypoints) => *path = Path::checked(from, waypoints, path.is_route),
                // A route over rough ground may have more waypoints than a path that is given.
                Err(PathError::TooManyWaypoints | PathError::TooLong)
                    if path.is_route && ground.mesh().is_some() =>
                {
                    let goal = Goal(path.remaining()[path.remaining().len() - 1]);
                    commands.entity(entity).insert(goal);
                    continue;
                }
                Err(error) => {
                    end(Err(error));
                    continue;
                }
            }
        }
        let ahead = path.remaining();
        let step = terrain::advance(from, ahead, distance(speed, &time));
        if (is_new || step.reached > 0) && !ahead.is_empty() {
            let leg = step.reached.min(ahead.len() - 1);
            let start = leg.checked_sub(1).map_or(from, |before| ahead[before]);
            let direction = Point::new(ahead[leg].x - start.x, ahead[leg].z - start.z);
            turn(&mut facing, direction);
        }
        if let Some(mut footprint) = footprint {
            footprint.move_to(info.map(), from);
            for &point in ahead[..step.reached].iter().chain([&step.position]) {
                footprint.walk_to(info.map(), point);
            }
        }
        let next = ground.with_footing(position.point(), step.position);
        position.set_if_neq(next.into());
        path.next += step.reached;
        path.checked_from = Some(step.position);
        if path.remaining().is_empty() {
            end(Ok(()));
        }
    }
}

pub(super) fn steer(
    info: Res<WorldInfo>,
    time: Res<Time>,
    mut steered: Query<
        (
            Ref<Steering>,
            &mut Position,
            &mut Facing,
            &Speed,
            Option<&mut Footprint>,
        ),
        (Without<Path>, Without<Flying>),
    >,
) {
    for (steering, mut position, mut facing, speed, mut footprint) in &mut steered {
        if steering.is_changed() && steering.0.is_finite() {
            turn(&mut facing, steering.0);
        }
        let (map, from) = (info.map(), position.point());
        if let Some(footprint) = &mut footprint {
            footprint.move_to(map, from);
        }
        let follow = |point| footprint.iter_mut().for_each(|it| it.walk_to(map, point));
        let distance = distance(speed, &time);
        let next = (info.terrain()).steer_through(from, steering.0, distance, follow);
        position.set_if_neq(next.into());
    }
}

pub(super) fn distance(speed: &Speed, time: &Time) -> f32 {
    if speed.0.is_finite() {
        speed.0.max(0.0) * time.delta_secs()
    } else {
        0.0
    }
}

pub(super) fn turn(facing: &mut Mut<Facing>, direction: Point) {
    if let Some(yaw) = yaw_of(direction) {
        facing.set_if_neq(Facing { yaw });
    }
}
