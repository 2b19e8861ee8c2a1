//! 3D maps: the formats, what their nodes become, baking, and the messages for bad files.

use std::{env, fs, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use evershard_assets::{
    Assets,
    maps::{Area, Map, MapError, Maps, Property},
};
use evershard_protocol::terrain::Point;
use serde_json::{Value, json};

const FACES: [[u8; 4]; 6] = [
    [0, 4, 6, 2],
    [1, 3, 7, 5],
    [0, 1, 5, 4],
    [2, 6, 7, 3],
    [0, 2, 3, 1],
    [4, 5, 7, 6],
];

fn cube_bytes() -> Vec<u8> {
    let corners = (0..24).map(|at| ((at / 3) >> (at % 3) & 1) as f32 - 0.5);
    let indices = FACES
        .into_iter()
        .flat_map(|[a, b, c, d]| [a, b, c, a, c, d]);
    corners.flat_map(f32::to_le_bytes).chain(indices).collect()
}

/// Mesh 0 is a cube of side 1. A node that is no other's child is in the scene.
fn document(nodes: Value) -> Value {
    let all = nodes.as_array().unwrap();
    let children = Vec::from_iter(
        all.iter()
            .filter_map(|it| it["children"].as_array())
            .flatten(),
    );
    let roots = Vec::from_iter((0..all.len()).filter(|&at| !children.contains(&&json!(at))));
    json!({
        "asset": { "version": "2.0" }, "scenes": [{ "nodes": roots }], "nodes": nodes,
        "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 }, "indices": 1 }] }],
        "accessors": [
            { "bufferView": 0, "componentType": 5126, "count": 8, "type": "VEC3" },
            { "bufferView": 0, "byteOffset": 96, "componentType": 5121, "count": 36, "type": "SCALAR" },
        ],
        "bufferViews": [{ "buffer": 0, "byteLength": 132 }],
        "buffers": [{ "byteLength": 132, "uri": format!("data:;base64,{}", BASE64_STANDARD.encode(cube_bytes())) }],
    })
}

fn glb(mut document: Value) -> Vec<u8> {
    document["buffers"] = json!([{ "byteLength": 132 }]);
    let json = document.to_string();
    let json = format!("{json:<0$}", json.len().next_multiple_of(4));
    let word = |number: usize| (number as u32).to_le_bytes();
    let header = [
        *b"glTF",
        word(2),
        word(28 + json.len() + 132),
        word(json.len()),
        *b"JSON",
    ];
    [
        header.as_flattened(),
        json.as_bytes(),
        &word(132),
        b"BIN\0",
        &cube_bytes(),
    ]
    .concat()
}

fn block(name: &str, centre: [f32; 3], size: [f32; 3]) -> Value {
    json!({ "name": name, "mesh": 0, "translation": centre, "scale": size })
}

/// 10 m square, with its top at 0.
fn floor() -> Value {
    block("Floor", [0.0, -0.5, 0.0], [10.0, 1.0, 10.0])
}

/// Across the whole floor.
fn wall(name: &str) -> Value {
    block(name, [0.0, 1.5, 0.0], [0.5, 3.0, 10.0])
}

/// `columns` are more of `worlds.csv`, as `name=value`.
fn load_file(name: &str, bytes: impl Into<Vec<u8>>, columns: &[&str]) -> Result<Maps, MapError> {
    let (names, cells): (Vec<_>, Vec<_>) =
        columns.iter().filter_map(|it| it.split_once('=')).unzip();
    let list = format!(
        "name,kind,map,{}\nm,public,{name},{}\nplane,public",
        names.join(","),
        cells.join(",")
    );
    Maps::load(&Assets::in_memory([
        ("worlds.csv".to_owned(), list.into_bytes()),
        ("the cube.bin".to_owned(), cube_bytes()),
        (name.to_owned(), bytes.into()),
    ]))
}

fn load(nodes: Value, columns: &[&str]) -> Result<Maps, MapError> {
    load_file("m.gltf", document(nodes).to_string(), columns)
}

fn map(maps: Result<Maps, MapError>) -> Map {
    Map::clone(maps.unwrap().get("m").unwrap())
}

fn can_cross(map: &Map) -> bool {
    (map.terrain())
        .find_route(Point::new(-4.0, 0.0), Point::new(4.0, 0.0))
        .is_ok()
}

#[track_caller]
fn assert_refused(maps: Result<Maps, MapError>, words: &str) {
    let message = maps.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn every_format_gives_the_same_floor() {
    let embedded = document(json!([floor()]));
    let mut separate = embedded.clone();
    separate["buffers"][0]["uri"] = "the%20cube.bin".into();
    let obj = "\u{feff}# a floor\r\nmtllib absent.mtl\r\no Floor\r\nv -5 0 -5\r\nv -5 0 5\r\nv 5 0 5\r\n\
               v 5 0 \\\r\n-5\r\nvn 0 1 0\r\nf 1//1 2//1 -2//1 -1//1";
    let hashes = [
        load_file("m.gltf", embedded.to_string(), &[]),
        load_file("m.gltf", separate.to_string(), &[]),
        load_file("M.GLB", glb(embedded), &[]),
        load_file("m.obj", obj, &[]),
    ]
    .map(|maps| {
        let mesh = map(maps).mesh.unwrap();
        // The agent keeps its radius and a cell from the ledge.
        assert_eq!(mesh.bounds().1, Point::new(4.59375, 4.59375));
        mesh.hash()
    });
    assert_eq!(hashes, [hashes[0]; 4]);
}

#[test]
fn a_face_that_is_not_convex_keeps_its_shape() {
    let corners = "v 8 0 0\nv 0 0 0\nv 0 0 8\nv 3 0 8\nv 3 0 3\nv 8 0 3\nf 1 2 3 4 5 6\n";
    let spawn = "o Spawn.001\nv 1 0 6\nv 2 0 7\nv 1 2 7\nf 7 8 9\n";
    let map = map(load_file("m.obj", format!("{corners}{spawn}"), &[]));
    assert!(!map.terrain().is_free(Point::new(4.0, 4.5)));
    assert!(map.terrain().is_free(Point::new(7.0, 1.5)));
    assert_eq!(map.spawn, Point::new(1.5, 6.5));
}

#[test]
fn transforms_nest_mirror_and_repeat() {
    let quarter = std::f32::consts::FRAC_1_SQRT_2;
    let mut level = document(json!([
        { "translation": [100, 7, 0], "rotation": [0, quarter, 0, quarter], "children": [1] },
        block("Mirrored", [10.0, -0.5, 0.0], [-4.0, 1.0, 4.0]),
        { "mesh": 0, "matrix": [4, 0, 0, 0, 0, 1, 0, 0, 0, 0, 4, 0, -50, 1.5, 0, 1] },
        { "mesh": 0, "scale": [3, 3, 3], "translation": [0, 0, 0],
          "extensions": { "EXT_mesh_gpu_instancing": { "attributes": { "TRANSLATION": 0 } } } },
    ]));
    level["nodes"][3]["name"] = "A copy at each corner of the cube".into();
    let terrain = map(load_file("m.gltf", level.to_string(), &[])).terrain();
    for top in [
        Point::xyz(100.0, 7.0, -10.0),
        Point::xyz(-50.0, 2.0, 0.0),
        Point::xyz(2.0, 3.0, -2.0),
    ] {
        assert_eq!(terrain.snap(top.with_height(top.y + 0.2)), Ok(top));
    }
}

#[test]
fn only_colliders_are_solid_in_a_file_that_marks_some() {
    assert!(!can_cross(&map(load(
        json!([floor(), wall("Curtain")]),
        &[]
    ))));
    for mark in ["-col", "_colonly.001", "-convcol", " Collision"] {
        let mut floor = floor();
        floor["name"] = format!("Floor{mark}").into();
        let with = |name: &str| map(load(json!([floor, wall(name)]), &[]));
        assert!(
            can_cross(&with("Curtain")) && !can_cross(&with("UCX_Wall")),
            "{mark}"
        );
    }
    let mut ghost = wall("Hologram");
    ghost["extras"] = json!({ "solid": false });
    assert!(can_cross(&map(load(
        json!([floor(), ghost, wall("Sky-noimp")]),
        &[]
    ))));
}

#[test]
fn godots_shapes_are_solid_unless_they_move_or_only_trigger() {
    let with = |body: Value, part: &str, shape: Value| {
        let shaped =
            |part: &str, index| json!({ "OMI_physics_body": { part: { "shape": index } } });
        let mut level = document(json!([
            { "translation": [0, -0.5, 0], "extensions": shaped("collider", 0) },
            { "name": "Body", "children": [2], "extensions": { "OMI_physics_body": body } },
            { "name": "CollisionShape3D", "translation": [0, 1, 0], "extensions": shaped(part, 1) },
            wall("Only drawn"),
        ]));
        let floor = json!({ "type": "box", "box": { "size": [10, 1, 10] } });
        level["extensions"] = json!({ "OMI_physics_shape": { "shapes": [floor, shape] } });
        level["extensionsRequired"] = json!(["EXT_texture_webp"]);
        let map = map(load_file("m.glb", glb(level), &[]));
        let hit = map
            .solids
            .unwrap()
            .ray(Point::xyz(-4.0, 1.0, 0.0), Point::xyz(4.0, 1.0, 0.0));
        hit.map(|it| (it.distance * 10.0).round() / 10.0)
    };
    let motion = |kind: &str| json!({ "motion": { "type": kind } });
    for kind in ["box", "sphere", "capsule", "cylinder", "convex", "trimesh"] {
        let shape = json!({ "type": kind, kind: { "mesh": 0 } });
        assert_eq!(
            with(motion("static"), "collider", shape),
            Some(3.5),
            "{kind}"
        );
    }
    assert_eq!(
        with(motion("dynamic"), "collider", json!({ "type": "box" })),
        None
    );
    assert_eq!(with(json!({}), "trigger", json!({ "type": "box" })), None);
}

#[test]
fn nodes_become_the_spawn_portals_links_and_objects() {
    let mut door = wall("Gate");
    door["extras"] = json!({ "class": "door", "keys": ["red"] });
    let maps = load(
        json!([
            floor(), door,
            block("SpawnRoom", [20.0, 2.5, 0.0], [6.0, 1.0, 6.0]),
            { "name": "EnemySpawn", "translation": [3, 0, 3] },
            { "name": "PlayerSpawn", "translation": [-3, 1, 2] },
            { "name": "Link.001", "translation": [4, 0, 0], "extras": { "to": "Ledge", "one_way": true } },
            { "name": "Ledge", "translation": [18, 3, 0] },
            { "name": "Exit", "translation": [21, 3, 0], "extras": { "dest_map": "m", "dest_object": "EnemySpawn" } },
            { "name": "Portal", "translation": [-3, 0, -3], "extras": { "dest_map": "m", "dest_x": 20, "dest_y": 3, "dest_z": -2 } },
            { "name": "Chest.002", "translation": [1, 0, 1] },
        ]),
        &[],
    );
    assert_eq!(maps.as_ref().unwrap().warnings(), [""; 0]);
    let map = map(maps);
    let (spawn, ledge) = (Point::new(-3.0, 2.0), Point::xyz(20.0, 3.0, -2.0));
    assert_eq!(map.spawn, spawn);
    assert!(map.terrain().is_reachable(spawn, ledge) && !map.terrain().is_reachable(ledge, spawn));
    assert_eq!(
        Vec::from_iter(map.portals.iter().map(|it| it.dest.unwrap())),
        [Point::new(3.0, 3.0), ledge]
    );
    assert_eq!(
        map.portals[0].area,
        Area::around(Point::xyz(21.0, 3.0, 0.0), Point::xyz(2.0, 2.0, 2.0))
    );
    let classes = Vec::from_iter(map.objects.iter().map(|it| it.class.as_str()));
    assert_eq!(
        classes,
        ["door", "spawn", "spawn", "link", "ledge", "chest"]
    );
    assert_eq!(
        map.objects[0].area,
        Area::around(Point::xyz(0.0, 1.5, 0.0), Point::xyz(0.5, 3.0, 10.0))
    );
    assert_eq!(
        map.objects[0].properties["keys.0"],
        Property::Text("red".into())
    );
}

#[test]
fn what_cannot_be_reached_is_warned_of() {
    let portal = |name: &str, at: [i32; 3]| json!({ "name": name, "translation": at, "extras": { "dest_map": "plane" } });
    let mut nodes = vec![
        floor(),
        wall("Wall"),
        portal("Near", [-3, 0, 3]),
        portal("Beyond", [3, 0, 0]),
        portal("Aloft", [-3, 9, 0]),
    ];
    nodes.push(json!({ "name": "Spawn", "translation": [-3, 0, 0] }));
    nodes.push(json!({ "name": "Blue spawn", "translation": [3, 0, 3] }));
    assert_eq!(
        load(json!(nodes), &[]).unwrap().warnings(),
        [
            "m.gltf: the portal \"Beyond\" at (3.0, 0.0, 0.0) cannot be reached: no route leads there from the map's spawn",
            "m.gltf: the portal \"Aloft\" at (-3.0, 9.0, 0.0) cannot be reached: it is not on a floor",
            "m.gltf: the spawn \"Blue spawn\" at (3.0, 0.0, 3.0) cannot be reached: no route leads there from the map's spawn",
        ]
    );
    let roof = json!([floor(), block("Roof", [0.0, 4.5, 0.0], [4.0, 1.0, 4.0])]);
    let shut_in = load(roof.clone(), &["spawn_x=0", "spawn_y=5", "spawn_z=0"]).unwrap();
    assert!(shut_in.warnings()[0].contains("cannot be reached from the spawn at (0.0, 5.0, 0.0)"));
    assert_eq!(
        map(load(roof, &["spawn_x=1", "spawn_z=-1"])).spawn,
        Point::new(1.0, -1.0)
    );
}

#[test]
fn the_agents_measures_decide_where_it_goes() {
    let step = block("Step", [2.5, 0.0, 0.0], [5.0, 0.8, 10.0]);
    let beam = block("Beam", [0.0, 2.5, 0.0], [1.0, 1.0, 10.0]);
    let jambs = [-2.75, 2.75].map(|z| block("Jamb", [0.0, 1.5, z], [0.5, 3.0, 4.5]));
    let mut slope = block("30 degrees", [0.0, 0.0, 0.0], [12.0, 0.1, 4.0]);
    slope["rotation"] = json!([0, 0, 0.258_819, 0.965_926]);
    for (nodes, column) in [
        (json!([floor(), step]), "step_height=0.3"),
        (json!([floor(), beam]), "agent_height=2.1"),
        (json!([floor(), jambs[0], jambs[1]]), "agent_radius=0.55"),
    ] {
        assert!(can_cross(&map(load(nodes.clone(), &[]))), "{column}");
        assert!(!can_cross(&map(load(nodes, &[column]))), "{column}");
    }
    assert!(can_cross(&map(load(json!([slope]), &["max_slope=30"]))));
    assert_refused(load(json!([slope]), &["max_slope=29"]), "no floor");
    assert_refused(
        load(json!([floor()]), &["agent_radius=30"]),
        "row 2, column agent_radius: it is 30, and must be from 0.05 to 10",
    );
    assert_refused(load(json!([floor()]), &["spawn_y=1"]), "column spawn_x");
}

#[test]
fn kilometres_of_open_ground_are_joined_to_what_stands_on_them() {
    let ground = block("Ground", [0.0, -5.0, 0.0], [2000.0, 10.0, 2000.0]);
    let map = map(load(json!([ground, wall("Wall")]), &[]));
    let (mesh, terrain) = (map.mesh.as_ref().unwrap(), map.terrain());
    assert_eq!(mesh.islands().len(), 1);
    assert!(
        (3_990_000.0..4_000_000.0).contains(&mesh.area()),
        "{}",
        mesh.area()
    );
    assert!(!terrain.is_clear(Point::new(-990.0, 1.0), Point::new(990.0, 1.0)));
    assert!(terrain.is_clear(Point::new(-990.0, 7.0), Point::new(990.0, 7.0)));
}

/// Pillars make regions with holes, and slabs make storeys across the tiles' seams.
#[test]
fn in_cluttered_levels_the_mesh_lies_on_floors_and_crosses_no_solid() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..6 {
        let mut nodes = vec![block("Floor", [0.0, -0.5, 0.0], [24.0, 1.0, 24.0])];
        for _ in 0..random.u32(..20) {
            let [x, z] = [(); 2].map(|()| random.f32() * 22.0 - 11.0);
            let (sin, cos) = (random.f32() * 3.0).sin_cos();
            let mut thing = match random.bool() {
                true => block("Pillar", [x, 2.0, z], [0.5, 4.0, 0.8]),
                false => block("Slab", [x, random.f32() * 4.0, z], [7.0, 0.2, 4.0]),
            };
            thing["rotation"] = json!([0, sin, 0, cos]);
            nodes.push(thing);
        }
        let map = map(load(json!(nodes), &[]));
        let (data, solids) = (
            map.mesh.as_ref().unwrap().data(),
            map.solids.as_ref().unwrap(),
        );
        for polygon in &data.polygons {
            let corners =
                Vec::from_iter(polygon.corners.iter().map(|&it| data.vertices[it as usize]));
            let above = |it: Point, by: f32| it.with_height(it.y + by);
            for &corner in &corners {
                assert!(
                    solids
                        .ray(above(corner, 0.5), above(corner, -0.5))
                        .is_some(),
                    "{corner:?}"
                );
                assert_eq!(
                    solids.ray(above(corners[0], 1.0), above(corner, 1.0)),
                    None,
                    "{corners:?}"
                );
            }
        }
    }
}

#[test]
fn a_bad_file_gets_a_message_that_says_why() {
    let whole = document(json!([floor(), wall("Wall")]));
    let (text, binary) = (whole.to_string(), glb(whole.clone()));
    assert_refused(
        load_file("m.gltf", &text[..300], &[]),
        "m.gltf: it is truncated",
    );
    for length in [6, 30, binary.len() - 1] {
        assert_refused(load_file("m.glb", &binary[..length], &[]), "truncated");
    }
    assert_refused(
        load_file("m.obj", "v 0 0 0\nv 1 0", &[]),
        "truncated: line 2",
    );
    assert_refused(
        load_file("m.obj", "v 0 0 0\nf 1 2 3\n", &[]),
        "line 2: there is no vertex 2",
    );
    assert_refused(
        load_file("m.glb", "version https://git-lfs.github.com/spec/v1", &[]),
        "git lfs pull",
    );
    assert_refused(
        load_file("m.blend", "BLENDER", &[]),
        "export the level as .glb",
    );
    for (pointer, value, words) in [
        (
            "/buffers/0",
            json!({ "uri": "the cube.bin", "byteLength": 200 }),
            "the cube.bin is truncated",
        ),
        (
            "/buffers/0/uri",
            json!("lost.bin"),
            "lost.bin: no such file",
        ),
        ("/accessors/0/count", json!(u64::MAX), "limit"),
        ("/accessors/0/count", json!(12), "past the end"),
        (
            "/accessors/0/count",
            json!(3),
            "node \"Floor\": there is no vertex",
        ),
        (
            "/nodes/1",
            json!({ "name": "Loop", "children": [1] }),
            "in the scene twice",
        ),
        ("/nodes/1/mesh", json!(7), "there is no mesh 7"),
        (
            "/nodes/1",
            json!({ "name": "Spawn", "translation": [40, 0, 0] }),
            "\"Spawn\" at (40, 0, 0) is not on a floor",
        ),
        (
            "/nodes/1",
            json!({ "name": "Link", "extras": { "to": "Roof" } }),
            "no empty node has that name",
        ),
        (
            "/nodes/0/scale",
            json!([5000, 1, 10]),
            "the limit is 4096 a side",
        ),
        (
            "/nodes/0/scale",
            json!([10, 10, 0.1]),
            "no floor to walk on",
        ),
        (
            "/nodes/1/name",
            json!("Wall-col"),
            "Only its colliders count, and it marks 1",
        ),
    ] {
        let mut level = whole.clone();
        *level.pointer_mut(pointer).unwrap() = value;
        assert_refused(load_file("m.gltf", level.to_string(), &[]), words);
    }
    let square = |corners: &str| load_file("m.obj", format!("{corners}\nf 1 2 3 4\n"), &[]);
    assert_refused(
        square("v 0 0 0\nv 9 0 0\nv 9 0 9\nv 0 0 9"),
        "flip their normals",
    );
    assert_refused(
        square("v 0 0 0\nv 9 0 0\nv 9 9 0\nv 0 9 0"),
        "export it with y up",
    );
    let mut compressed = whole;
    compressed["extensionsRequired"] = json!(["KHR_draco_mesh_compression"]);
    assert_refused(
        load_file("m.gltf", compressed.to_string(), &[]),
        "without compression",
    );
}

#[test]
fn a_level_in_centimetres_or_past_the_limit_is_refused_before_it_is_baked() {
    let scaled = json!([{ "scale": [100, 100, 100], "children": [1, 2] }, floor(), wall("Wall")]);
    assert_refused(load(scaled, &[]), "it seems to be in centimetres");
    let ramp = "v 0 0 0\nv 0 0 6\nv 200 90 6\nv 200 90 0\nf 1 2 3 4\n";
    assert!(load_file("m.obj", ramp, &[]).unwrap().warnings()[0].contains("centimetres"));
    let far = json!([floor(), { "name": "Portal", "scale": [1e30, 1, 1] }]);
    assert_refused(load(far, &[]), "\"Portal\" reaches further from the origin");
    let hillside = "v 0 0 0\nv 0 0 3000\nv 3000 9 3000\nv 3000 9 0\nf 1 2 3 4\n";
    assert_refused(
        load_file("m.obj", hillside, &[]),
        "it is too large: the limit is 1605632 square metres",
    );
}

/// It runs itself again, since a process bakes a level only once.
#[test]
fn the_next_process_reads_the_cache_unless_that_is_damaged() {
    if env::var_os("EVERSHARD_TEST_BAKES").is_some() {
        return assert!(!can_cross(&map(load(json!([floor(), wall("Wall")]), &[]))));
    }
    let cache = tempfile::tempdir().unwrap();
    let start = || {
        let mut again = Command::new(env::current_exe().unwrap());
        again
            .arg("the_next_process_reads_the_cache")
            .env("EVERSHARD_TEST_BAKES", "");
        assert!(
            again
                .env("EVERSHARD_CACHE", cache.path())
                .output()
                .unwrap()
                .status
                .success()
        );
        let [file] = Vec::from_iter(fs::read_dir(cache.path()).unwrap().flatten())
            .try_into()
            .unwrap();
        (
            file.path(),
            file.metadata().unwrap().modified().unwrap(),
            fs::read(file.path()).unwrap(),
        )
    };
    let baked = start();
    assert_eq!(start(), baked);
    let mut damaged = baked.2.clone();
    damaged[9] ^= 2;
    fs::write(&baked.0, damaged).unwrap();
    assert_eq!(start().2, baked.2);
}
