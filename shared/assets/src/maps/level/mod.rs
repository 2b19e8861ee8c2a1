//! 3D maps. `gltf` and `obj` read a file into a `Scene`, `bake` makes its navigation mesh, and
//! `markers` its spawn, portals, links and objects.

mod bake;
mod cache;
mod gltf;
mod markers;
mod obj;
mod scale;
mod scene;
mod solids;

use anyhow::{Context, Result, bail};
use evershard_protocol::terrain::{Grid, MeshData, NavMesh, Point, Terrain};
use glam::Vec3;
pub use solids::{Solids, SurfaceHit};
use xxhash_rust::xxh3::xxh3_128;

use self::scene::{Bounds, Scene};
use super::drawing::{Drawing, Level, Shift};
use crate::{Agent, Assets, MapRow, map_row::extension};

pub(super) fn read(assets: &Assets, path: &str, bytes: &[u8], row: &MapRow) -> Result<Drawing> {
    let scene = match extension(path).as_str() {
        _ if bytes.starts_with(b"version https://git-lfs") => {
            bail!("it is only a pointer of Git LFS; run `git lfs pull`")
        }
        "obj" => obj::read(bytes)?,
        "glb" | "gltf" => gltf::read(assets, path, bytes)?,
        _ => bail!("this format cannot be read; export the level as .glb"),
    };
    let (triangles, agent) = (&scene.triangles, &row.agent);
    let bounds = Bounds::of(triangles.as_flattened().iter().copied());
    let bounds = bounds.context("it has no floor, since it has no solid mesh")?;
    scale::check(bounds)?;
    scale::check_markers(&scene.markers)?;
    let links = markers::links(&scene.markers)?;
    let solids = Solids::new(triangles, scene.colliders)?;

    let source = format!("{} {agent:?} {links:?}", solids.hash());
    let (mesh, uncached) = cache::get_or_bake(xxh3_128(source.as_bytes()), || {
        let data = bake::bake(triangles, bounds, agent)?;
        if data.polygons.is_empty() {
            bail!(
                "it has no floor to walk on: {}",
                why_no_floor(&scene, bounds, agent)
            );
        }
        Ok(NavMesh::new(MeshData { links, ..data })?)
    })?;

    let terrain = Terrain::Mesh(mesh.clone());
    let spawn = match (row.spawn, row.spawn_y) {
        (Some(spawn), Some(y)) => Some(spawn.with_height(y)),
        (Some(spawn), None) => Some(on_a_floor(spawn, &mesh)),
        (None, _) => markers::spawn(&scene.markers, &terrain)?,
    };
    let mut drawing = Drawing {
        grid: Grid::open_plane(),
        level: Some(Level {
            mesh,
            solids,
            spawn,
        }),
        shift: Shift::default(),
        contents: markers::contents(&scene.markers),
    };
    let doubt = [scale::WALLS, scale::SLOPES]
        .into_iter()
        .find_map(|faces| scale::doubt(triangles, bounds, agent, faces));
    let ignored = row
        .walls
        .as_ref()
        .map(|_| "the column `walls` is ignored on a 3D map".into());
    (drawing.contents.warnings).extend([doubt, ignored, uncached].into_iter().flatten());
    Ok(drawing)
}

fn why_no_floor(scene: &Scene, bounds: Bounds, agent: &Agent) -> String {
    let facing = |direction: Vec3| -> f32 {
        let normals = scene
            .triangles
            .iter()
            .map(|&[a, b, c]| (b - a).cross(c - a));
        let facing = normals.filter(|it| it.normalize().dot(direction) > 0.9);
        facing.map(Vec3::length).sum()
    };
    let (Vec3 { x, y, z }, up) = (bounds.size(), facing(Vec3::Y));
    let cause = if facing(Vec3::NEG_Y) > 2.0 * up {
        "Its faces point down; flip their normals."
    } else if facing(Vec3::Z) > 2.0 * up {
        "It may have z up; export it with y up."
    } else {
        "A floor faces up, and has room for the agent."
    };
    let counted = match scene.colliders {
        0 => String::new(),
        count => format!(" Only its colliders count, and it marks {count}."),
    };
    format!(
        "it measures {x:.1} x {y:.1} x {z:.1} m, and the agent is {} m wide and {} m high. {cause}{counted}",
        2.0 * agent.radius,
        agent.height
    )
}

/// For a spawn without a height: the lowest floor there that is joined to most of the level.
fn on_a_floor(spawn: Point, mesh: &NavMesh) -> Point {
    let (terrain, centre, (low, high)) =
        (Terrain::Mesh(mesh.clone()), mesh.centre(), mesh.bounds());
    let heights = (0..=(high.y - low.y).ceil() as u32).map(|metres| low.y + metres as f32);
    let floors = heights.filter_map(|y| terrain.snap(spawn.with_height(y)).ok());
    let rank = |floor: &Point| {
        (
            floor.distance(spawn) > 0.1,
            !terrain.is_reachable(*floor, centre),
        )
    };
    floors.min_by_key(rank).unwrap_or(spawn)
}
