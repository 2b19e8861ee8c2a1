//! `check` and `path`.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use evershard_assets::{Assets, maps::Maps};
use evershard_protocol::terrain::{Point, find_route};
use serde::Serialize;

use super::output;
use crate::Game;

#[derive(Args)]
pub(super) struct CheckOptions {
    /// The folder that holds worlds.csv
    dir: PathBuf,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub(super) struct PathOptions {
    /// The folder that holds worlds.csv
    dir: PathBuf,
    /// A map's name
    map: String,
    /// Where to start, in tiles; a tile's centre ends in .5
    x1: f32,
    z1: f32,
    /// Where to go
    x2: f32,
    z2: f32,
}

#[derive(Serialize)]
struct Checked<'a> {
    maps: Vec<CheckedMap<'a>>,
    warnings: &'a [String],
}

#[derive(Serialize)]
struct CheckedMap<'a> {
    name: &'a str,
    kind: String,
    /// 0 for an open plane.
    width: u32,
    height: u32,
    blocked: usize,
    portals: usize,
}

#[derive(Serialize)]
struct FoundRoute {
    length: f32,
    points: Vec<[f32; 2]>,
}

pub(super) fn check(game: &Game, options: &CheckOptions, json: bool) -> anyhow::Result<()> {
    let game_spec = game.game_spec(Some(&options.dir))?;
    let (maps, warnings) = (&game_spec.maps, game_spec.warnings());
    warnings
        .iter()
        .for_each(|warning| eprintln!("warning: {warning}"));
    let checked = maps.iter().map(|map| {
        let (width, height) = map.grid.size().unwrap_or_default();
        let (blocked, portals) = (map.grid.blocked_count(), map.portals.len());
        CheckedMap {
            name: &map.row.name,
            kind: map.row.kind.to_string(),
            width,
            height,
            blocked,
            portals,
        }
    });
    if json {
        return output::line(serde_json::to_string(&Checked {
            maps: checked.collect(),
            warnings: &warnings,
        })?);
    }
    let rows = checked.map(
        |CheckedMap {
             name,
             kind,
             width,
             height,
             blocked,
             portals,
         }| {
            let size = if width == 0 {
                "open plane".into()
            } else {
                format!("{width} x {height}")
            };
            vec![
                name.into(),
                kind,
                size,
                blocked.to_string(),
                portals.to_string(),
            ]
        },
    );
    output::table(&["map", "kind", "size", "blocked", "portals"], rows)
}

pub(super) fn path(options: &PathOptions, json: bool) -> anyhow::Result<()> {
    let PathOptions {
        dir,
        map,
        x1,
        z1,
        x2,
        z2,
    } = options;
    let maps = Maps::load(&Assets::folder(dir))?;
    let grid = &maps
        .get(map)
        .with_context(|| format!("worlds.csv lists no map named {map:?}"))?
        .grid;
    let route = find_route(grid, Point::new(*x1, *z1), Point::new(*x2, *z2))
        .with_context(|| format!("from ({x1}, {z1}) to ({x2}, {z2}) on {map}"))?;
    let points: Vec<[f32; 2]> = route
        .points
        .iter()
        .map(|point| [point.x, point.z])
        .collect();
    if json {
        return output::line(serde_json::to_string(&FoundRoute {
            length: route.length,
            points,
        })?);
    }
    points
        .iter()
        .try_for_each(|[x, z]| output::line(format_args!("{x} {z}")))?;
    output::line(format_args!("{:.3} tiles", route.length))
}
