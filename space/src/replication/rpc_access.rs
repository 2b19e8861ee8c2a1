//! RPCs with their Rust types erased, for scripts.

use std::{
    any::{TypeId, type_name},
    sync::Arc,
};

use bevy_app::App;
use bevy_ecs::{prelude::*, system::RunSystemOnce};
use evershard_protocol::{ids::CharacterId, proto::Described};
use prost_reflect::{DynamicMessage, MessageDescriptor};

use super::{Call, Rpcs, To, incoming::Origin, outgoing::Outgoing};
use crate::{descriptors, handlers::DeliveryId, plugin_host::declare};

#[derive(Clone)]
pub(crate) struct RpcAccess {
    pub descriptor: MessageDescriptor,
    /// This tick's calls that no plugin has refused so far. Set if clients may call it.
    pub calls: Option<fn(&World) -> Vec<RawCall>>,
    /// The flag makes a call to one player durable.
    pub send: fn(&mut World, To, &DynamicMessage, bool),
}

/// A client's call, as protobuf bytes.
pub(crate) struct RawCall {
    origin: Origin,
    pub id: DeliveryId,
    pub payload: Vec<u8>,
}

impl RawCall {
    pub fn caller(&self) -> CharacterId {
        self.origin.character
    }

    /// Only in the tick in which it came.
    pub fn refuse(&self, world: &mut World, reason: &str) {
        (world.resource_mut::<Outgoing>()).refuse(self.origin, reason.to_owned());
    }
}

pub(super) fn expose<T: Described>(app: &mut App, accepted: bool) {
    let access = RpcAccess {
        descriptor: descriptors::of::<T>(),
        calls: accepted.then_some(calls::<T>),
        send: send::<T>,
    };
    let key = format!("scripts' access to the RPC `{}`", type_name::<T>());
    declare(app, key, String::new(), Arc::new(access));
}

fn calls<T: Described>(world: &World) -> Vec<RawCall> {
    let outgoing = world.resource::<Outgoing>();
    let Some(queue) = world.get_resource::<Messages<Call<T>>>() else {
        return Vec::new();
    };
    let current = queue.iter_current_update_messages();
    let first_id = queue.oldest_message_count() + queue.len() - current.len();
    (first_id..)
        .zip(current)
        .filter(|(_, call)| !outgoing.has_refused(&call.origin))
        .map(|(id, call)| RawCall {
            id: (TypeId::of::<Call<T>>(), id),
            origin: call.origin,
            payload: call.encode_to_vec(),
        })
        .collect()
}

fn send<T: Described>(world: &mut World, to: To, message: &DynamicMessage, durable: bool) {
    let send = move |In((to, message)): In<(To, T)>, mut rpcs: Rpcs| match to {
        To::Player(character) if durable => rpcs.send_durable(character, message),
        to => rpcs.send(to, message),
    };
    if let Ok(message) = message.transcode_to() {
        (world.run_system_once_with(send, (to, message))).expect("every world can queue calls");
    }
}
