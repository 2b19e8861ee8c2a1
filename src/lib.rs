#![doc = include_str!("guide.md")]

pub mod actors;
pub mod authority;
#[cfg(feature = "testing")]
mod bench;
pub mod channels;
mod cli;
mod game;
pub mod lockstep;
pub mod mail;
pub mod matches;
mod panic_strategy;
mod serve;
pub mod services;
#[cfg(feature = "testing")]
pub mod sim;
pub mod social;
mod succession;

pub use bevy_app;
pub use bevy_ecs;
pub use bevy_time;
pub use evershard_assets::{
    Agent, MapKind, MapRow,
    maps::{Area, Map, MapObject, Maps, Portal, Property, Solids, SurfaceHit},
};
pub use evershard_client as client;
pub use evershard_kernel::{
    Character, CharacterAppExt, Creation, Disconnected, JoinCause, Joined, LeaveCause, Leaving,
    Online, Phase, PluginPanic, PluginSpec, Resumed, WorldInfo,
    handlers::MessageReader,
    stable_id::{StableId, StableIds},
};
pub use evershard_plugins::base::*;
#[cfg(feature = "testing")]
pub use evershard_plugins::testing::TestWorld;
pub use evershard_protocol::{
    ids::{AccountId, CharacterId, WorldId},
    proto::{
        Described,
        builtin::{Enter, MoveTo, MoveTo3d, Steer, Stop, WalkPath},
    },
    regions::{Region, RegionGrid},
    terrain::{
        Grid, MeshData, MeshError, MeshPolygon, NavMesh, OffMeshLink, PathError, Point, Route,
        Terrain,
    },
};
pub use game::{EmbeddedAssets, Game};
pub use prost;
pub use prost_types;
pub use serve::{
    host::{Host, HostError, HostOptions},
    successor::{Successor, SuccessorState},
};

/// Tests of gameplay, with no socket, thread or clock. For a whole cluster, see [`sim`].
#[cfg(feature = "testing")]
pub mod testing {
    pub use evershard_plugins::testing::{Player, PlayerStatus, TestWorld};
}

/// What nearly every plugin needs, Bevy's own preludes included.
pub mod prelude {
    pub use bevy_app::prelude::*;
    pub use bevy_ecs::{self, prelude::*};
    pub use bevy_time::Time;

    #[cfg(feature = "testing")]
    pub use crate::TestWorld;
    pub use crate::{
        AlarmAppExt, AlarmFired, Alarms, Audience, AudienceOf, Blocks, Call, Character,
        CharacterAppExt, ComponentRules, Creation, Destination, Disconnected, Enter, EntityMessage,
        Facing, Followers, Follows, Game, Ghosts, Goal, InTeam, JobAppExt, JobDone, Jobs,
        JoinCause, Joined, LeaveCause, Leaving, MessageReader, MoveTo, Name, Nearby, Online, Owner,
        Party, Path, PersistenceAppExt, Phase, PluginSpec, Point, Position, Priority, RegionAppExt,
        ReplicationAppExt, Resumed, Rewind, Roles, RpcRules, Rpcs, Section, Speed, StableId,
        StableIds, Steer, Steering, Stop, Summary, Table, TableAppExt, TableRules, TeleportEnded,
        TeleportError, TimerFired, Timers, To, Transient, VetoAppExt, WalkEnded, WallClock,
        WallTime, WorldAlarms, WorldControl, WorldInfo, WorldRandom, WorldTimers,
    };
}

/// Includes the types that `evershard_build::Protos` generated in this crate's build script.
#[macro_export]
macro_rules! protos {
    () => {
        $crate::protos!("protos");
    };
    ($name:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $name, "/all.rs"));
    };
}

/// Builds a folder into the binary, for [`Game::assets`] or [`Game::page`]:
/// `embed_assets!("$CARGO_MANIFEST_DIR/assets")`. For a new file in it to cause a build, name the
/// folder in a `cargo:rerun-if-changed` line of `build.rs`.
#[macro_export]
macro_rules! embed_assets {
    ($folder:tt) => {{
        use $crate::__generated::include_dir;
        static FOLDER: include_dir::Dir<'static> = include_dir::include_dir!($folder);
        $crate::EmbeddedAssets::__new(&FOLDER)
    }};
}

/// What generated code refers to. Not part of the API.
#[doc(hidden)]
pub mod __generated {
    pub use bevy_ecs;
    pub use evershard_protocol::proto::Described;
    pub use include_dir;
    pub use prost;
}
