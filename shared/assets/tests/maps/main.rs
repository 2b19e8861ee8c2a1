//! Maps: small fixtures, the sample game's, and other people's files with known answers.

mod damage;
mod formats;
mod ldtk;
mod levels;
mod public_data;
mod public_levels;
mod sample_game;
mod tiled_files;
mod tiled_walls;

use evershard_assets::{
    Assets,
    maps::{Map, MapError, Maps},
};

/// Loads `files` with a list of one map, `m`. `cells` are those of its columns `map`, `walls`,
/// `spawn_x` and `spawn_z`, as far as they are given. A later file replaces one of the same name.
fn load_maps(cells: &str, files: &[(&str, impl AsRef<[u8]>)]) -> Result<Maps, MapError> {
    let list = format!("name,kind,map,walls,spawn_x,spawn_z\nm,public,{cells}\nplane,public");
    let files = (files.iter()).map(|(path, bytes)| (path.to_string(), bytes.as_ref().to_vec()));
    Maps::load(&Assets::in_memory(
        files.chain([("worlds.csv".into(), list.into())]),
    ))
}

/// The same, for the map alone.
fn load_map(cells: &str, files: &[(&str, impl AsRef<[u8]>)]) -> Result<Map, MapError> {
    load_maps(cells, files).map(|maps| Map::clone(maps.get("m").unwrap()))
}

fn walls(map: &Map) -> String {
    let (width, height) = map.grid.size().unwrap();
    let row = |j| {
        (0..width as i32)
            .map(|i| if map.grid.is_blocked(i, j) { '#' } else { '.' })
            .collect::<String>()
    };
    (0..height as i32).map(row).collect::<Vec<_>>().join(" ")
}

/// All that a map's file gave, for comparing.
fn contents(map: &Map) -> String {
    format!("{}\n{:?}\n{:?}", walls(map), map.portals, map.objects)
}
