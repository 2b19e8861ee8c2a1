//! Maps: small fixtures, the sample game's, and other people's files with known answers.

mod damage;
mod formats;
mod ldtk;
mod public_data;
mod sample_game;
mod tiled_files;
mod tiled_walls;

use evershard_assets::{Assets, maps::Map};

fn embedded(files: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<u8>>)>) -> Assets {
    Assets::embedded(
        files
            .into_iter()
            .map(|(path, bytes)| (path.into(), &*bytes.into().leak())),
    )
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
