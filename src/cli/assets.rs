//! `check` and `path`.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use evershard_assets::{Assets, maps::Maps};
use evershard_protocol::terrain::{Point, find_route};
use serde_json::json;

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

pub(super) fn check(game: &Game, options: &CheckOptions, json: bool) -> anyhow::Result<()> {
    let game_spec = game.game_spec(Some(&options.dir))?;
    let tables = evershard_plugins::tables::check(&game_spec)?;
    let warnings = [game_spec.warnings(), tables.warnings].concat();
    for warning in &warnings {
        eprintln!("warning: {warning}");
    }
    let (mut maps, mut rows) = (Vec::new(), Vec::new());
    for map in game_spec.maps.iter() {
        let (name, kind) = (map.row.name.clone(), map.row.kind.to_string());
        let (width, height) = map.grid.size().unwrap_or_default();
        let (blocked, portals) = (map.grid.blocked_count(), map.portals.len());
        maps.push(json!({
            "name": name, "kind": kind, "width": width, "height": height,
            "blocked": blocked, "portals": portals,
        }));
        let size = match width {
            0 => "open plane".into(),
            _ => format!("{width} x {height}"),
        };
        rows.push(vec![
            name,
            kind,
            size,
            blocked.to_string(),
            portals.to_string(),
        ]);
    }
    let mut tables = tables.rows.into_iter();
    if json {
        let tables =
            Vec::from_iter(tables.map(|(name, rows)| json!({ "name": name, "rows": rows })));
        return output::line(json!({ "maps": maps, "tables": tables, "warnings": warnings }));
    }
    output::table(&["map", "kind", "size", "blocked", "portals"], rows)?;
    tables.try_for_each(|(name, rows)| match rows {
        Some(rows) => output::line(format!("table {name}: {rows} rows")),
        None => output::line(format!(
            "table {name}: empty, as there is no tables/{name}.csv"
        )),
    })
}

/// A struct and not `json!`, which would widen each `f32` and print digits that it never had.
#[derive(serde::Serialize)]
struct FoundRoute {
    length: f32,
    points: Vec<[f32; 2]>,
}

pub(super) fn path(options: &PathOptions, json: bool) -> anyhow::Result<()> {
    let (maps, name) = (Maps::load(&Assets::folder(&options.dir))?, &options.map);
    let map =
        (maps.get(name)).with_context(|| format!("worlds.csv lists no map named {name:?}"))?;
    let PathOptions { x1, z1, x2, z2, .. } = *options;
    let route = find_route(&map.grid, Point::new(x1, z1), Point::new(x2, z2))
        .with_context(|| format!("from ({x1}, {z1}) to ({x2}, {z2}) on {name}"))?;
    let points: Vec<_> = route.points.iter().map(|it| [it.x, it.z]).collect();
    let lines: String = points.iter().map(|[x, z]| format!("{x} {z}\n")).collect();
    let (length, text) = (route.length, format!("{lines}{:.3} tiles", route.length));
    output::either(json, FoundRoute { length, points }, text)
}
