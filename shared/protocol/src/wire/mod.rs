//! Replication on the wire, and the client's side of it.
//!
//! A world writes frames (`proto/world.proto`) and [state packets](packet). A [`Viewer`] turns
//! them into a [`View`], and writes the calls and acknowledgements that go back. It does no
//! I/O, so the real client and the test world share it.

mod calls;
pub mod delta;
mod descriptors;
mod event;
mod lanes;
pub mod motion;
mod near_terrain;
mod obstacles;
pub mod orientation;
pub mod packed;
pub mod packet;
mod schema;
mod tables;
mod terrains;
mod varint;
mod view;
mod viewer;

pub use event::{CallId, CallOutcome, CallRefused, Event};
pub use schema::{Schema, short_name};
pub use tables::Tables;
pub use view::{EntityView, View};
pub use viewer::{Transmit, Viewer};

/// How many lanes a connection has in each direction.
pub const LANES: usize = 8;
/// The lane of everything that gives a view its structure.
pub const MAIN_LANE: u8 = 0;
/// The lane of values too large for a state packet.
pub const BULK_LANE: u8 = 7;
/// The largest replicated value, and the largest call to a client.
pub const MAX_VALUE_BYTES: usize = 2 << 20;
/// How many ordered channels there are for calls. A world sends channel n on lane n + 1.
pub const CHANNELS: u8 = 6;

/// The other side sent something that no correct peer would.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("malformed data from the server: {0}")]
pub struct WireError(#[doc(hidden)] pub String);

impl WireError {
    fn truncated() -> Self {
        Self("it ends too early".into())
    }
}

impl From<prost::DecodeError> for WireError {
    fn from(error: prost::DecodeError) -> Self {
        Self(error.to_string())
    }
}
