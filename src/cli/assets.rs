//! `check` and `path`.

use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::Args;
use evershard_assets::{
    Assets,
    maps::{Map, Maps},
};
use evershard_protocol::terrain::Point;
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
    /// From where to where: X1 Z1 X2 Z2 in tiles, whose centres end in .5, or on a 3D map
    /// X1 Y1 Z1 X2 Y2 Z2
    #[arg(required = true, value_name = "COORDINATE")]
    coordinates: Vec<f32>,
}

pub(super) fn check(game: &Game, options: &CheckOptions, json: bool) -> anyhow::Result<()> {
    let game_spec = game.game_spec(Some(&options.dir))?;
    let tables = evershard_plugins::tables::check(&game_spec)?;
    let warnings = [game_spec.warnings(), tables.warnings].concat();
    for warning in &warnings {
        eprintln!("warning: {warning}");
    }
    let reports = Vec::from_iter(game_spec.maps.iter().map(|map| report(map)));
    let mut tables = tables.rows.into_iter();
    if json {
        let tables =
            Vec::from_iter(tables.map(|(name, rows)| json!({ "name": name, "rows": rows })));
        let maps = Vec::from_iter(reports.iter().map(|it| &it.json));
        return output::line(json!({ "maps": maps, "tables": tables, "warnings": warnings }));
    }
    let rows = Vec::from_iter(reports.iter().map(|it| it.cells.clone()));
    output::table(&["map", "kind", "size", "blocked", "portals"], rows)?;
    (reports.iter().flat_map(|it| &it.remark)).try_for_each(output::line)?;
    tables.try_for_each(|(name, rows)| match rows {
        Some(rows) => output::line(format!("table {name}: {rows} rows")),
        None => output::line(format!(
            "table {name}: empty, as there is no tables/{name}.csv"
        )),
    })
}

/// What `check` says of one map.
struct Report {
    json: serde_json::Value,
    cells: Vec<String>,
    /// A line under the table.
    remark: Option<String>,
}

fn report(map: &Map) -> Report {
    let (name, kind, portals) = (&map.row.name, map.row.kind.to_string(), map.portals.len());
    let cells = |size, blocked| {
        vec![
            name.clone(),
            kind.clone(),
            size,
            blocked,
            portals.to_string(),
        ]
    };
    let Some((mesh, solids)) = map.mesh.as_ref().zip(map.solids.as_ref()) else {
        let ((width, height), blocked) = (
            map.grid.size().unwrap_or_default(),
            map.grid.blocked_count(),
        );
        let size = match width {
            0 => "open plane".into(),
            _ => format!("{width} x {height}"),
        };
        return Report {
            json: json!({
                "name": name, "kind": kind, "width": width, "height": height,
                "blocked": blocked, "portals": portals,
            }),
            cells: cells(size, blocked.to_string()),
            remark: None,
        };
    };
    let ((low, high), data) = (mesh.bounds(), mesh.data());
    let [width, height] = [high.x - low.x, high.z - low.z].map(|it| it.ceil() as u32);
    let [walkable, reachable] =
        [mesh.area(), map.reachable_area().unwrap_or(0.0)].map(|it| it.round() as u64);
    let (islands, links) = (mesh.islands().len(), data.links.len());
    let (triangles, colliders) = (solids.triangle_count(), solids.collider_count());
    let spawn =
        [map.spawn.x, map.spawn.y, map.spawn.z].map(|it| (f64::from(it) * 100.0).round() / 100.0);
    let [x, y, z] = spawn;
    let source = match colliders {
        0 => "all its meshes".into(),
        _ => format!("{colliders} colliders"),
    };
    Report {
        json: json!({
            "name": name, "kind": kind, "width": width, "height": height, "blocked": 0,
            "portals": portals, "walkable_area": walkable, "reachable_area": reachable,
            "islands": islands, "links": links, "spawn": spawn, "polygons": data.polygons.len(),
            "triangles": triangles, "colliders": colliders,
        }),
        cells: cells(format!("{width} x {height} m"), "-".into()),
        remark: Some(format!(
            "map {name}: {walkable} m² walkable, {reachable} of them from the spawn at ({x}, {y}, {z}); \
             islands: {islands}; links: {links}; baked from {source}, {triangles} triangles"
        )),
    }
}

/// A struct and not `json!`, which would widen each `f32` and print digits that it never had.
#[derive(serde::Serialize)]
struct FoundRoute {
    length: f32,
    points: Vec<Vec<f32>>,
}

pub(super) fn path(options: &PathOptions, json: bool) -> anyhow::Result<()> {
    let (maps, name) = (Maps::load(&Assets::folder(&options.dir))?, &options.map);
    let map =
        (maps.get(name)).with_context(|| format!("worlds.csv lists no map named {name:?}"))?;
    let is_3d = map.mesh.is_some();
    let (from, to) = match (&options.coordinates[..], is_3d) {
        (&[x1, z1, x2, z2], false) => (Point::new(x1, z1), Point::new(x2, z2)),
        (&[x1, y1, z1, x2, y2, z2], true) => (Point::xyz(x1, y1, z1), Point::xyz(x2, y2, z2)),
        (_, false) => bail!("{name} is a flat map, so give four numbers: X1 Z1 X2 Z2"),
        (_, true) => bail!("{name} is a 3D map, so give six numbers: X1 Y1 Z1 X2 Y2 Z2"),
    };
    let numbers = |Point { x, y, z }| if is_3d { vec![x, y, z] } else { vec![x, z] };
    let joined =
        |point, between| Vec::from_iter(numbers(point).iter().map(f32::to_string)).join(between);
    let route = (map.terrain().find_route(from, to)).with_context(|| {
        format!(
            "from ({}) to ({}) on {name}",
            joined(from, ", "),
            joined(to, ", ")
        )
    })?;
    let lines: String = route
        .points
        .iter()
        .map(|&it| joined(it, " ") + "\n")
        .collect();
    let (length, unit) = (route.length, if is_3d { "metres" } else { "tiles" });
    let points = route.points.into_iter().map(numbers).collect();
    output::either(
        json,
        FoundRoute { length, points },
        format!("{lines}{length:.3} {unit}"),
    )
}
