//! What a game says about its data tables, and how it reads them. The feature `tables` chooses
//! the version of each that a world has.

mod clients;
mod column;
mod extension;
mod files;
mod in_use;
mod layout;
mod rows;
mod table;

pub use extension::TableAppExt;
pub(crate) use extension::TableType;
pub use files::{TableFile, TableFiles};
pub(crate) use in_use::{TableInUse, TableVersion, TablesInUse};
pub(crate) use layout::Layout;
pub use layout::TableRules;
pub(crate) use rows::Rows;
pub use table::Table;
