use crate::AssetError;

/// Why the maps cannot be loaded.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum MapError {
    /// `worlds.csv` is missing or wrong.
    #[error(transparent)]
    List(#[from] AssetError),
    /// A map's file, or one that it refers to, is missing or wrong.
    #[error("{file}: {reason}")]
    File {
        /// The map's file, or if that is missing, the cell that names it.
        file: String,
        /// What is wrong, after the layer or object if it is in one.
        reason: String,
    },
    /// No character could stand at a map's spawn.
    #[error("worlds.csv, the row of map {map:?}, columns spawn_x and spawn_z: {reason}")]
    Spawn {
        /// The map's name.
        map: String,
        /// What is wrong.
        reason: String,
    },
}
