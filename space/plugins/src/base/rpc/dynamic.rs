//! Clients' calls of RPCs that have only a descriptor, and no Rust type.

use std::sync::Arc;

use evershard_kernel::prelude::*;
use prost_reflect::{DynamicMessage, MessageDescriptor};

use super::{Call, RawCall, RpcType, rules::raw_calls};
use crate::base::Roles;

/// The calls of all such RPCs share one queue.
struct DynamicCall {
    descriptor: MessageDescriptor,
    payload: Vec<u8>,
}

/// Lets clients call an RPC, once that is declared.
pub(crate) fn accept_dynamic(app: &mut App, rpc: &mut RpcType, role: Option<String>) {
    app.add_message::<Call<DynamicCall>>();
    let descriptor = rpc.descriptor.clone();
    rpc.calls = Some(calls);
    rpc.deliver = Some(Arc::new(move |world, caller, origin, payload| {
        Roles::require(world, caller, role.as_deref())?;
        (DynamicMessage::decode(descriptor.clone(), payload))
            .map_err(|_| format!("that is not a valid {}", descriptor.name()))?;
        let (descriptor, payload) = (descriptor.clone(), payload.to_vec());
        let message = DynamicCall {
            descriptor,
            payload,
        };
        let call = Call {
            caller,
            origin,
            message,
        };
        handlers::deliver(world, call);
        Ok(())
    }));
}

fn calls(world: &World, descriptor: &MessageDescriptor) -> Vec<RawCall> {
    raw_calls(world, |call: &DynamicCall| {
        (call.descriptor == *descriptor).then(|| call.payload.clone())
    })
}
