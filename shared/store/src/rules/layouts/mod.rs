//! Which regions a public map's state is stored in, and moving it when `region_size` changes.
//!
//! While a change is under way no world of the map is open. Each of its transactions moves whole
//! entities and stores how far it has come, so any dbmgr can go on after any crash. Opening a world
//! and each of those transactions take the lock on the plugin rules, and so take turns.

pub mod changing;
mod entities;
pub mod opening;
mod resources;
mod stored;
