//! Clients' acknowledgements and calls.
//!
//! Bevy keeps messages in order only within one type. So that a channel's calls take effect in
//! the order in which they were made, a tick takes only a run of one type from each channel.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Deref,
};

use bevy_ecs::prelude::*;
use evershard_shared::{
    ids::CharacterId,
    proto::{game::CloseReason, world},
    wire::CHANNELS,
};

use super::{Sights, registry::Registry, sight::Sight};
use crate::{
    basics::WorldInfo,
    world::links::{Link, Links, Received},
};

/// A correct client has fewer calls unanswered than this.
const MAX_WAITING_CALLS: usize = 4096;
const MAX_WAITING_BYTES: usize = 4 << 20;
/// From one channel, so that a flood costs a tick little.
const CALLS_PER_TICK: usize = 64;

/// A client's call of the RPC `T`, which it dereferences to.
#[derive(Message, Clone, Debug)]
pub struct Call<T: Send + Sync + 'static> {
    /// The character whose client called.
    pub caller: Entity,
    pub(super) origin: Origin,
    message: T,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Origin {
    pub character: CharacterId,
    pub rpc: u32,
    /// `None` if it is unreliable.
    pub channel: Option<u8>,
    pub number: u64,
    pub seen_tick: u64,
}

impl<T: Send + Sync> Call<T> {
    pub(super) fn new(caller: Entity, origin: Origin, message: T) -> Self {
        Self {
            caller,
            origin,
            message,
        }
    }

    /// The tick that the player says they were looking at, for [`Rewind`](super::Rewind). It is
    /// never in the future.
    pub fn seen_tick(&self) -> u64 {
        self.origin.seen_tick
    }

    /// Rises with each call of its caller on its channel.
    pub(crate) fn number(&self) -> u64 {
        self.origin.number
    }
}

impl<T: Send + Sync> Deref for Call<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.message
    }
}

/// One client's calls.
#[derive(Default)]
pub(super) struct Inbound {
    waiting: [VecDeque<world::Call>; CHANNELS as usize],
    waiting_count: usize,
    waiting_bytes: usize,
    received: [u64; CHANNELS as usize],
    last_unreliable: u64,
    /// By RPC: how much of its burst is used, as of a tick.
    usage: BTreeMap<u32, (f32, u64)>,
    /// The last call on channel 0 that has run.
    pub settled: u64,
    /// Of this tick's reliable calls.
    pub outcomes: Vec<world::Outcome>,
}

pub(super) fn receive(world: &mut World) {
    world.resource_scope(|world, mut links: Mut<Links>| {
        world.resource_scope(|world, mut sights: Mut<Sights>| {
            let tick = world.resource::<WorldInfo>().tick();
            for (character, sight) in &mut sights.0 {
                if let Some(link) = links.by_character.get_mut(character) {
                    read_link(world, link, sight, tick);
                }
                if sight.inbound.waiting_count > 0 {
                    (0..CHANNELS).for_each(|channel| run_channel(world, sight, channel));
                }
            }
        });
    });
}

fn read_link(world: &mut World, link: &mut Link, sight: &mut Sight, tick: u64) {
    let mut unreliable_left = CALLS_PER_TICK;
    for Received { message, reliable } in std::mem::take(&mut link.received) {
        if let Some(ack) = &message.ack {
            sight.acknowledge(ack, tick);
        }
        for call in message.calls {
            let rpc = world.resource::<Registry>().rpc(call.rpc);
            let Some((channel, unreliable)) =
                rpc.map(|rpc| (usize::from(rpc.channel), rpc.unreliable))
            else {
                return link.evict(
                    CloseReason::ProtocolViolation,
                    "a call names no RPC of the schema",
                );
            };
            let inbound = &mut sight.inbound;
            if unreliable {
                if call.number > inbound.last_unreliable && unreliable_left > 0 {
                    (inbound.last_unreliable, unreliable_left) = (call.number, unreliable_left - 1);
                    let _nobody_to_tell = run(world, sight, &call, None);
                }
                continue;
            }
            if !reliable || call.number != inbound.received[channel] + 1 {
                return link.evict(
                    CloseReason::ProtocolViolation,
                    "a reliable call is out of order",
                );
            }
            inbound.received[channel] = call.number;
            (inbound.waiting_count, inbound.waiting_bytes) = (
                inbound.waiting_count + 1,
                inbound.waiting_bytes + call.payload.len(),
            );
            // A copy, or it would keep its gateway's whole message alive while it waits.
            inbound.waiting[channel].push_back(world::Call {
                payload: call.payload.to_vec().into(),
                ..call
            });
            if inbound.waiting_count > MAX_WAITING_CALLS
                || inbound.waiting_bytes > MAX_WAITING_BYTES
            {
                return link.evict(CloseReason::Flooding, "too many calls are waiting");
            }
        }
    }
}

fn run_channel(world: &mut World, sight: &mut Sight, channel: u8) {
    let Some(first) = sight.inbound.waiting[usize::from(channel)]
        .front()
        .map(|call| call.rpc)
    else {
        return;
    };
    let mixes = world
        .resource::<Registry>()
        .rpc(first)
        .is_some_and(|rpc| !rpc.keeps_order);
    for _ in 0..CALLS_PER_TICK {
        let Some(call) = sight.inbound.waiting[usize::from(channel)]
            .pop_front_if(|call| mixes || call.rpc == first)
        else {
            return;
        };
        let refusal = run(world, sight, &call, Some(channel)).err();
        let inbound = &mut sight.inbound;
        (inbound.waiting_count, inbound.waiting_bytes) = (
            inbound.waiting_count - 1,
            inbound.waiting_bytes - call.payload.len(),
        );
        inbound.outcomes.push(world::Outcome {
            channel: channel.into(),
            number: call.number,
            refusal,
            reply: None,
        });
        if channel == 0 {
            inbound.settled = call.number;
        }
    }
}

fn run(
    world: &mut World,
    sight: &mut Sight,
    call: &world::Call,
    channel: Option<u8>,
) -> Result<(), String> {
    let info = world.resource::<WorldInfo>();
    let (tick, tick_hz) = (info.tick(), info.tick_hz() as f32);
    let rpc = world
        .resource::<Registry>()
        .rpc(call.rpc)
        .ok_or("there is no such RPC")?;
    let deliver = rpc
        .deliver
        .clone()
        .ok_or_else(|| format!("this world does not accept {}", rpc.descriptor.name()))?;
    let (used, since) = sight.inbound.usage.entry(call.rpc).or_insert((0.0, tick));
    *used = (*used - (tick - std::mem::replace(since, tick)) as f32 * rpc.per_second / tick_hz)
        .max(0.0);
    if *used + 1.0 > rpc.burst.max(1) as f32 {
        return Err(format!(
            "too many {} calls: the limit is {} a second",
            rpc.descriptor.name(),
            rpc.per_second
        ));
    }
    *used += 1.0;
    let seen_tick = if call.seen_tick == 0 {
        tick
    } else {
        call.seen_tick.min(tick)
    };
    let origin = Origin {
        character: sight.character,
        rpc: call.rpc,
        channel,
        number: call.number,
        seen_tick,
    };
    deliver(world, sight.entity, origin, &call.payload)
}
