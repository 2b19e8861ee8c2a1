//! A game's files, the list of its maps in `worlds.csv`, the maps, and the reader of spreadsheets.

mod agent;
pub mod cell;
mod error;
mod files;
mod map_list;
mod map_row;
pub mod maps;
pub mod sheet;
#[cfg(test)]
mod tests;
mod text;
mod worlds_csv;

pub use agent::Agent;
pub use error::AssetError;
pub use files::Assets;
pub use map_list::{MAX_MAP_NAME_BYTES, MapList};
pub use map_row::{MapKind, MapRow};
pub use text::{NotText, decode_text};
