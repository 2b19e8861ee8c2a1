use std::io::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use evershard_assets::maps::{Area, Map, MapError, Maps, Property};
use evershard_protocol::terrain::Point;

use crate::walls;

const PLAIN: &str =
    r#"orientation="orthogonal" width="4" height="3" tilewidth="10" tileheight="10""#;
const TILESET: &str = r#"<tileset name="t" tilewidth="10" tileheight="10"><image source="absent.png"/>
    <tile id="1"><properties><property name="walkable" type="bool" value="true"/></properties></tile></tileset>"#;
const TEMPLATE: &str = r#"<template><object type="chest" width="20" height="10">
    <properties><property name="gold" type="int" value="5"/></properties></object></template>"#;
const LOOP: &str = r#"<template><object template="loop.tx"/></template>"#;

fn load_with_spawn(spawn: &str, attributes: &str, body: &str) -> Result<Maps, MapError> {
    let map = format!(
        r#"<map version="1.10" {attributes}><tileset firstgid="1" source="../t.tsx"/>{body}
        <objectgroup name="collision"/></map>"#
    );
    let files = [
        ("maps/m.tmx", &*map),
        ("t.tsx", TILESET),
        ("maps/chest.tx", TEMPLATE),
        ("maps/loop.tx", LOOP),
    ];
    crate::load_maps(&format!("maps/m.tmx,,{spawn}"), &files)
}

fn load(attributes: &str, body: &str) -> Map {
    let maps = load_with_spawn("", attributes, body).unwrap();
    Map::clone(maps.get("m").unwrap())
}

#[track_caller]
fn error(spawn: &str, attributes: &str, body: &str) -> String {
    let error = load_with_spawn(spawn, attributes, body).unwrap_err();
    error.to_string()
}

fn cells(csv: &str) -> String {
    format!(
        r#"<layer name="Collision" width="4" height="3"><data encoding="csv">{csv}</data></layer>"#
    )
}

fn objects(layer: &str, objects: &str) -> String {
    format!(r#"<objectgroup name="{layer}">{objects}</objectgroup>"#)
}

fn portal(x: u32, properties: &[(&str, &str)]) -> String {
    let properties: String = properties
        .iter()
        .map(|(name, value)| format!(r#"<property name="{name}" value="{value}"/>"#))
        .collect();
    format!(
        r#"<object id="7" name="door" class="Portal" x="{x}" y="0" width="10" height="20"><properties>{properties}</properties></object>"#
    )
}

#[test]
fn cells_block_flipped_or_not_unless_their_tile_is_walkable() {
    let map = load(PLAIN, &cells("1,2,2147483649,2147483650, 0,1,1,0, 0,0,1,0"));
    assert_eq!(walls(&map), "#.#. .##. ..#.");
    assert_eq!(map.spawn, Point::new(3.5, 1.5));
}

#[test]
fn the_offsets_of_groups_add_up() {
    let layer = cells("1,0,0,0,0,0,0,0,0,0,0,1");
    let body =
        format!(r#"<group offsetx="10"><group offsetx="10" offsety="10">{layer}</group></group>"#);
    assert_eq!(walls(&load(PLAIN, &body)), ".... ..#. ....");
}

#[test]
fn a_shape_blocks_the_tiles_that_it_overlaps() {
    for (object, expected) in [
        (
            r#"<object x="10" y="10" width="20" height="10"/>"#,
            ".... .##. ....",
        ),
        (
            r#"<object x="8" y="2" width="4" height="4"/>"#,
            "##.. .... ....",
        ),
        (
            r#"<object x="10" y="0" width="20" height="10" rotation="90"/>"#,
            "#... #... ....",
        ),
        (
            r#"<object x="0" y="0" width="30" height="30"><ellipse/></object>"#,
            "###. ###. ###.",
        ),
        (
            r#"<object x="0" y="0"><polygon points="0,0 30,0 0,30"/></object>"#,
            "###. ##.. #...",
        ),
        (
            r#"<object x="20" y="0"><polyline points="0,0 0,20"/></object>"#,
            "..#. ..#. ....",
        ),
        (
            r#"<object x="10" y="20"><point/></object>"#,
            ".... .... .#..",
        ),
        (
            r#"<object gid="1" x="10" y="20" width="10" height="10"/>"#,
            ".... .#.. ....",
        ),
    ] {
        let map = load(PLAIN, &objects("COLLISION", object));
        assert_eq!(walls(&map), expected, "{object}");
    }
}

#[test]
fn an_isometric_map_measures_objects_in_tile_heights() {
    let attributes =
        r#"orientation="isometric" width="4" height="3" tilewidth="20" tileheight="10""#;
    let body = objects(
        "collision",
        r#"<object x="20" y="10" width="20" height="10"/>"#,
    );
    assert_eq!(walls(&load(attributes, &body)), ".... ..## ....");
}

#[test]
fn negative_chunks_shift_the_map_with_its_spawn_and_portals() {
    let layer = r#"<layer name="collision" width="4" height="3"><data encoding="csv">
        <chunk x="-2" y="-1" width="2" height="1">1,0</chunk></data></layer>"#;
    let door = portal(0, &[("dest_map", "m"), ("dest_x", "-1"), ("dest_y", "0")]);
    let body = layer.to_owned() + &objects("doors", &door);
    let maps = load_with_spawn("0.5,0.5", &format!(r#"{PLAIN} infinite="1""#), &body).unwrap();
    let map = maps.get("m").unwrap();
    assert_eq!(walls(map), "#..... ...... ...... ......");
    assert_eq!(
        (map.spawn, map.portal_at(2, 1)),
        (Point::new(2.5, 1.5), Some(0))
    );
    assert_eq!(map.portals[0].dest, Some(Point::new(1.5, 1.5)));
    assert!(maps.warnings()[0].contains("plus (2, 1)"));
}

#[test]
fn an_object_takes_its_class_size_and_properties_from_its_template() {
    let placed = r#"<object template="chest.tx" name="big" x="5" y="10"/>"#;
    let map = load(PLAIN, &objects("loot", placed));
    let chest = &map.objects[0];
    assert_eq!(
        [&chest.name, &chest.class, &chest.layer],
        ["big", "chest", "loot"]
    );
    assert_eq!(chest.area, Area::new(0.5, 1.0, 2.0, 1.0));
    assert_eq!(chest.properties["gold"], Property::Int(5));
}

#[test]
fn doubtful_portals_are_warnings() {
    let doors = [
        portal(0, &[("dest_map", "atlantis")]),
        portal(10, &[("dest_map", "plane")]),
        portal(20, &[("dest_map", "m"), ("dest_x", "9"), ("dest_y", "1")]),
        portal(30, &[]),
        portal(30, &[("dest_map", "m"), ("dest_x", "1")]),
    ];
    let maps = load_with_spawn("", PLAIN, &objects("doors", &doors.concat())).unwrap();
    let map = maps.get("m").unwrap();
    assert_eq!(
        [0, 1, 2, 3].map(|i| map.portal_at(i, 1)),
        [None, Some(1), Some(2), None]
    );
    assert_eq!(map.portal_at(1, 2), None);
    assert_eq!(map.portals[2].dest, Some(Point::new(3.5, 1.5)));
    assert_eq!(maps.warnings().len(), 4);
    for (warning, cause) in maps.warnings().iter().zip([
        r#"object 7 "door" is inert: a portal needs the"#,
        "dest_y",
        "atlantis",
        "(9, 1)",
    ]) {
        assert!(
            warning.starts_with("maps/m.tmx") && warning.contains(cause),
            "{warning}"
        );
    }
}

#[test]
fn a_spawn_must_be_on_a_free_tile() {
    let error = |spawn| error(spawn, PLAIN, &cells("1,0,0,0,0,0,0,0,0,0,0,0"));
    assert!(error("0.5,0.5").contains("blocked tile of maps/m.tmx"));
    assert!(error("4,0").contains("outside maps/m.tmx"));
}

#[test]
fn an_error_names_the_file_and_the_layer_or_object() {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&[0; 4096]).unwrap();
    let overlong = cells(&BASE64_STANDARD.encode(encoder.finish().unwrap()))
        .replace("csv", r#"base64" compression="zlib"#);
    let object = |attribute| {
        objects(
            "a",
            &format!(r#"<object id="1" {attribute}/><object id="2"/>"#),
        )
    };
    let in_cells = [
        (
            cells("1,0"),
            "4 x 3 tiles need 12 cells, but the data has 2",
        ),
        (overlong, "4 x 3 tiles need 12 cells, but the data has more"),
        (cells("1,wall"), r#""wall" is not a tile number"#),
    ];
    let in_objects = [
        (r#"x="left""#, ""),
        (r#"x="NaN""#, "its position"),
        (r#"template="no.tx""#, "maps/no.tx: no such file"),
        (r#"template="loop.tx""#, "maps/loop.tx: templates"),
    ];
    let expect = |attributes: &str, body: &str, start: &str| {
        let message = error("", attributes, body);
        assert!(
            message.starts_with(&format!("maps/m.tmx: {start}")),
            "{message}"
        );
    };
    for (body, cause) in in_cells {
        expect(PLAIN, &body, &format!(r#"layer "Collision": {cause}"#));
    }
    for (attribute, cause) in in_objects {
        let start = format!(r#"layer "a", object 1: {cause}"#);
        expect(PLAIN, &object(attribute), &start);
    }
    expect(PLAIN, "<group>", r#"layer "": bad XML"#);
    let hexagonal = PLAIN.replace("orthogonal", "hexagonal");
    expect(&hexagonal, "", "the orientation is hexagonal");
    let huge = PLAIN.replace('4', "4000000");
    expect(
        &huge,
        "",
        "a map of 4000000 x 3 tiles is outside the limits",
    );
}

#[test]
fn a_map_may_use_many_tilesets_and_the_right_one_decides() {
    let tileset = |n| {
        format!(
            r#"<tileset firstgid="{n}0" source="{}../t.tsx"/>"#,
            "a/../".repeat(n)
        )
    };
    let body = (1..12).map(tileset).collect::<String>() + &cells("110,111,0,0,0,0,0,0,0,0,0,0");
    assert_eq!(walls(&load(PLAIN, &body)), "#... .... ....");
}
