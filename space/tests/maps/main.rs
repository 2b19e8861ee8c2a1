//! Maps: small fixtures, the sample game's, and other people's files with known answers.

mod public_data;
mod sample_game;
mod tiled_files;

use evershard_shared::assets::Assets;

fn embedded(files: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<u8>>)>) -> Assets {
    Assets::embedded(
        files
            .into_iter()
            .map(|(path, bytes)| (path.into(), &*bytes.into().leak())),
    )
}
