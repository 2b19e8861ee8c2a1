//! Reads one level of an LDtk project. This file finds the level, and `level` draws it.

mod level;
mod schema;

use evershard_protocol::names;
use serde::Deserialize;

use self::schema::{Layer, Level, Project};
use super::{drawing::Drawing, wall_rule::WallRule};
use crate::{Assets, decode_text};

/// LDtk can also save a project as `.json`.
pub(super) fn is_project(path: &str, bytes: &[u8]) -> bool {
    let has_version = |text: &str| text.starts_with('{') && text.contains("\"jsonVersion\"");
    path.to_lowercase().ends_with(".ldtk")
        || decode_text(bytes).is_ok_and(|text| has_version(text.trim_start()))
}

pub(super) fn read(
    assets: &Assets,
    path: &str,
    bytes: &[u8],
    wanted: Option<&str>,
    rule: WallRule<'_>,
) -> Result<Drawing, String> {
    let text = decode_text(bytes).map_err(|error| error.to_string())?;
    let project: Project<'_> = parse(&text, "project")?;
    let level = choose(&project, path, wanted)?;
    let layers = match &level.external_rel_path {
        Some(relative) if level.layer_instances.is_none() => {
            let file = format!("{path}/../{relative}");
            let bytes = assets.read(&file).map_err(|error| error.to_string())?;
            (decode_text(&bytes).map_err(|error| error.to_string()))
                .and_then(|text| layers_of(&parse(&text, "level")?))
                .map_err(|reason| format!("{relative}: {reason}"))?
        }
        _ => layers_of(level)?,
    };
    level::draw(&project, level, &layers, rule)
}

fn parse<'json, T: Deserialize<'json>>(text: &'json str, what: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| format!("it is not an LDtk {what}: {error}"))
}

fn layers_of(level: &Level<'_>) -> Result<Vec<Layer>, String> {
    let layers = level.layer_instances.map_or("[]", |layers| layers.get());
    serde_json::from_str(layers)
        .map_err(|error| format!("in the layerInstances of {}: {error}", level.identifier))
}

/// A level goes by its own name, or by `WORLD/LEVEL`.
fn choose<'a, 'json>(
    project: &'a Project<'json>,
    path: &str,
    wanted: Option<&str>,
) -> Result<&'a Level<'json>, String> {
    let mut levels: Vec<_> = (project.levels.iter())
        .map(|level| (level.identifier.clone(), level))
        .collect();
    for world in &project.worlds {
        let named =
            |level: &'a Level<'json>| (format!("{}/{}", world.identifier, level.identifier), level);
        levels.extend(world.levels.iter().map(named));
    }
    let matching = levels.iter().filter(|(name, level)| {
        wanted.is_none_or(|it| names::are_same(it, name) || names::are_same(it, &level.identifier))
    });
    let problem = match (&matching.collect::<Vec<_>>()[..], wanted) {
        ([(_, level)], _) => return Ok(*level),
        _ if levels.is_empty() => return Err("it has no level".into()),
        ([], Some(wanted)) => format!("it has no level {wanted:?}"),
        (_, Some(wanted)) => format!("several of its levels are named {wanted:?}"),
        (_, None) => "it has several levels".into(),
    };
    let names: Vec<_> = levels.iter().map(|(name, _)| name.as_str()).collect();
    Err(format!(
        "{problem}; in worlds.csv write {path}#LEVEL, with one of {}",
        names.join(", ")
    ))
}
