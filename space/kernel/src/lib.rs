//! One world, as a function: `(state, inbox) -> (state, outbox)`, once a tick.
//!
//! [`HostedWorld`] owns claims, releases and commits, and runs plugins. It never awaits, reads a
//! clock or opens a socket. It knows no feature: those are plugins, and [`Hooks`].
//!
//! Games use this crate through `evershard`, which re-exports what is meant for them.

#![allow(
    missing_docs,
    reason = "an item that only features use says it by its name"
)]

pub mod actor;
pub mod batches;
mod blame;
mod catalog;
mod character;
mod chunk_requests;
mod clock;
mod commits;
pub mod connections;
mod core_plugin;
mod exchange;
mod game_spec;
pub mod handlers;
mod hooks;
mod host;
mod info;
mod on_demand;
mod probe;
mod rejection;
mod requests;
pub mod sections;
pub mod stable_id;
pub mod strikes;
mod suspects;
mod table_resource;
mod world;

pub use batches::GatewayId;
pub use blame::Blame;
pub use catalog::{CORE, Catalog, CatalogError};
pub use character::*;
pub use commits::{SaveSchedule, SaveSections};
pub use core_plugin::core_plugin;
pub use exchange::{Broadcasts, Halt, Input, Outbox};
pub use game_spec::{EnterPolicy, GameSpec};
pub use hooks::Hooks;
pub use host::{
    BuiltIn, Declarations, Panicked, Phase, PluginPanic, PluginSpec, building_plugin, declare,
    declare_another, declare_lasting, guarded,
};
pub use info::WorldInfo;
pub use on_demand::{OnDemandReader, add_on_demand, write_on_demand};
pub use probe::{Occupancy, Probe, Ticked};
pub use rejection::Rejection;
pub use requests::{JobFuture, Reply, Request, Requests, Work};
pub use suspects::{StoredInput, Suspects};
pub use world::*;

/// What a feature is written with, Bevy's own preludes included.
pub mod prelude {
    pub use bevy_app::prelude::*;
    pub use bevy_ecs::prelude::*;
    pub use evershard_protocol::{ids::CharacterId, proto::Described, terrain::Point};

    pub use crate::{handlers::MessageReader, sections::*, stable_id::*, *};
}
