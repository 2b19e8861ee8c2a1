use std::{env, fs, path::PathBuf};

use evershard_assets::{
    Assets,
    maps::{MapError, Maps},
};
use evershard_protocol::terrain::{Grid, Point, find_route};

pub fn folder(name: &str) -> PathBuf {
    PathBuf::from(env::var_os("EVERSHARD_PUBLIC_DATA").expect("EVERSHARD_PUBLIC_DATA is not set"))
        .join(name)
}

#[test]
#[ignore = "needs EVERSHARD_PUBLIC_DATA"]
fn the_mana_world_has_the_walls_and_warps_of_its_own_server() {
    let folder = folder("themanaworld");
    let maps = Maps::load(&Assets::folder(&folder)).unwrap();
    for (name, blocked, warps) in [("001-1", 14_864, 15), ("001-2", 14_564, 17)] {
        let map = maps.get(name).unwrap();
        let wlk = fs::read(folder.join(format!("expected/{name}.wlk"))).unwrap();
        let [width, height] =
            [0, 2].map(|at| u32::from(u16::from_le_bytes([wlk[at], wlk[at + 1]])));
        assert_eq!(
            map.grid,
            Grid::from_fn(width, height, |i, j| wlk[(4 + j * width + i) as usize] == 1)
        );
        assert_eq!(
            (map.grid.blocked_count(), map.portals.len()),
            (blocked, warps)
        );
    }
    let town = maps.get("001-1").unwrap();
    let warp = &town.portals[town.portal_at(55, 71).unwrap()];
    assert_eq!(
        (&*warp.dest_map, warp.dest),
        ("001-2", Some(Point::new(31.5, 27.5)))
    );
    assert!(
        maps.warnings()
            .iter()
            .any(|warning| warning.contains("002-1"))
    );
}

/// Checks every `stride`th scenario of a Moving AI benchmark.
fn check_routes(name: &str, stride: usize) {
    let read = |extension| {
        fs::read_to_string(folder("movingai").join(format!("{name}.{extension}"))).unwrap()
    };
    let (map, scenarios) = (read("map"), read("map.scen"));
    let rows: Vec<&[u8]> = map.lines().skip(4).map(str::as_bytes).collect();
    let grid = Grid::from_fn(rows[0].len() as u32, rows.len() as u32, |i, j| {
        !b".GS".contains(&rows[j as usize][i as usize])
    });
    let scenarios: Vec<&str> = scenarios
        .lines()
        .skip(1)
        .filter(|line| !line.is_empty())
        .collect();
    assert!(scenarios.len() > 100);
    for line in scenarios.into_iter().step_by(stride) {
        let numbers: Vec<f32> = line
            .split_whitespace()
            .skip(4)
            .map(|field| field.parse().unwrap())
            .collect();
        let [from, to] = [0, 2].map(|at| Point::new(numbers[at] + 0.5, numbers[at + 1] + 0.5));
        let route = find_route(&grid, from, to).unwrap();
        // The optimum is given to six digits.
        assert!(
            route.length <= numbers[4] * 1.000_01,
            "{line}: {}",
            route.length
        );
        assert_eq!((route.points[0], route.points.last()), (from, Some(&to)));
        assert!(
            route
                .points
                .windows(2)
                .all(|leg| grid.is_clear(leg[0], leg[1])),
            "{line}"
        );
    }
}

#[test]
#[ignore = "needs EVERSHARD_PUBLIC_DATA"]
fn routes_on_game_maps_are_no_longer_than_the_optimum() {
    for name in ["arena", "den312d", "lak303d"] {
        check_routes(name, 1);
    }
}

#[test]
#[ignore = "needs EVERSHARD_PUBLIC_DATA"]
fn routes_through_a_thousand_rooms_are_no_longer_than_the_optimum() {
    // All of them take minutes without optimisation.
    check_routes("16room_000", if cfg!(debug_assertions) { 30 } else { 1 });
}

/// Loads a file of a data set, with this in the column `walls`.
fn load_file(set: &str, file: &str, walls: &str) -> Result<Maps, MapError> {
    let source = Assets::folder(folder(set));
    let paths = source.list("");
    let files: Vec<_> = paths
        .iter()
        .map(|it| (&**it, source.read(it).unwrap()))
        .collect();
    crate::load_maps(&format!("{file},{walls}"), &files)
}

/// With `layer` as the walls, or with none if the file has no such layer.
fn load_tiled(set: &str, file: &str, layer: &str) -> Result<Maps, MapError> {
    match load_file(set, file, layer) {
        Err(error) if error.to_string().contains("has no layer") => load_file(set, file, "none"),
        loaded => loaded,
    }
}

#[test]
#[ignore = "needs EVERSHARD_PUBLIC_DATA"]
fn the_walls_of_reldens_and_of_ldtks_sample_are_found() {
    let level = |number| format!("Typical_TopDown_example.ldtk#World_Level_{number}");
    for (set, file, size, blocked) in [
        ("reldens", "reldens-town.json".into(), (48, 28), 458),
        ("reldens", "reldens-house-1.json".into(), (40, 26), 136),
        ("ldtk", level(0), (32, 16), 200),
        ("ldtk", level(1), (16, 16), 90),
        ("ldtk", level(2), (16, 16), 73),
    ] {
        let maps = load_file(set, &file, "").unwrap();
        let grid = &maps.get("m").unwrap().grid;
        assert_eq!(
            (grid.size(), grid.blocked_count()),
            (Some(size), blocked),
            "{file}"
        );
    }
}

#[test]
#[ignore = "needs EVERSHARD_PUBLIC_DATA"]
fn every_tiled_encoding_gives_the_same_walls() {
    let grid = |name: &str| {
        let maps = load_tiled("tiled-xml", &format!("tiled_{name}.tmx"), "Tile Layer 1");
        maps.unwrap().get("m").unwrap().grid.clone()
    };
    let expected = grid("csv");
    assert_eq!(expected.blocked_count(), 161);
    for name in [
        "base64",
        "base64_external",
        "base64_gzip",
        "base64_zlib",
        "base64_zstandard",
    ] {
        assert_eq!(grid(name), expected, "{name}");
    }
    // Another drawing, with an element a cell.
    assert_eq!(grid("xml").blocked_count(), 70);
}

#[test]
#[ignore = "needs EVERSHARD_PUBLIC_DATA"]
fn every_tiled_example_loads_but_the_oblique_one() {
    let mut files = Assets::folder(folder("tiled-xml")).list("");
    files.retain(|file| file.ends_with(".tmx"));
    assert!(files.len() > 20);
    for file in files {
        match load_tiled("tiled-xml", &file, "Ground") {
            Ok(_) => assert_ne!(file, "tiled_oblique.tmx"),
            Err(error) => assert!(
                error.to_string().contains("orientation is oblique"),
                "{error}"
            ),
        }
    }
}

#[test]
#[ignore = "needs EVERSHARD_PUBLIC_DATA"]
fn every_json_example_gives_what_its_xml_twin_does() {
    let files = Assets::folder(folder("tiled-json")).list("");
    let folders: Vec<&str> = (files.iter())
        .filter_map(|file| file.strip_suffix("/map.json"))
        .collect();
    assert_eq!(folders.len(), 9);
    let mut walls = 0;
    for name in folders {
        let file = |format| format!("{name}/map.{format}");
        let load = |format| load_tiled("tiled-json", &file(format), "Tile Layer 1");
        let (json, xml) = match (load("json"), load("tmx")) {
            (Ok(json), Ok(xml)) => (json, xml),
            // Some of the first layers are full, and a map needs a free tile.
            (json, xml) => {
                let hexagonal = name.ends_with("hexagonal");
                let cause = if hexagonal {
                    "is hexagonal"
                } else {
                    "no free tile"
                };
                for error in [json.unwrap_err(), xml.unwrap_err()] {
                    assert!(error.to_string().contains(cause), "{name}: {error}");
                }
                continue;
            }
        };
        let (json, xml) = (json.get("m").unwrap(), xml.get("m").unwrap());
        assert_eq!(json.grid, xml.grid, "{name}");
        walls += json.grid.blocked_count();
        assert_eq!(json.objects.len(), xml.objects.len(), "{name}");
        for (json, xml) in json.objects.iter().zip(&xml.objects) {
            assert_eq!(
                (&json.class, &json.properties),
                (&xml.class, &xml.properties)
            );
            // XML has six digits.
            assert!(json.area.centre().distance(xml.area.centre()) < 0.001);
        }
    }
    assert!(walls > 0);
}
