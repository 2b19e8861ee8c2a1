use std::{
    any::{TypeId, type_name},
    sync::Arc,
};

use evershard_kernel::prelude::*;
use evershard_protocol::wire::{CHANNELS, short_name};
use prost_reflect::MessageDescriptor;

use super::{Call, Origin, Outgoing, RawCall, RpcType};
use crate::base::{Owner, Roles, descriptors};

/// How an RPC travels, and what a client's call has to satisfy.
pub struct RpcRules<T> {
    erased: RpcType,
    subject: Option<fn(&T) -> Option<StableId>>,
    role: Option<&'static str>,
    /// Most worlds never get it, so its queue is made on demand.
    pub(crate) is_rare: bool,
}

impl<T: Described> Default for RpcRules<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Described> RpcRules<T> {
    /// Reliable, on channel 1, at up to 100 calls a second in bursts of 500.
    pub fn new() -> Self {
        Self {
            erased: RpcType::new(descriptors::of::<T>()),
            subject: None,
            role: None,
            is_rare: false,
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

    /// Refuses a call unless the caller's [`Roles`] have this one.
    #[must_use]
    pub fn role(mut self, role: &'static str) -> Self {
        self.role = Some(role);
        self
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
        // A game's clients use one or two of the ways to move.
        self.is_rare = true;
        self
    }

    /// Lets clients call it, for as long as the plugin being built runs.
    pub(crate) fn accept(mut self, app: &mut App) {
        let (subject, role) = (self.subject, self.role);
        self.erased.calls = Some(calls::<T>);
        self.erased.deliver = Some(Arc::new(move |world, caller, origin, payload| {
            Roles::require(world, caller, role)?;
            deliver(world, caller, origin, payload, subject)
        }));
        match self.is_rare {
            true => add_on_demand::<Call<T>>(app),
            false => _ = app.add_message::<Call<T>>(),
        }
        self.declare(app);
    }

    pub(crate) fn declare(self, app: &mut App) {
        let key = format!("the RPC `{}`", short_name(&T::full_name()));
        let usage = self.erased.calls.map_or("sent only", |_| "accepted");
        let identity = format!("{}, {usage}", type_name::<T>());
        declare(app, key, &identity, self.erased);
    }
}

fn calls<T: Described>(world: &World, _: &MessageDescriptor) -> Vec<RawCall> {
    raw_calls(world, |message: &T| Some(message.encode_to_vec()))
}

/// This tick's calls that have not been refused, and that `encode` gives a payload for.
pub(super) fn raw_calls<T: Send + Sync + 'static>(
    world: &World,
    encode: impl Fn(&T) -> Option<Vec<u8>>,
) -> Vec<RawCall> {
    let outgoing = world.resource::<Outgoing>();
    let Some(queue) = world.get_resource::<Messages<Call<T>>>() else {
        return Vec::new();
    };
    let current = queue.iter_current_update_messages();
    let first_id = queue.oldest_message_count() + queue.len() - current.len();
    (first_id..)
        .zip(current)
        .filter(|(_, call)| !outgoing.has_refused(&call.origin))
        .filter_map(|(id, call)| {
            Some(RawCall {
                id: (TypeId::of::<Call<T>>(), id),
                origin: call.origin,
                payload: encode(call)?,
            })
        })
        .collect()
}

fn deliver<T: Described>(
    world: &mut World,
    caller: Entity,
    origin: Origin,
    payload: &[u8],
    subject: Option<fn(&T) -> Option<StableId>>,
) -> Result<(), Rejection> {
    let message = T::decode(payload).map_err(|_| format!("that is not a valid {}", T::NAME))?;
    if let Some(subject) = subject {
        let entity = subject(&message).and_then(|id| find_entity(world, id.id));
        let owner = entity.and_then(|entity| world.get::<Owner>(entity));
        // The same answer whether it exists or not, so that it reveals nothing hidden.
        if owner.is_none_or(|owner| owner.0.id != origin.character.0) {
            return Err("that is not yours".into());
        }
    }
    handlers::deliver(
        world,
        Call {
            caller,
            origin,
            message,
        },
    );
    Ok(())
}
