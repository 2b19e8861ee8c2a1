//! What one region's replication sends a neighbour's in a tick.
//!
//! Updates form a stream, in which each builds on the last. A slot is the index of the sender's
//! record. A receiver that misses one says so, and the sender starts another stream from nothing.

use std::collections::BTreeMap;

use bytes::Bytes;
use evershard_protocol::proto::{builtin::MoveTo3d, world::ComponentType};
use prost::Message;

/// Its fields take effect in the order of their numbers.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Update {
    /// Random, and never 0.
    #[prost(uint32, tag = "1")]
    pub stream: u32,
    /// From 0 in each stream.
    #[prost(uint64, tag = "2")]
    pub number: u64,
    /// The receiver's stream, if the sender cannot follow it.
    #[prost(uint32, tag = "3")]
    pub lost_stream: u32,
    /// In a stream's first.
    #[prost(message, repeated, tag = "4")]
    pub types: Vec<ComponentType>,
    #[prost(message, repeated, tag = "5")]
    pub states: Vec<State>,
    /// Each a slot as a varint, and a motion record.
    #[prost(bytes = "vec", tag = "6")]
    pub motions: Vec<u8>,
    /// The slots of entities that have gone, or are too far.
    #[prost(uint32, repeated, tag = "7")]
    pub removed: Vec<u32>,
    /// The slots of those that another region is about to have.
    #[prost(uint32, repeated, tag = "8")]
    pub crossed: Vec<u32>,
    /// A `FileDescriptorSet` for each type of call, the first time in a stream, by the type's name.
    #[prost(btree_map = "string, bytes", tag = "9")]
    pub descriptors: BTreeMap<String, Vec<u8>>,
    #[prost(message, repeated, tag = "10")]
    pub calls: Vec<RelayedCall>,
    #[prost(message, repeated, tag = "11")]
    pub viewers: Vec<ViewerState>,
    #[prost(message, repeated, tag = "12")]
    pub verdicts: Vec<Verdict>,
}

/// What has changed of a character's components, by their full names. An [`Identity`] removes all.
#[derive(Clone, PartialEq, Message)]
pub(super) struct ViewerState {
    #[prost(uint32, tag = "1")]
    pub slot: u32,
    #[prost(btree_map = "string, bytes", tag = "2")]
    pub changed: BTreeMap<String, Bytes>,
    #[prost(string, repeated, tag = "3")]
    pub removed: Vec<String>,
}

/// Which of an entity's rules hold for one character. It lasts until the next, or an [`Identity`].
#[derive(Clone, PartialEq, Message)]
pub(super) struct Verdict {
    #[prost(uint32, tag = "1")]
    pub slot: u32,
    #[prost(uint64, tag = "2")]
    pub viewer: u64,
    /// The rule for the whole entity.
    #[prost(bool, tag = "3")]
    pub gate: bool,
    #[prost(uint32, repeated, tag = "4")]
    pub components: Vec<u32>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct State {
    #[prost(uint32, tag = "1")]
    pub slot: u32,
    /// If it is absent, `values` has only those that have changed.
    #[prost(message, optional, tag = "2")]
    pub identity: Option<Identity>,
    #[prost(message, repeated, tag = "3")]
    pub values: Vec<SentValue>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Identity {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, optional, tag = "2")]
    pub owner: Option<u64>,
    #[prost(string, optional, tag = "3")]
    pub team: Option<String>,
    /// The whole entity's audience, as `Audience::number` gives it.
    #[prost(uint32, optional, tag = "4")]
    pub gate: Option<u32>,
    #[prost(float, tag = "5")]
    pub weight: f32,
    #[prost(message, optional, tag = "6")]
    pub body: Option<Body>,
}

/// What a neighbour needs to judge a shot at an entity's ghost.
#[derive(Clone, Copy, PartialEq, Message)]
pub(super) struct Body {
    /// Those of its `Hitbox`, if it has one.
    #[prost(float, optional, tag = "1")]
    pub radius: Option<f32>,
    #[prost(float, tag = "2")]
    pub height: f32,
    #[prost(bool, tag = "3")]
    pub rewinds: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct SentValue {
    #[prost(uint32, tag = "1")]
    pub component: u32,
    #[prost(uint32, tag = "2")]
    pub audience: u32,
    #[prost(bytes = "vec", tag = "3")]
    pub bytes: Vec<u8>,
}

/// It is for everyone, for a team, for those in range of a point, or else for the viewers of `named[0]`.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct RelayedCall {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub payload: Bytes,
    #[prost(string, optional, tag = "3")]
    pub team: Option<String>,
    #[prost(message, optional, tag = "4")]
    pub point: Option<MoveTo3d>,
    /// The entities that it is about or names.
    #[prost(uint64, repeated, tag = "5")]
    pub named: Vec<u64>,
    /// Those of them that are hidden from somebody. A region with no ghost of one cannot tell from whom.
    #[prost(uint64, repeated, tag = "6")]
    pub guarded: Vec<u64>,
    #[prost(bool, tag = "7")]
    pub everyone: bool,
}

impl RelayedCall {
    pub fn is_for_whole_map(&self) -> bool {
        self.everyone || self.team.is_some()
    }
}
