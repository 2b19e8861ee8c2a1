//! `rpc`: calling clients.

use mlua::{Result, Table};
use prost_reflect::DynamicMessage;

use super::{Context, Key, Library, Place, entities::is_character, refuse};
use crate::prelude::*;

/// So that a script cannot fill its clients' queues within a tick.
const STEPS_PER_RPC: usize = 40;
const STEPS_PER_BROADCAST: usize = 1000;
const MAX_REASON_BYTES: usize = 1024;

pub(super) fn install(rpc: &Library) -> Result<()> {
    rpc.add("send", |context, (id, name, fields)| {
        let to = To::Player(player(&context, id)?);
        send(context, to, name, fields, false)
    })?;
    rpc.add("send_durable", |context, (id, name, fields)| {
        let to = To::Player(player(&context, id)?);
        send(context, to, name, fields, true)
    })?;
    rpc.add("send_viewers", |context, (id, name, fields)| {
        let to = To::Viewers(context.tx.entity(id)?);
        send(context, to, name, fields, false)
    })?;
    rpc.add("send_near", |context, (Place(point), name, fields)| {
        send(context, To::InRange(point), name, fields, false)
    })?;
    rpc.add("refuse", |context, reason: String| {
        if reason.len() > MAX_REASON_BYTES {
            return refuse(format!("a reason has at most {MAX_REASON_BYTES} bytes"));
        }
        let Some(call) = *context.tx.call() else {
            return refuse("rpc.refuse is for a handler of on.call");
        };
        (context.tx).later(move |world| world.resource_mut::<Outgoing>().refuse(call, reason));
        Ok(())
    })?;
    rpc.add("send_all", |context, (name, fields)| {
        // Every region runs the other handlers, and would say the same to the whole map.
        let to = (context.tx.call()).map_or(To::Region, |_| To::Everyone);
        send(context, to, name, fields, false)
    })
}

pub(super) fn player(context: &Context, id: f64) -> Result<Entity> {
    let entity = context.tx.entity(id)?;
    if !is_character(&context.tx.world, entity) {
        return refuse(format!("entity {id} is not a player"));
    }
    Ok(entity)
}

fn send(context: Context, to: To, Key(name): Key, fields: Table, durable: bool) -> Result<()> {
    context.charge(match to {
        To::Player(_) => STEPS_PER_RPC,
        _ => STEPS_PER_BROADCAST,
    })?;
    let rpc = context.tx.rpc(&name)?;
    let mut message = DynamicMessage::new(rpc.descriptor.clone());
    context.converter().patch(&mut message, &fields)?;
    context.tx.later(move |world| {
        world.resource_mut::<SaveSchedule>().wanted |= durable;
        let (mut outgoing, payload) = (world.resource_mut::<Outgoing>(), foreign::encode(&message));
        (outgoing.send_encoded(to, rpc.descriptor, payload.into())).durable = durable;
    });
    Ok(())
}
