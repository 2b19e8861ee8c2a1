use std::ops::Deref;

use evershard_kernel::{handlers::DeliveryId, prelude::*};

/// A client's call of the RPC `T`, which it dereferences to.
#[derive(Message, Clone, Debug)]
pub struct Call<T: Send + Sync + 'static> {
    /// The character whose client called.
    pub caller: Entity,
    pub(crate) origin: Origin,
    pub(super) message: T,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    pub character: CharacterId,
    /// The index of its client's connection.
    pub connection: usize,
    pub rpc: u32,
    /// `None` if it is unreliable.
    pub channel: Option<u8>,
    /// Rises with each call of its caller on its channel.
    pub number: u64,
    pub seen_tick: u64,
}

impl<T: Send + Sync> Call<T> {
    /// The tick that the player says they were looking at, for [`Rewind`](crate::base::Rewind). It is
    /// never in the future.
    pub fn seen_tick(&self) -> u64 {
        self.origin.seen_tick
    }
}

impl<T: Send + Sync> Deref for Call<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.message
    }
}

/// A client's call, as protobuf bytes.
pub(crate) struct RawCall {
    pub origin: Origin,
    pub id: DeliveryId,
    pub payload: Vec<u8>,
}
