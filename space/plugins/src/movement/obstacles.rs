//! What becomes of walkers and their paths when an obstacle appears.

use evershard_protocol::terrain::{Obstacle, Terrain};

use crate::prelude::*;

/// Only what can walk is moved out of an obstacle.
type Walker = (With<Speed>, Without<Blocks>, Without<Flying>);

pub(super) fn make_way(
    info: Res<WorldInfo>,
    changed: Query<&Blocks, Changed<Blocks>>,
    mut walkers: Query<(Entity, &mut Position, Option<&mut Path>), Walker>,
    mut commands: Commands,
) {
    let terrain = info.terrain();
    if !terrain.has_obstacles() {
        return;
    }
    let new = Vec::from_iter(changed.iter().map(Blocks::obstacle));
    for (entity, mut position, path) in &mut walkers {
        if new.is_empty() && !position.is_added() {
            continue;
        }
        let is_inside = terrain.is_in_obstacle(position.point());
        let way_out = || {
            (terrain.nearest_free(position.point()))
                .or_else(|| terrain.nearest_free(info.map().spawn))
        };
        if let Some(free) = is_inside.then(way_out).flatten() {
            *position = terrain.with_footing(position.point(), free).into();
        }
        let Some(mut path) = path else {
            continue;
        };
        if is_inside || is_cut(terrain, &new, position.point(), path.remaining()) {
            match path.remaining().last().filter(|_| path.is_route) {
                Some(&end) => _ = commands.entity(entity).insert_if_new(Goal(end)),
                // It is checked again before its next step.
                None => path.checked_from = None,
            }
        }
    }
}

/// Looks only at the legs that come near a new obstacle.
fn is_cut(terrain: &Terrain, new: &[Obstacle], from: Point, waypoints: &[Point]) -> bool {
    let mut legs = [from]
        .into_iter()
        .chain(waypoints.iter().copied())
        .zip(waypoints);
    legs.any(|(from, &to)| {
        new.iter().any(|&it| terrain.is_near(it, from, to)) && !terrain.is_safe(from, to)
    })
}
