//! Turns a level's triangles into the polygons that an agent can walk.
//!
//! `plan` cuts the level into squares. Open ground becomes a rectangle at once, and `tile` has
//! Recast bake the rest. `seams` joins them. The result does not depend on the number of threads.

mod cells;
mod open_ground;
mod patch;
mod plan;
mod seams;
mod tile;

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use anyhow::Result;
use evershard_protocol::terrain::{MeshData, MeshPolygon};

use self::{cells::Cells, plan::Plan};
use super::scene::{Bounds, Triangle, point};
use crate::Agent;

/// The mesh, without links. It has no polygons if nothing can be walked.
pub(super) fn bake(triangles: &[Triangle], bounds: Bounds, agent: &Agent) -> Result<MeshData> {
    let cells = Cells::new(agent);
    let Plan {
        mut patches, tiles, ..
    } = Plan::new(triangles, bounds, agent, cells)?;
    let next = AtomicUsize::new(0);
    let work = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let turns = turns.take_while(|&index| index < tiles.len());
        Vec::from_iter(turns.map(|index| (index, tile::bake(&tiles[index], triangles, &cells))))
    };
    let mut baked = thread::scope(|scope| {
        let helpers = thread::available_parallelism().map_or(0, |it| it.get() - 1);
        let helpers = Vec::from_iter((0..helpers.min(tiles.len())).map(|_| scope.spawn(work)));
        let mut baked = work();
        for helper in helpers {
            baked.extend(helper.join().expect("a tile's panic is caught"));
        }
        baked
    });
    baked.sort_by_key(|(index, _)| *index);
    for (_, patch) in baked {
        patches.push(patch?);
    }

    let (vertices, polygons) = seams::join(patches, &cells);
    let polygons = polygons.into_iter().map(|it| MeshPolygon {
        corners: it.corners,
        surface: it.surface.iter().map(|it| it.map(point)).collect(),
    });
    Ok(MeshData {
        vertices: Vec::from_iter(vertices.into_iter().map(|it| point(cells.to_metres(it)))),
        polygons: polygons.collect(),
        links: Vec::new(),
        agent_radius: agent.radius,
        agent_height: agent.height,
    })
}
