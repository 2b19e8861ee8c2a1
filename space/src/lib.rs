//! Evershard's space role: worlds, the plugin host and the built-in plugins.
//!
//! Games use this crate through `evershard`, which re-exports what is meant for them.

pub mod authority;
mod basics;
mod descriptors;
mod game_spec;
mod handlers;
mod inspection;
pub mod lockstep;
mod movement;
mod persistence;
mod plugin_host;
pub mod recording;
mod replication;
mod role;
mod scripting;
pub mod services;
pub mod testing;
pub mod world;

pub use basics::{
    Character, CharacterAppExt, Creation, Destination, Disconnected, Facing, JobAppExt, JobDone,
    JobId, Jobs, JoinCause, Joined, LeaveCause, Leaving, Name, Nearby, Online, Owner, Party,
    PluginChanged, PluginScope, Position, Resumed, Speed, StableId, StableIds, Summary,
    TeleportEnded, TeleportError, TimerFired, Timers, WorldControl, WorldInfo, WorldRandom,
    WorldTimers,
};
pub use game_spec::{EnterPolicy, GameSpec};
pub use handlers::MessageReader;
pub use movement::{Goal, Path, Steering, WalkEnded};
pub use persistence::{PersistenceAppExt, Section, Transient};
pub use plugin_host::{Catalog, CatalogError, InvalidPluginName, Phase, PluginPanic, PluginSpec};
pub use replication::{
    Audience, AudienceOf, ByteBudget, Call, ComponentRules, InTeam, Priority, ReplicationAppExt,
    ReplicationSettings, Rewind, RpcRules, Rpcs, To,
};
pub use role::{Space, TickPool, Unsaved};
pub use scripting::ScriptFile;
