//! Turns goals into paths, first come first served, within a budget for each tick.

use std::collections::{BTreeSet, VecDeque};

use evershard_protocol::terrain::{Point, RouteFinder};

use crate::prelude::*;

/// Tiles looked at in one tick, for all searches together: a few milliseconds.
const BUDGET: u32 = 40_000;

#[derive(Default)]
pub(super) struct Routing {
    finder: RouteFinder,
    /// The search that is under way: for whom, from where and to where.
    searching: Option<(Entity, Point, Point)>,
    queue: VecDeque<Entity>,
    queued: BTreeSet<Entity>,
}

pub(super) fn find_routes(
    mut routing: Local<Routing>,
    info: Res<WorldInfo>,
    new: Query<Entity, Changed<Goal>>,
    seekers: Query<(&Position, &Goal)>,
    mut ended: MessageWriter<WalkEnded>,
    mut commands: Commands,
) {
    let Routing {
        finder,
        searching,
        queue,
        queued,
    } = &mut *routing;
    let grid = &info.map().grid;
    for entity in &new {
        // It stands while it waits, so that the route starts where it is.
        commands.entity(entity).remove::<(Path, Steering)>();
        if queued.insert(entity) {
            queue.push_back(entity);
        }
    }
    let wanted = |entity: Entity| {
        let (position, goal) = seekers.get(entity).ok()?;
        Some((entity, position.point(), goal.0))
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
            *searching = wanted(entity).inspect(|&(_, from, to)| finder.start(grid, from, to));
            continue;
        };
        let Some(result) = finder.run(grid, &mut budget) else {
            return;
        };
        *searching = None;
        let mut seeker = commands.entity(entity);
        seeker.remove::<Goal>();
        match result.map(|route| route.points.into_iter().skip(1).collect()) {
            Ok(waypoints) => drop(seeker.insert(Path::checked(from, waypoints))),
            Err(error) => drop(ended.write(WalkEnded {
                entity,
                result: Err(error),
            })),
        }
    }
}
