//! Clients' calls.
//!
//! Bevy keeps messages in order only within one type. So that a channel's calls take effect in
//! the order in which they were made, a tick takes only a run of one type from each channel.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ops::Deref,
};

use bevy_ecs::prelude::*;
use evershard_protocol::{
    ids::CharacterId,
    proto::{game::CloseReason, relay::Close, world},
    wire::CHANNELS,
};

use super::{
    Outgoing,
    registry::Registry,
    sight::{Sight, Sights},
};
use crate::{
    basics::WorldInfo,
    handlers::Delivery,
    world::links::{Links, Received, close},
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
    pub(crate) origin: Origin,
    message: T,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    pub character: CharacterId,
    /// The index of its client's sight.
    pub sight: usize,
    pub rpc: u32,
    /// `None` if it is unreliable.
    pub channel: Option<u8>,
    /// Rises with each call of its caller on its channel.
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
}

impl<T: Send + Sync> Deref for Call<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.message
    }
}

impl<T: Send + Sync> Delivery for Call<T> {
    const IS_RETRIED: bool = false;

    fn subject(&self) -> Entity {
        self.caller
    }

    fn withdraw(world: &mut World, queue: &Messages<Self>, ids: &[usize]) {
        let mut outgoing = world.resource_mut::<Outgoing>();
        for (call, _) in ids.iter().filter_map(|&id| queue.get_message(id)) {
            // The error itself is for the log, since it may tell of what is hidden from the caller.
            if !outgoing.has_refused(&call.origin) {
                outgoing.refuse(call.origin, "the game failed to handle the call".into());
            }
        }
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
    /// How many unreliable calls have run, and in which tick.
    unreliable_run: (usize, u64),
    /// By RPC: how much of its burst is used, as of a tick.
    usage: BTreeMap<u32, (f32, u64)>,
}

/// A client whose calls are being run.
struct Caller<'a> {
    index: usize,
    sight: &'a mut Sight,
}

pub(super) fn receive(world: &mut World) {
    let received = std::mem::take(&mut world.resource_mut::<Links>().received);
    if received.is_empty() && world.resource::<Sights>().calling.is_empty() {
        return;
    }
    world.resource_scope(|world, sights: Mut<Sights>| {
        let Sights { all, calling, .. } = sights.into_inner();
        let mut evicted = BTreeSet::new();
        for message in received {
            let (index, address) = message.from;
            let sight = all.get_mut(index).and_then(Option::as_mut);
            if let Some(sight) =
                sight.filter(|it| it.address == address && !evicted.contains(&index))
            {
                calling.insert(index);
                let character = sight.character;
                if let Err(close) = queue(world, &mut Caller { index, sight }, message) {
                    evicted.insert(index);
                    let mut links = world.resource_mut::<Links>();
                    links.evictions.push((character, close));
                }
            }
        }
        calling.retain(|&index| {
            let Some(sight) = &mut all[index] else {
                return false;
            };
            let mut caller = Caller { index, sight };
            (0..CHANNELS).for_each(|channel| run_channel(world, &mut caller, channel));
            caller.sight.inbound.waiting_count > 0
        });
    });
}

/// Runs the unreliable calls at once. The error is why the client has to go.
fn queue(world: &mut World, caller: &mut Caller, message: Received) -> Result<(), Close> {
    let violation = |why| close(CloseReason::ProtocolViolation, why);
    let tick = world.resource::<WorldInfo>().tick();
    for call in message.calls {
        let rpc = world.resource::<Registry>().rpc(call.rpc);
        let rpc = rpc.ok_or_else(|| violation("a call names no RPC of the schema"))?;
        let (channel, inbound) = (usize::from(rpc.channel), &mut caller.sight.inbound);
        if rpc.unreliable {
            let (count, last_tick) = inbound.unreliable_run;
            let count = if last_tick == tick { count } else { 0 };
            if call.number > inbound.last_unreliable && count < CALLS_PER_TICK {
                (inbound.last_unreliable, inbound.unreliable_run) =
                    (call.number, (count + 1, tick));
                let _nobody_to_tell = run(world, caller, &call, None);
            }
            continue;
        }
        if !message.reliable || call.number != inbound.received[channel] + 1 {
            return Err(violation("a reliable call is out of order"));
        }
        inbound.received[channel] = call.number;
        inbound.waiting_count += 1;
        inbound.waiting_bytes += call.payload.len();
        inbound.waiting[channel].push_back(call);
        if inbound.waiting_count > MAX_WAITING_CALLS || inbound.waiting_bytes > MAX_WAITING_BYTES {
            return Err(close(CloseReason::Flooding, "too many calls are waiting"));
        }
    }
    Ok(())
}

fn run_channel(world: &mut World, caller: &mut Caller, channel: u8) {
    let waiting = &caller.sight.inbound.waiting[usize::from(channel)];
    let Some(first) = waiting.front().map(|call| call.rpc) else {
        return;
    };
    let rpc = world.resource::<Registry>().rpc(first);
    let mixes = rpc.is_some_and(|rpc| !rpc.keeps_order);
    for _ in 0..CALLS_PER_TICK {
        let waiting = &mut caller.sight.inbound.waiting[usize::from(channel)];
        let Some(call) = waiting.pop_front_if(|call| mixes || call.rpc == first) else {
            return;
        };
        let refusal = run(world, caller, &call, Some(channel)).err();
        let sight = &mut *caller.sight;
        sight.inbound.waiting_count -= 1;
        sight.inbound.waiting_bytes -= call.payload.len();
        sight.outcomes.push(world::Outcome {
            channel: channel.into(),
            number: call.number,
            refusal,
            reply: None,
        });
        if channel == 0 {
            sight.settled = call.number;
        }
    }
}

fn run(
    world: &mut World,
    Caller { index, sight }: &mut Caller,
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
        sight: *index,
        rpc: call.rpc,
        channel,
        number: call.number,
        seen_tick,
    };
    deliver(world, sight.entity, origin, &call.payload)
}
