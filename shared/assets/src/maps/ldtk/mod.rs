//! Reads one level of an LDtk project. This file finds the level, and `level` draws it.

mod level;
mod schema;

use anyhow::{Context, Result, bail};
use evershard_protocol::names;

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
) -> Result<Drawing> {
    let text = decode_text(bytes)?;
    let project: Project<'_> = serde_json::from_str(&text).context("it is not an LDtk project")?;
    let level = choose(&project, path, wanted)?;
    let layers = match &level.external_rel_path {
        Some(relative) if level.layer_instances.is_none() => {
            let bytes = assets.read(&format!("{path}/../{relative}"))?;
            layers_in_file(&bytes).with_context(|| relative.clone())?
        }
        _ => layers_of(level)?,
    };
    level::draw(&project, level, &layers, rule)
}

fn layers_in_file(bytes: &[u8]) -> Result<Vec<Layer>> {
    layers_of(&serde_json::from_str(&decode_text(bytes)?).context("it is not an LDtk level")?)
}

fn layers_of(level: &Level<'_>) -> Result<Vec<Layer>> {
    let layers = level.layer_instances.map_or("[]", |layers| layers.get());
    serde_json::from_str(layers)
        .with_context(|| format!("in the layerInstances of {}", level.identifier))
}

/// A level goes by its own name, or by `WORLD/LEVEL`.
fn choose<'a, 'json>(
    project: &'a Project<'json>,
    path: &str,
    wanted: Option<&str>,
) -> Result<&'a Level<'json>> {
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
        _ if levels.is_empty() => bail!("it has no level"),
        ([], Some(wanted)) => format!("it has no level {wanted:?}"),
        (_, Some(wanted)) => format!("several of its levels are named {wanted:?}"),
        (_, None) => "it has several levels".into(),
    };
    let names: Vec<_> = levels.iter().map(|(name, _)| name.as_str()).collect();
    let names = names.join(", ");
    bail!("{problem}; in worlds.csv write {path}#LEVEL, with one of {names}")
}
