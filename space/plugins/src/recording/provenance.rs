//! The build and assets that a recording was made with, and where a replay's are others.

use evershard_assets::{
    MapRow,
    maps::{Map, MapObject},
};
use evershard_protocol::{
    proto::recording::{Build, CatalogEntry},
    sources::{table_of, table_source},
};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::prelude::*;

pub(super) fn describe(game: &GameSpec, map: &str) -> Build {
    let plugins = game.catalog.iter().map(|spec| CatalogEntry {
        name: spec.name().to_owned(),
        version: spec.version.clone(),
        optional: spec.optional,
        source: spec.source_hash,
    });
    let tables = TableFiles::of(game)
        .hashes()
        .map(|(name, source)| CatalogEntry {
            name: table_source(name),
            version: "file".into(),
            optional: false,
            source,
        });
    let rows: Vec<_> = game.maps.list().iter().map(row_text).collect();
    Build {
        game: game.game.clone(),
        evershard: env!("CARGO_PKG_VERSION").into(),
        plugins: plugins.chain(tables).collect(),
        map: game.maps.get(map).map_or(0, |map| hash_map(map)),
        map_list: xxh3_64(format!("[{}]", rows.join(", ")).as_bytes()),
    }
}

fn hash_map(map: &Map) -> u64 {
    let mut hasher = Xxh3::new();
    let objects: Vec<_> = map.objects.iter().map(object_text).collect();
    let (size, portals, objects) = (map.grid.size(), &map.portals, objects.join(", "));
    hasher.update(format!("({size:?}, {portals:?}, [{objects}])").as_bytes());
    hasher.update(&map.grid.to_bits());
    if let Some(mesh) = &map.mesh {
        hasher.update(&mesh.hash());
    }
    hasher.digest()
}

// Recordings keep hashes of these two texts, so a field that is added to a type stays out of them.

fn row_text(row: &MapRow) -> String {
    format!(
        "MapRow {{ name: {:?}, kind: {:?}, file: {:?}, start: {:?}, spawn: {:?}, capacity: {:?}, \
         plugins: {:?} }}",
        row.name, row.kind, row.file, row.start, row.spawn, row.capacity, row.plugins
    )
}

fn object_text(object: &MapObject) -> String {
    format!(
        "MapObject {{ name: {:?}, class: {:?}, layer: {:?}, area: {:?}, properties: {:?} }}",
        object.name, object.class, object.layer, object.area, object.properties
    )
}

/// A sentence for each difference.
pub(super) fn compare(recorded: &Build, here: &Build, map: &str) -> Vec<String> {
    let mut found = Vec::new();
    for (what, then, now) in [
        ("the game", &recorded.game, &here.game),
        ("Evershard", &recorded.evershard, &here.evershard),
    ] {
        if then != now {
            found.push(format!("{what} was `{then}`, and is `{now}` here"));
        }
    }
    if recorded.map != here.map {
        found.push(format!(
            "map `{map}` has other walls, portals or objects here"
        ));
    }
    if recorded.map_list != here.map_list {
        found.push("worlds.csv has other rows here".into());
    }
    let before = found.len();
    for then in &recorded.plugins {
        let change = compare_plugin(then, entry(here, &then.name));
        found.extend(change.map(|change| format!("{} {change}", label(then))));
    }
    let new = (here.plugins.iter()).filter(|now| entry(recorded, &now.name).is_none());
    found.extend(new.map(|now| format!("{} is new here", label(now))));
    if found.len() == before && recorded.plugins != here.plugins {
        found.push("the plugins are in another order here".into());
    }
    found
}

fn label(CatalogEntry { name, .. }: &CatalogEntry) -> String {
    table_of(name).map_or(format!("plugin `{name}`"), |it| format!("table `{it}`"))
}

fn entry<'a>(build: &'a Build, name: &str) -> Option<&'a CatalogEntry> {
    build.plugins.iter().find(|entry| entry.name == name)
}

fn compare_plugin(then: &CatalogEntry, now: Option<&CatalogEntry>) -> Option<String> {
    Some(match now {
        None => "is missing here".into(),
        Some(now) if now.version != then.version => {
            format!("was version {}, and is {} here", then.version, now.version)
        }
        Some(now) if now.source != then.source => "has another text here".into(),
        Some(now) if now.optional && !then.optional => "is optional only here".into(),
        Some(now) if then.optional && !now.optional => "runs by default only here".into(),
        Some(_) => return None,
    })
}
