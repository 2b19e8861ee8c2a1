//! The ways in which people mark walls in Tiled, and the `walls` column.

use evershard_assets::maps::{MapError, Maps, Property};
use serde_json::json;

use crate::walls;

/// Tiles 1 to 3 are solid by a property, 4 by its class's name and 5 by its class's default.
const TILESET: &str = r#"<tileset name="t" tilewidth="10" tileheight="10">
<tile id="0"><properties><property name="collides" type="bool" value="true"/></properties></tile>
<tile id="1"><properties><property name="Collision" value="true"/></properties></tile>
<tile id="2"><properties><property name="solid" type="int" value="1"/></properties></tile>
<tile id="3" class="TreeCollider"/>
<tile id="4" type="rock"/>
<tile id="5" type="rock"><properties><property name="solid" type="bool" value="false"/></properties></tile>
<tile id="6"><properties><property name="collides" value="false"/></properties><objectgroup/></tile>
<tile id="7"><objectgroup><object x="-0.4" y="2" width="10.8" height="3"/></objectgroup></tile>
<tile id="8"><image source="tree.png" width="20" height="30"/>
  <objectgroup><object x="12" y="22" width="6" height="8"/><object x="1" y="1"><point/></object></objectgroup></tile>
</tileset>"#;
const PROJECT: &str = r#"{"propertyTypes": [{"name": "kind", "type": "enum", "values": ["a"]},
{"name": "rock", "type": "class", "members": [{"name": "solid", "type": "bool", "value": true}]}]}"#;

fn load_files(column: &str, files: &[(&str, &str)]) -> Result<Maps, MapError> {
    crate::load_maps(&format!("{},{column}", files[0].0), files)
}

fn map_of(body: &str) -> String {
    format!(
        r#"<map orientation="orthogonal" width="4" height="3" tilewidth="10" tileheight="10">
        <tileset firstgid="1" source="t.tsx"/>{body}</map>"#
    )
}

fn load(column: &str, body: &str) -> Result<Maps, MapError> {
    let (map, project) = (map_of(body), ("game.tiled-project", PROJECT));
    load_files(
        column,
        &[("maps/m.tmx", &map), ("maps/t.tsx", TILESET), project],
    )
}

#[track_caller]
fn drawn(maps: Result<Maps, MapError>) -> String {
    walls(maps.unwrap().get("m").unwrap())
}

fn layer(attributes: &str, cells: &str) -> String {
    format!(
        r#"<layer {attributes} width="4" height="3"><data encoding="csv">{cells}</data></layer>"#
    )
}

/// A layer with a plain tile in one cell of the first row.
fn named(name: &str, column: usize) -> String {
    let mut cells = ["0"; 12];
    cells[column] = "20";
    layer(&format!(r#"name="{name}""#), &cells.join(","))
}

#[test]
fn a_layer_blocks_if_its_name_has_the_word() {
    for name in [
        "Collisions",
        "walls-collisions",
        "collision 2",
        "COLLIDERS",
        "collide_1",
        "WallCollider",
        "collides3",
    ] {
        let body = named("ground", 0) + &named(name, 1);
        assert_eq!(drawn(load("", &body)), ".#.. .... ....", "{name}");
    }
    for name in ["collisionless", "no collision", "NoCollide"] {
        let body = named(name, 0) + &named("collision", 1);
        assert_eq!(drawn(load("", &body)), ".#.. .... ....", "{name}");
    }
}

#[test]
fn walls_are_the_union_of_layers_groups_and_classes() {
    let body = [
        named("house-collisions", 0),
        format!(r#"<group name="Colliders">{}</group>"#, named("trees", 1)),
        layer(r#"name="water" class="Collision""#, "0,0,20,0, 0,0,0,0, 0,0,0,0"),
        r#"<objectgroup name="things"><object class="collider" x="0" y="10" width="10" height="10"/>
        <object class="rock" x="10" y="10" width="10" height="10"/>
        <object class="chest" x="20" y="10" width="10" height="10"/>
        <object gid="1" x="30" y="30" width="10" height="10"/></objectgroup>"#.into(),
    ];
    let maps = load("", &body.concat()).unwrap();
    let map = maps.get("m").unwrap();
    assert_eq!(walls(map), "###. ##.. ...#");
    assert_eq!(map.objects[1].properties["solid"], Property::Bool(true));
}

#[test]
fn a_solid_tile_blocks_on_any_layer() {
    let ground = layer(r#"name="ground""#, "1,2,3,4, 5,6,7,20, 0,0,0,2147483649");
    assert_eq!(drawn(load("", &ground)), "#### #... ...#");
}

#[test]
fn a_class_may_have_its_default_in_exported_types() {
    let map = map_of(&layer(r#"name="ground""#, "5,6,0,0, 0,0,0,0, 0,0,0,0"));
    let xml = r#"<objecttypes><objecttype name="rock">
        <property name="solid" type="bool" default="true"/></objecttype></objecttypes>"#;
    let json = r#"[{"name": "rock", "members": [{"name": "solid", "value": true}]}]"#;
    for types in [("objecttypes.xml", xml), ("propertytypes.json", json)] {
        let maps = load_files("", &[("m.tmx", &map), ("t.tsx", TILESET), types]);
        assert_eq!(drawn(maps), "#... .... ....");
    }
}

#[test]
fn shapes_from_the_collision_editor_block_where_the_tile_is_drawn() {
    let on_bottom_row = |gid: u32| {
        let cells = format!("0,0,0,0, 0,0,0,0, 0,{gid},0,0");
        drawn(load("", &layer(r#"name="ground""#, &cells)))
    };
    let inside = layer(r#"name="ground""#, "0,0,0,0, 0,8,0,0, 0,0,0,0");
    assert_eq!(drawn(load("", &inside)), ".... .#.. ....");
    // The tree is two tiles by three, with its trunk at the bottom right. The top bits flip it.
    assert_eq!(on_bottom_row(9), ".... .... ..#.");
    assert_eq!(on_bottom_row(9 | 1 << 31), ".... .... .#..");
    assert_eq!(on_bottom_row(9 | 1 << 30), "..#. .... ....");
    assert_eq!(on_bottom_row(9 | 1 << 29), ".... .... ...#");

    let wide =
        r#"<objectgroup><object gid="9" x="0" y="30" width="40" height="30"/></objectgroup>"#;
    assert_eq!(drawn(load("", wide)), ".... .... ..##");
}

#[test]
fn json_carries_shapes_offsets_and_the_marks_of_layers() {
    let trunk = json!({ "x": 12, "y": 22, "width": 6, "height": 8 });
    let tree = json!({ "id": 0, "imagewidth": 20, "imageheight": 30, "objectgroup": { "objects": [trunk] } });
    let layer = |at: usize, gid: u32, key: &str, value| {
        let mut data = [0; 12];
        data[at] = gid;
        json!({ "type": "tilelayer", "name": "a", "width": 4, "height": 3, "data": data, key: value })
    };
    let map = json!({
        "orientation": "orthogonal", "width": 4, "height": 3, "tilewidth": 10, "tileheight": 10,
        "tilesets": [{
            "firstgid": 1, "tilewidth": 20, "tileheight": 30, "tileoffset": { "x": 10, "y": 0 },
            "tiles": [tree],
        }],
        "layers": [
            layer(8, 1, "class", json!("")),
            layer(0, 2, "class", json!("collision")),
            layer(1, 2, "properties", json!([{ "name": "collides", "value": true }])),
        ],
    });
    assert_eq!(
        drawn(load_files("", &[("m.tmj", &map.to_string())])),
        "##.. .... ..#."
    );
}

#[test]
fn a_map_with_no_sign_of_walls_is_refused_unless_the_column_says_what_blocks() {
    let body = named("Ground", 0) + &named("Walls", 1) + &named("Deep water", 2);
    let error = load("", &body).unwrap_err().to_string();
    let expected = r#"maps/m.tmx: no walls were found; its layers are "Ground", "Walls", "Deep water". In the column `walls`"#;
    assert!(error.starts_with(expected), "{error}");

    assert_eq!(drawn(load("walls | Deep Water", &body)), ".##. .... ....");
    assert_eq!(drawn(load("None", &body)), ".... .... ....");
    let error = load("Walls|Wals", &body).unwrap_err().to_string();
    assert!(
        error.contains(r#"no layer "Wals""#) && error.contains("Deep water"),
        "{error}"
    );
    assert!(
        load("|", &body)
            .unwrap_err()
            .to_string()
            .contains("column walls")
    );
}

#[test]
fn an_empty_collision_layer_is_an_open_map() {
    let body = named("ground", 0) + r#"<objectgroup name="Collisions"/>"#;
    assert_eq!(drawn(load("", &body)), ".... .... ....");
}

#[test]
fn the_column_replaces_what_would_be_found() {
    let solid = layer(r#"name="ground""#, "0,0,1,8, 0,0,0,0, 0,0,0,0");
    let body = named("collision", 0) + &named("water", 1) + &solid;
    assert_eq!(drawn(load("none", &body)), ".... .... ....");
    let maps = load("water", &body).unwrap();
    assert_eq!(walls(maps.get("m").unwrap()), ".#.. .... ....");
    assert!(maps.warnings()[0].contains(r#"layer "collision" does not block"#));
}
