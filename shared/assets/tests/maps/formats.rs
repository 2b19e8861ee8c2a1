//! XML and JSON say the same. `files/` has one map, with its tileset and template, in each.

use std::io::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use evershard_assets::maps::{Area, Map, MapError, Property};
use evershard_protocol::terrain::Point;
use flate2::{
    Compression,
    write::{GzEncoder, ZlibEncoder},
};
use serde_json::{Value, json};

use crate::{contents, load_map, walls};

pub const FILES: [(&str, &str); 6] = [
    ("keep.tmx", include_str!("files/keep.tmx")),
    ("stone.tsx", include_str!("files/stone.tsx")),
    ("chest.tx", include_str!("files/chest.tx")),
    ("keep.tmj", include_str!("files/keep.tmj")),
    ("stone.tsj", include_str!("files/stone.tsj")),
    ("chest.tj", include_str!("files/chest.tj")),
];

/// Loads `map` from [`FILES`], with `edits` in place of some or beside them.
pub fn load(map: &str, edits: &[(&str, &[u8])]) -> Result<Map, MapError> {
    let files = FILES.map(|(path, text)| (path, text.as_bytes()));
    load_map(map, &[&files, edits].concat())
}

fn edited(file: &str, from: &str, to: &str) -> String {
    let (_, text) = FILES.iter().find(|(path, _)| *path == file).unwrap();
    assert!(text.contains(from), "{from}");
    text.replace(from, to)
}

fn load_json(layer: Value, changes: Value) -> Result<Map, MapError> {
    let mut map = json!({
        "orientation": "orthogonal", "width": 3, "height": 2, "tilewidth": 20, "tileheight": 10,
        "layers": [layer],
    });
    let changes = changes.as_object().cloned().unwrap_or_default();
    map.as_object_mut().unwrap().extend(changes);
    load("m.json", &[("m.json", map.to_string().as_bytes())])
}

fn tile_layer(fields: Value) -> Value {
    let mut layer = json!({ "type": "tilelayer", "name": "collision", "width": 3, "height": 2 });
    let fields = fields.as_object().unwrap().clone();
    layer.as_object_mut().unwrap().extend(fields);
    layer
}

#[test]
fn a_map_is_the_same_as_xml_and_as_json() {
    let map = load("keep.tmj", &[]).unwrap();
    assert_eq!(contents(&map), contents(&load("keep.tmx", &[]).unwrap()));

    assert_eq!(walls(&map), ".....##. .#.#.#.. ........ .##..#.#");
    assert_eq!(map.portals[0].dest, Some(Point::new(3.5, 2.5)));
    let [.., chest, bridge] = &map.objects[..] else {
        panic!("{:?}", map.objects);
    };
    assert_eq!([&chest.name, &chest.class], ["<Ærin's> \"箱\"", "hoard"]);
    assert_eq!(chest.area, Area::new(2.0, 3.0, 2.0, 1.0));
    let properties = [
        ("gold", Property::Int(5)),
        ("lock.pins", Property::Int(3)),
        ("lock.wear", Property::Float(0.1)),
        ("loot.0", Property::Text("gem".into())),
        ("loot.1", Property::Bool(true)),
        ("note", Property::Text("two\nlines".into())),
    ];
    let properties = properties.map(|(name, value)| (name.to_owned(), value));
    assert_eq!(chest.properties, properties.into());
    assert_eq!([&bridge.class, &bridge.id], ["bridge", "8"]);
}

#[test]
fn a_whole_number_may_be_written_as_a_float() {
    let cells = tile_layer(json!({ "data": [1.0, 0.0, 2.147483649e9, 0, 0, 1] }));
    assert_eq!(walls(&load_json(cells, json!({})).unwrap()), "#.# ..#");

    let expected = contents(&load("keep.tmx", &[]).unwrap());
    for (from, to) in [
        ("1,2,2147483649", "1.00,2.0,2.147483649E9"),
        ("1073741826", "1073741826.0"),
    ] {
        let text = edited("keep.tmx", from, to);
        let map = load("keep.tmx", &[("keep.tmx", text.as_bytes())]).unwrap();
        assert_eq!(contents(&map), expected);
    }
}

#[test]
fn formats_mix_and_files_from_windows_read_as_clean_ones() {
    let expected = contents(&load("keep.tmx", &[]).unwrap());
    let old_tileset = json!({
        "tilewidth": 10, "tileheight": 10, "objectalignment": "topleft",
        "tiles": { "1": { "type": "bridge" } }, "tileproperties": { "1": { "walkable": true } },
    });
    let edits = [
        ("keep.tmx", edited("keep.tmx", "stone.tsx", "stone.tsj")),
        ("keep.tmj", edited("keep.tmj", "chest.tj", "Chest.TX")),
        ("keep.tmx", edited("keep.tmx", "chest.tx", r"a\..\chest.tj")),
        ("stone.tsx", edited("stone.tsx", "\"8\"", "\"4000000000\"")),
        ("stone.tsj", old_tileset.to_string()),
    ];
    for (file, text) in edits {
        let text = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let map = if file.ends_with('j') { "tmj" } else { "tmx" };
        for bytes in [text.as_bytes(), &utf16] {
            let map = load(&format!("keep.{map}"), &[(file, bytes)]).unwrap();
            assert_eq!(contents(&map), expected, "{text}");
        }
    }
}

/// Each encoding and compression of some cells, with the data.
fn encodings(cells: &[u32]) -> Vec<(&'static str, &'static str, Value)> {
    let bytes: Vec<u8> = cells.iter().flat_map(|cell| cell.to_le_bytes()).collect();
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(&bytes).unwrap();
    zlib.write_all(&bytes).unwrap();
    let packed = [
        ("gzip", gzip.finish().unwrap()),
        ("zlib", zlib.finish().unwrap()),
        ("zstd", zstd::encode_all(&*bytes, 1).unwrap()),
        ("", bytes),
    ];
    let packed = packed.map(|(name, data)| ("base64", name, json!(BASE64_STANDARD.encode(data))));
    [("csv", "", json!(cells))]
        .into_iter()
        .chain(packed)
        .collect()
}

#[test]
fn every_encoding_and_compression_gives_the_same_walls_finite_or_not() {
    for (encoding, compression, data) in encodings(&[1, 0, 0xA000_0001, 0, 7, 0x8000_0000]) {
        let layer = |key: &str, value| {
            tile_layer(json!({ "encoding": encoding, "compression": compression, key: value }))
        };
        let finite = load_json(layer("data", data.clone()), json!({}));
        assert_eq!(walls(&finite.unwrap()), "#.# .#.");
        let chunks = json!([{ "x": -1, "y": 0, "width": 3, "height": 2, "data": data }]);
        let infinite = load_json(layer("chunks", chunks), json!({ "infinite": true }));
        assert_eq!(walls(&infinite.unwrap()), "#.#. .#..");

        let xml = format!(
            r#"<map orientation="isometric" width="3" height="2" tilewidth="20" tileheight="10">
            <layer name="collision" width="3" height="2">
            <data encoding="{encoding}" compression="{compression}">{}</data></layer></map>"#,
            data.to_string().trim_matches(['"', '[', ']'])
        );
        let map = load("m.tmx", &[("m.tmx", xml.as_bytes())]).unwrap();
        assert_eq!(walls(&map), "#.# .#.");
    }
}

#[test]
fn data_that_expands_past_its_layer_is_refused() {
    for (encoding, compression, data) in encodings(&[0; 10_000]) {
        let layer = json!({ "encoding": encoding, "compression": compression, "data": data });
        let error = load_json(tile_layer(layer), json!({}))
            .unwrap_err()
            .to_string();
        assert!(error.ends_with("but the data has more"), "{error}");
    }
}

#[test]
fn an_error_in_json_names_the_file_and_the_cause() {
    let cells = || tile_layer(json!({ "data": [0, 0, 0, 0, 0, 0] }));
    let objects = |object| json!({ "type": "objectgroup", "name": "a", "objects": [object] });
    let nested = (0..70).fold(
        cells(),
        |inner, _| json!({ "type": "group", "layers": [inner] }),
    );
    let text = |text: &str| load("m.json", &[("m.json", text.as_bytes())]);
    let oriented = |orientation| load_json(cells(), json!({ "orientation": orientation }));
    for (loaded, expected) in [
        (oriented("staggered"), "the orientation is staggered;"),
        (oriented("spherical"), "the orientation is spherical;"),
        (
            text("{\n\"layers\": [,"),
            "bad JSON: expected value at line 2",
        ),
        (text(r#"{"maps": []}"#), "it is JSON, but not a Tiled map"),
        (text("return { width = 3 }"), "it is neither XML nor JSON"),
        (
            load_json(nested, json!({})),
            "it is nested more than 64 deep",
        ),
        (
            load_json(cells(), json!({ "layers": 3 })),
            "`layers` must be a list",
        ),
        (
            load_json(tile_layer(json!({ "data": [0, -1] })), json!({})),
            r#"layer "collision": "-1" is not a tile number"#,
        ),
        (
            load_json(tile_layer(json!({ "data": [0, 1.5] })), json!({})),
            r#"layer "collision": "1.5" is not a tile number"#,
        ),
        (
            load_json(objects(json!({ "id": 4, "x": null })), json!({})),
            r#"layer "a": object 4: `x` must be a number, not null"#,
        ),
        (
            load_json(objects(json!({ "id": 4, "height": null })), json!({})),
            r#"layer "a": object 4: `height` must be a number, not null"#,
        ),
        (
            load_json(objects(json!({ "id": 4, "polygon": 1 })), json!({})),
            r#"layer "a": object 4: `polygon` must be a list"#,
        ),
        (
            load_json(objects(json!({ "id": 4, "template": "no.tj" })), json!({})),
            r#"layer "a", object 4: no.tj: no such file"#,
        ),
    ] {
        let error = loaded.unwrap_err().to_string();
        assert!(error.starts_with(&format!("m.json: {expected}")), "{error}");
    }
}
