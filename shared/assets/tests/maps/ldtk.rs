//! LDtk projects.

use evershard_assets::maps::{Area, Property};
use evershard_protocol::terrain::Point;
use serde_json::{Value, json};

use crate::{contents, load_map as load, walls};

fn layer(name: &str, kind: &str, key: &str, content: Value) -> Value {
    json!({
        "__identifier": name, "__type": kind, "__cWid": 3, "__cHei": 2, "__gridSize": 8,
        "__pxTotalOffsetX": 0, "__pxTotalOffsetY": 0, "__tilesetDefUid": 5, "layerDefUid": 1,
        key: content,
    })
}

fn grid(name: &str, cells: [u8; 6]) -> Value {
    layer(name, "IntGrid", "intGridCsv", json!(cells))
}

fn level(name: &str, layers: Value) -> Value {
    json!({ "identifier": name, "pxWid": 24, "pxHei": 16, "layerInstances": layers })
}

fn project(levels: Value) -> Value {
    let values = json!([
        { "value": 1, "identifier": "stone" },
        { "value": 2, "identifier": null },
        { "value": 3, "identifier": "walkable" },
    ]);
    json!({
        "jsonVersion": "1.5.3", "defaultGridSize": 16, "levels": levels, "worlds": [],
        "defs": {
            "layers": [{ "uid": 1, "intGridValues": values }],
            "tilesets": [{ "uid": 5, "enumTags": [{ "enumValueId": "Solid", "tileIds": [7] }] }],
        },
    })
}

fn cave() -> Value {
    let field = |name, kind, value: Value| json!({ "__identifier": name, "__type": kind, "__value": value });
    let chest = json!({
        "__identifier": "Chest", "iid": "c-1", "__pivot": [0.5, 1], "px": [12, 16], "width": 8, "height": 4,
        "fieldInstances": [
            field("name", "String", json!("big")),
            field("gold", "Int", json!(5)),
            field("weight", "Float", json!(3)),
            field("key", "LocalEnum.Item", json!(null)),
            field("opens", "Array<EntityRef>", json!([{ "entityIid": "p-1", "levelIid": "l" }])),
            field("patrol", "Point", json!({ "cx": 2, "cy": 1 })),
        ],
    });
    let portal = json!({
        "__identifier": "Portal", "iid": "p-1", "__pivot": [0, 0], "px": [16, 8], "width": 8, "height": 8,
        "fieldInstances": [
            field("dest_map", "String", json!("m")),
            field("dest_x", "Int", json!(0)),
            field("dest_y", "Int", json!(1)),
        ],
    });
    let entities = json!([chest, portal]);
    let things = layer("Things", "Entities", "entityInstances", entities);
    let walls = grid("Collisions", [1, 2, 3, 0, 0, 0]);
    level("Cave", json!([things, walls]))
}

/// A project with one level, which has walls, a portal and a chest.
pub fn sample() -> String {
    format!("{:#}", project(json!([cave()])))
}

#[test]
fn a_level_has_walls_portals_and_objects() {
    let map = load("w.ldtk", &[("w.ldtk", sample())]).unwrap();
    assert_eq!(walls(&map), "##. ...");
    assert_eq!(
        (map.portal_at(2, 1), map.portals[0].dest),
        (Some(0), Some(Point::new(0.5, 1.5)))
    );
    let [chest] = &map.objects[..] else {
        panic!("{:?}", map.objects);
    };
    assert_eq!(
        [&chest.id, &chest.name, &chest.class, &chest.layer],
        ["c-1", "big", "Chest", "Things"]
    );
    assert_eq!(chest.area, Area::new(1.0, 1.5, 1.0, 0.5));
    let properties = [
        ("gold", Property::Int(5)),
        ("name", Property::Text("big".into())),
        ("opens.0", Property::Text("p-1".into())),
        ("patrol.cx", Property::Int(2)),
        ("patrol.cy", Property::Int(1)),
        ("weight", Property::Float(3.0)),
    ];
    let properties = properties.map(|(name, value)| (name.to_owned(), value));
    assert_eq!(chest.properties, properties.into());
}

#[test]
fn a_level_is_the_same_in_a_file_of_its_own_in_a_world_and_among_others() {
    let expected = contents(&load("w.ldtk", &[("w.ldtk", sample())]).unwrap());
    let other = level("Hill", json!([]));
    let mut stub = level("Cave", Value::Null);
    stub["externalRelPath"] = json!("w/Cave.ldtkl");
    let mut worlds = project(json!([]));
    worlds["worlds"] = json!([
        { "identifier": "Over", "levels": [level("Cave", json!([]))] },
        { "identifier": "Under", "levels": [cave()] },
    ]);
    for (file, name, project) in [
        ("maps/w.ldtk", "#Cave", project(json!([other, cave()]))),
        ("maps/w.json", "#cave", project(json!([stub, other]))),
        ("maps/w.ldtk", "#Under/Cave", worlds),
    ] {
        let files = [
            (file, format!("\u{FEFF}{project}")),
            ("maps/w/Cave.ldtkl", cave().to_string()),
        ];
        let map = load(&format!("{file}{name}"), &files).unwrap();
        assert_eq!(contents(&map), expected, "{name}");
    }
}

#[test]
fn walls_may_be_a_listed_layer_or_value_or_tagged_tiles() {
    let load = |column: &str, layers: Value| {
        let project = project(json!([level("Cave", layers)])).to_string();
        load(&format!("w.ldtk,{column}"), &[("w.ldtk", project)]).map(|map| walls(&map))
    };
    let terrain = || json!([grid("Terrain", [1, 2, 3, 0, 0, 0])]);
    let error = load("", terrain()).unwrap_err().to_string();
    assert!(
        error.contains(r#"no walls were found; its layers are "Terrain", "stone""#),
        "{error}"
    );
    assert_eq!(load("terrain", terrain()).unwrap(), "##. ...");
    assert_eq!(load("stone", terrain()).unwrap(), "#.. ...");

    let tiles = json!([{ "px": [0, 8], "t": 7 }, { "px": [8, 8], "t": 6 }]);
    let layers = json!([
        layer("Trees", "Tiles", "gridTiles", tiles),
        grid("Terrain", [0; 6])
    ]);
    assert_eq!(load("", layers).unwrap(), "... #..");
}

#[test]
fn an_error_names_the_file_and_the_cause() {
    let short = layer("Collisions", "IntGrid", "intGridCsv", json!([0]));
    let mut stub = level("Far", Value::Null);
    stub["externalRelPath"] = json!("w/Far.ldtkl");
    let project = project(json!([cave(), level("Short", json!([short])), stub]));
    let files = [("w.ldtk", project.to_string()), ("bad.ldtk", "{}".into())];
    for (file, expected) in [
        (
            "w.ldtk",
            "it has several levels; in worlds.csv write w.ldtk#LEVEL, with one of Cave, Short, Far",
        ),
        ("w.ldtk#Moon", r#"it has no level "Moon""#),
        (
            "w.ldtk#Short",
            r#"layer "Collisions": 3 x 2 tiles need 6 cells"#,
        ),
        ("w.ldtk#Far", "w/Far.ldtkl: no such file"),
        ("bad.ldtk", "it is not an LDtk project: missing field"),
    ] {
        let error = load(file, &files).unwrap_err().to_string();
        assert!(error.starts_with(&format!("{file}: {expected}")), "{error}");
    }
}
