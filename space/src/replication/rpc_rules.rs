use std::{any::type_name, marker::PhantomData, sync::Arc};

use bevy_app::App;
use bevy_ecs::prelude::*;
use evershard_protocol::{
    proto::Described,
    wire::{CHANNELS, short_name},
};

use super::{
    incoming::{Call, Origin},
    registry::{Deliver, RpcType},
};
use crate::{
    basics::{Owner, StableId, stable_id::IdRegistry},
    descriptors, handlers,
    plugin_host::declare,
};

/// Movement has channel 0 to itself, so that nothing holds it up.
const DEFAULT_CHANNEL: u8 = 1;

/// How an RPC travels, and what a client's call has to satisfy.
pub struct RpcRules<T> {
    erased: RpcType,
    subject: Option<fn(&T) -> Option<StableId>>,
    message: PhantomData<fn() -> T>,
}

impl<T: Described> Default for RpcRules<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Described> RpcRules<T> {
    /// Reliable, on channel 1, at up to 100 calls a second in bursts of 500.
    pub fn new() -> Self {
        let erased = RpcType {
            descriptor: descriptors::of::<T>(),
            reply: None,
            channel: DEFAULT_CHANNEL,
            unreliable: false,
            world_bound: false,
            keeps_order: true,
            per_second: 100.0,
            burst: 500,
            deliver: None,
        };
        Self {
            erased,
            subject: None,
            message: PhantomData,
        }
    }

    /// Reliable calls keep their order within a channel, and never wait for another channel.
    ///
    /// # Panics
    ///
    /// Unless `channel` is from 1 to 5.
    #[must_use]
    pub fn channel(mut self, channel: u8) -> Self {
        assert!(
            (1..CHANNELS).contains(&channel),
            "a channel is from 1 to {}, not {channel}",
            CHANNELS - 1
        );
        self.erased.channel = channel;
        self
    }

    /// In a datagram: it may be lost, and is dropped if a later one came first. A call to a
    /// client of over 900 bytes is sent reliably instead.
    #[must_use]
    pub fn unreliable(mut self) -> Self {
        self.erased.unreliable = true;
        self
    }

    /// Refuses a client's calls beyond this rate, once a burst is used up.
    #[must_use]
    pub fn rate(mut self, per_second: f32, burst: u32) -> Self {
        (self.erased.per_second, self.erased.burst) = (per_second, burst);
        self
    }

    /// Lets [`Rpcs::reply`](super::Rpcs::reply) answer a call with an `R`.
    #[must_use]
    pub fn reply<R: Described>(mut self) -> Self {
        self.erased.reply = Some(descriptors::of::<R>());
        self
    }

    /// Refuses a call unless the caller is the [`Owner`] of the entity that it names.
    #[must_use]
    pub fn on_owned(self, subject: fn(&T) -> Option<StableId>) -> Self {
        Self {
            subject: Some(subject),
            ..self
        }
    }

    /// For a call that names places or entities of one world: one that a teleport overtakes is
    /// refused, instead of being applied in the next world.
    #[must_use]
    pub fn world_bound(mut self) -> Self {
        self.erased.world_bound = true;
        self
    }

    /// On channel 0, where one system sorts the types out by [`Origin::number`].
    pub(crate) fn movement(mut self) -> Self {
        (self.erased.channel, self.erased.keeps_order) = (0, false);
        self
    }

    pub(super) fn into_type(self) -> RpcType {
        self.erased
    }

    pub(super) fn declare(self, app: &mut App, accepted: bool) {
        let Self {
            mut erased,
            subject,
            ..
        } = self;
        let deliver: Deliver = Arc::new(move |world, caller, origin, payload| {
            deliver(world, caller, origin, payload, subject)
        });
        erased.deliver = accepted.then_some(deliver);
        #[cfg(feature = "scripting")]
        super::rpc_access::expose::<T>(app, accepted);
        let key = format!("the RPC `{}`", short_name(erased.descriptor.full_name()));
        let identity = format!(
            "{}, {}",
            type_name::<T>(),
            if accepted { "accepted" } else { "sent only" }
        );
        declare(app, key, identity, Arc::new(erased));
    }
}

fn deliver<T: Described>(
    world: &mut World,
    caller: Entity,
    origin: Origin,
    payload: &[u8],
    subject: Option<fn(&T) -> Option<StableId>>,
) -> Result<(), String> {
    let message = T::decode(payload).map_err(|_| format!("that is not a valid {}", T::NAME))?;
    if let Some(subject) = subject {
        let entity = subject(&message).and_then(|id| world.resource::<IdRegistry>().entity(id));
        let owner = entity.and_then(|entity| world.get::<Owner>(entity));
        // The same answer whether it exists or not, so that it reveals nothing hidden.
        if owner.is_none_or(|owner| owner.0.id != origin.character.0) {
            return Err("that is not yours".into());
        }
    }
    handlers::deliver(world, Call::new(caller, origin, message));
    Ok(())
}
