//! Map files: a Tiled map with its tileset and its template, and an LDtk project.

use std::io::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use evershard_assets::{Assets, maps::Maps};
use flate2::{
    Compression,
    write::{GzEncoder, ZlibEncoder},
};

use crate::{Target, damage, steps};

/// The parts of the input are the files.
pub const TILED_XML: Target = Target {
    check: |input| check(input, ["keep.tmx", "stone.tsx", "chest.tx"]),
    seeds: xml_seeds,
    damage: damage::text,
};

/// The parts of the input are the files.
pub const TILED_JSON: Target = Target {
    check: |input| check(input, ["keep.tmj", "stone.tsj", "chest.tj"]),
    seeds: json_seeds,
    damage: damage::text,
};

/// The input is the project. A second part is a level that is saved in a file of its own.
pub const LDTK: Target = Target {
    check: |input| check(input, ["cave.ldtk", "cave/Cave.ldtkl"]),
    seeds: ldtk_seeds,
    damage: damage::text,
};

fn check<const N: usize>(input: &[u8], names: [&str; N]) -> bool {
    let list = format!("name,kind,map\nm,public,{}", names[0]);
    let files = names.into_iter().zip(steps::split(input));
    let files = files.chain([("worlds.csv", list.as_bytes())]);
    let assets = Assets::in_memory(files.map(|(name, bytes)| (name.into(), bytes.to_vec())));
    let maps = match Maps::load(&assets) {
        Ok(maps) => maps,
        Err(error) => {
            assert!(error.to_string().contains(names[0]), "{error}");
            return false;
        }
    };
    let map = maps.get("m").unwrap();
    assert!(map.grid.is_free(map.spawn));
    let objects = map.objects.iter().map(|object| object.area);
    for area in objects.chain(map.portals.iter().map(|portal| portal.area)) {
        let numbers = [area.x, area.z, area.width, area.height];
        assert!(numbers.iter().all(|it| it.is_finite()), "{area:?}");
    }
    for portal in map.portals.iter().filter(|portal| !portal.inert) {
        let is_free = portal.dest.is_none_or(|dest| map.grid.is_free(dest));
        assert!(is_free, "{portal:?}");
    }
    true
}

macro_rules! files {
    ($($name:literal),*) => {
        [$(include_str!(concat!("../../shared/assets/tests/maps/files/", $name))),*]
    };
}

fn xml_seeds() -> Vec<Vec<u8>> {
    let infinite = |data: &str| {
        format!(
            r#"<map orientation="isometric" infinite="1" width="4" height="4" tilewidth="8" tileheight="4">
<layer name="collision" width="4" height="4">{data}</layer></map>"#
        )
    };
    let chunk =
        |cells: &str| format!(r#"<chunk x="-2" y="0" width="2" height="1">{cells}</chunk>"#);
    let packed = packed_cells().map(|(compression, cells)| {
        let chunk = chunk(&cells);
        infinite(&format!(
            r#"<data encoding="base64" compression="{compression}">{chunk}</data>"#
        ))
    });
    let listed = infinite(&format!(
        "<data>{}</data>",
        chunk(r#"<tile gid="1"/><tile/>"#)
    ));
    let mut seeds = in_both_orientations(files!("keep.tmx", "stone.tsx", "chest.tx"));
    seeds.extend(packed.into_iter().chain([listed]).map(Vec::from));
    seeds
}

fn json_seeds() -> Vec<Vec<u8>> {
    let packed = packed_cells().map(|(compression, cells)| {
        format!(
            r#"{{"orientation": "orthogonal", "infinite": true, "width": 4, "height": 4,
"tilewidth": 8, "tileheight": 4,
"tilesets": [{{"firstgid": 1, "tilewidth": 8, "tileheight": 4, "tileproperties": {{"0": {{"walkable": true}}}}}}],
"layers": [{{"type": "tilelayer", "name": "collision", "width": 4, "height": 4,
"encoding": "base64", "compression": "{compression}",
"chunks": [{{"x": -2, "y": 0, "width": 2, "height": 1, "data": "{cells}"}}]}}]}}"#
        )
    });
    let mut seeds = in_both_orientations(files!("keep.tmj", "stone.tsj", "chest.tj"));
    seeds.extend(packed.map(Vec::from));
    seeds
}

fn ldtk_seeds() -> Vec<Vec<u8>> {
    let whole = include_bytes!("../seeds/cave.ldtk");
    let mut project: serde_json::Value = serde_json::from_slice(whole).unwrap();
    let level = format!("{:#}", project["levels"][0]);
    project["levels"][0]["layerInstances"].take();
    project["levels"][0]["externalRelPath"] = "cave/Cave.ldtkl".into();
    let split = steps::join(&[format!("{project:#}").into(), level.into()]);
    vec![whole.into(), split]
}

fn in_both_orientations(files: [&str; 3]) -> Vec<Vec<u8>> {
    let turned = |to| steps::join(&files.map(|file| file.replace("orthogonal", to).into()));
    vec![turned("orthogonal"), turned("isometric")]
}

/// Two cells as base64, in each compression.
fn packed_cells() -> [(&'static str, String); 4] {
    let cells = [1, 0, 0, 0, 0, 0, 0, 0];
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(&cells).and(zlib.write_all(&cells)).unwrap();
    let packed = [
        ("", cells.to_vec()),
        ("gzip", gzip.finish().unwrap()),
        ("zlib", zlib.finish().unwrap()),
        ("zstd", zstd::encode_all(&cells[..], 0).unwrap()),
    ];
    packed.map(|(compression, bytes)| (compression, BASE64_STANDARD.encode(bytes)))
}
