//! What a client's application hears of its view and its calls.

use bytes::Bytes;

use crate::{
    ids::{NetId, WorldId},
    proto::world::Problem,
};

/// Something that the world told the client. The view already reflects it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are described with their variants")]
pub enum Event {
    /// A fresh view: after a login, a teleport, a resume, or the world's reload.
    Entered { world: WorldId, map: String },
    /// The character is saved and has left the world.
    Left,
    /// A plugin has come or gone.
    SchemaChanged,
    /// A data table has arrived, or has a new version.
    TableChanged { name: String },
    /// On a map whose terrain is fetched in parts, the view has another part of it.
    TerrainChanged,
    /// An entity came into view.
    Spawned { entity: NetId, tick: u64 },
    /// An entity left the view, or the world.
    Despawned { entity: NetId, tick: u64 },
    /// An entity has a new pose or course. Reported only if asked for.
    Moved { entity: NetId, tick: u64 },
    /// A component, by its full name, was added or has a new value.
    Changed {
        entity: NetId,
        component: String,
        tick: u64,
    },
    /// A component, by its full name, was removed or hidden.
    Removed {
        entity: NetId,
        component: String,
        tick: u64,
    },
    /// The world called this client: the RPC's full name, its protobuf bytes, and whom it is about.
    Rpc {
        name: String,
        payload: Bytes,
        entity: Option<NetId>,
        tick: u64,
    },
    /// What became of one of the client's calls, named as the client named it.
    Outcome {
        call: CallId,
        name: String,
        outcome: CallOutcome,
    },
    /// Something that the player asked for earlier has failed.
    Problem(Problem),
}

/// A client's own name for one of its calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub(super) u64);

/// What became of a reliable call.
#[derive(Clone, Debug, PartialEq)]
pub enum CallOutcome {
    /// The world ran it.
    Applied,
    /// The world ran it, and answered with these protobuf bytes.
    Replied(Bytes),
    /// The world did not run it, for this reason.
    Refused(String),
    /// The world or the connection was lost before the answer came. It ran at most once.
    Unknown,
}

/// A call was not even sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CallRefused(#[doc(hidden)] pub String);
