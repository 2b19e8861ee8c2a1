use std::sync::Arc;

use evershard_kernel::prelude::*;
use prost_reflect::MessageDescriptor;

use super::{Origin, RawCall};

/// Movement has channel 0 to itself, so that nothing holds it up.
const DEFAULT_CHANNEL: u8 = 1;

/// Turns a client's bytes into a `Call` message, or says why not.
type Deliver =
    Arc<dyn Fn(&mut World, Entity, Origin, &[u8]) -> Result<(), Rejection> + Send + Sync>;

/// An RPC, with its Rust type erased.
#[derive(Clone)]
pub(crate) struct RpcType {
    pub descriptor: MessageDescriptor,
    pub reply: Option<MessageDescriptor>,
    pub channel: u8,
    pub unreliable: bool,
    pub world_bound: bool,
    /// Whether it must not share a tick with other types of its channel.
    pub keeps_order: bool,
    pub per_second: f32,
    pub burst: u32,
    /// Set if clients may call it.
    pub deliver: Option<Deliver>,
    /// Set then too: finds this tick's calls that no plugin has refused so far.
    pub calls: Option<fn(&World, &MessageDescriptor) -> Vec<RawCall>>,
}

impl RpcType {
    pub fn new(descriptor: MessageDescriptor) -> Self {
        Self {
            descriptor,
            reply: None,
            channel: DEFAULT_CHANNEL,
            unreliable: false,
            world_bound: false,
            keeps_order: true,
            per_second: 100.0,
            burst: 500,
            deliver: None,
            calls: None,
        }
    }
}
