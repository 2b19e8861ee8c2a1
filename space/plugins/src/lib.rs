//! Evershard's built-in features, a folder each, and the [`base`] that gameplay is written with.
//!
//! A feature uses the kernel's hooks and `base`, and no other feature. So its folder and its lines
//! here can be deleted. Games use this crate through `evershard`, which re-exports what is for them.

#![cfg_attr(
    not(all(feature = "scripting", feature = "testing")),
    allow(dead_code, unused_imports, reason = "parts of `base` serve only those")
)]

pub mod achievements;
pub mod authority;
pub mod base;
pub mod channels;
pub mod friends;
pub mod guilds;
mod inspection;
pub mod leaderboards;
pub mod lockstep;
mod mail;
pub mod matches;
pub mod matchmaker;
mod movement;
pub mod parties;
pub mod persistence;
pub mod recording;
pub mod regions;
pub mod replication;
pub mod scripting;
pub mod storage;
pub mod tables;
#[cfg(feature = "testing")]
pub mod testing;

use evershard_kernel::Catalog;

/// The built-in plugins and every feature's hooks, for a game to add its own plugins to.
pub fn catalog() -> Catalog {
    let mut catalog = Catalog::default();
    base::register(&mut catalog);
    // Before `persistence`, which despawns a character's followers as that leaves.
    regions::register(&mut catalog);
    // In this order: sections are restored before calls are looked at.
    persistence::register(&mut catalog);
    replication::register(&mut catalog);
    movement::register(&mut catalog);
    authority::register(&mut catalog);
    channels::register(&mut catalog);
    inspection::register(&mut catalog);
    leaderboards::register(&mut catalog);
    mail::register(&mut catalog);
    matches::register(&mut catalog);
    recording::register(&mut catalog);
    scripting::register(&mut catalog);
    storage::register(&mut catalog);
    tables::register(&mut catalog);
    catalog
}

/// What a feature is written with.
mod prelude {
    pub use evershard_kernel::prelude::*;

    pub use crate::base::{Name, *};
}
