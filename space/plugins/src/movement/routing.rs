//! Turns goals into paths, first come first served, within a budget for each tick.

use std::collections::{BTreeSet, VecDeque};

use evershard_protocol::terrain::{Point, RouteFinder};

use crate::prelude::*;

/// Tiles looked at in one tick, or as much work on a mesh, for all searches together: a few milliseconds.
const BUDGET: u32 = 40_000;

#[derive(Default)]
pub(super) struct Routing {
    finder: RouteFinder,
    /// The search that is under way: for whom, from where and to where.
    searching: Option<(Entity, Point, Point)>,
    /// An obstacle has appeared since that search began.
    is_outdated: bool,
    queue: VecDeque<Entity>,
    queued: BTreeSet<Entity>,
}

pub(super) fn find_routes(
    mut routing: Local<Routing>,
    info: Res<WorldInfo>,
    new: Query<Entity, Changed<Goal>>,
    new_obstacles: Query<(), Changed<Blocks>>,
    seekers: Query<(&Position, &Goal)>,
    mut ended: MessageWriter<WalkEnded>,
    mut commands: Commands,
) {
    let Routing {
        finder,
        searching,
        is_outdated,
        queue,
        queued,
    } = &mut *routing;
    let terrain = info.terrain();
    *is_outdated |= searching.is_some() && !new_obstacles.is_empty();
    for entity in &new {
        // It stands while it waits, so that the route starts where it is.
        commands.entity(entity).remove::<(Path, Steering)>();
        if queued.insert(entity) {
            queue.push_back(entity);
        }
    }
    let wanted = |entity: Entity| {
        let (position, goal) = seekers.get(entity).ok()?;
        Some((entity, terrain.footing(position.point()), goal.0))
    };
    if let Some(search @ (entity, ..)) = *searching
        && wanted(entity) != Some(search)
    {
        *searching = None;
        if queued.insert(entity) {
            queue.push_back(entity);
        }
    }
    let mut budget = BUDGET;
    while budget > 0 {
        let Some((entity, from, _)) = *searching else {
            let Some(entity) = queue.pop_front() else {
                return;
            };
            queued.remove(&entity);
            *is_outdated = false;
            *searching = wanted(entity).inspect(|&(_, from, to)| finder.start(terrain, from, to));
            continue;
        };
        let Some(result) = finder.run(terrain, &mut budget) else {
            return;
        };
        *searching = None;
        let is_safe = |leg: &[Point]| terrain.is_safe(leg[0], leg[1]);
        if *is_outdated && (result.as_ref()).is_ok_and(|it| !it.points.windows(2).all(is_safe)) {
            queue.extend(queued.insert(entity).then_some(entity));
            continue;
        }
        let mut seeker = commands.entity(entity);
        seeker.remove::<Goal>();
        match result.map(|route| route.points.into_iter().skip(1).collect()) {
            Ok(waypoints) => drop(seeker.insert(Path::checked(from, waypoints, true))),
            Err(error) => drop(ended.write(WalkEnded {
                entity,
                result: Err(error),
            })),
        }
    }
}
