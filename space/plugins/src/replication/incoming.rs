//! Clients' calls.
//!
//! Bevy keeps messages in order only within one type. So that a channel's calls take effect in
//! the order in which they were made, a tick takes only a run of one type from each channel.

use std::{collections::BTreeSet, time::Duration};

use evershard_kernel::connections::{Connections, Received, close};
use evershard_protocol::{
    proto::{game::CloseReason, relay::Close, world},
    rate::{Rate, RateLimiter},
    wire::CHANNELS,
};

use super::{
    registry::Registry,
    view::{ClientView, ClientViews},
};
use crate::prelude::*;

/// A correct client has fewer calls unanswered than this.
const MAX_WAITING_CALLS: usize = 4096;
const MAX_WAITING_BYTES: usize = 4 << 20;
/// From one channel, so that a flood costs a tick little.
const CALLS_PER_TICK: usize = 64;

/// A client whose calls are being run.
struct Caller<'a> {
    index: usize,
    view: &'a mut ClientView,
}

pub(super) fn receive(world: &mut World) {
    let received = std::mem::take(&mut world.resource_mut::<Connections>().received);
    if received.is_empty() && world.resource::<ClientViews>().calling.is_empty() {
        return;
    }
    world.resource_scope(|world, views: Mut<ClientViews>| {
        let ClientViews { all, calling, .. } = views.into_inner();
        let mut evicted = BTreeSet::new();
        for message in received {
            let (index, address) = message.from;
            let view = all.get_mut(index).and_then(Option::as_mut);
            if let Some(view) = view.filter(|it| it.address == address && !evicted.contains(&index))
            {
                calling.insert(index);
                let character = view.character;
                if let Err(close) = queue(world, &mut Caller { index, view }, message) {
                    evicted.insert(index);
                    let mut connections = world.resource_mut::<Connections>();
                    connections.evictions.push((character, close));
                }
            }
        }
        calling.retain(|&index| {
            let Some(view) = &mut all[index] else {
                return false;
            };
            let mut caller = Caller { index, view };
            (0..CHANNELS).for_each(|channel| run_channel(world, &mut caller, channel));
            caller.view.inbound.waiting_count > 0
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
        let (channel, inbound) = (usize::from(rpc.channel), &mut caller.view.inbound);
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
    let waiting = &caller.view.inbound.waiting[usize::from(channel)];
    let Some(first) = waiting.front().map(|call| call.rpc) else {
        return;
    };
    let rpc = world.resource::<Registry>().rpc(first);
    let mixes = rpc.is_some_and(|rpc| !rpc.keeps_order);
    for _ in 0..CALLS_PER_TICK {
        let waiting = &mut caller.view.inbound.waiting[usize::from(channel)];
        let Some(call) = waiting.pop_front_if(|call| mixes || call.rpc == first) else {
            return;
        };
        let refusal = run(world, caller, &call, Some(channel))
            .err()
            .map(String::from);
        let view = &mut *caller.view;
        if let Some(mut borders) = world.get_resource_mut::<Borders>() {
            borders.callers.push(view.entity);
        }
        view.inbound.waiting_count -= 1;
        view.inbound.waiting_bytes -= call.payload.len();
        view.outcomes.push(world::Outcome {
            channel: channel.into(),
            number: call.number,
            refusal,
            reply: None,
        });
        if channel == 0 {
            view.settled = call.number;
        }
    }
}

fn run(
    world: &mut World,
    Caller { index, view }: &mut Caller,
    call: &world::Call,
    channel: Option<u8>,
) -> Result<(), Rejection> {
    let info = world.resource::<WorldInfo>();
    let (tick, registry) = (info.tick(), world.resource::<Registry>());
    let rpc = registry.rpc(call.rpc).ok_or("there is no such RPC")?;
    let (name, per_second) = (rpc.descriptor.name(), rpc.per_second);
    let deliver =
        (rpc.deliver.clone()).ok_or_else(|| format!("this world does not accept {name}"))?;
    let rate = Rate::per_second(per_second, rpc.burst);
    let full = (rate, RateLimiter::new(rate));
    let limiter = view.inbound.limiters.entry(call.rpc).or_insert(full);
    // Its plugin has been replaced.
    if limiter.0 != rate {
        *limiter = full;
    }
    let now = Duration::from_secs(tick) / info.tick_hz();
    (limiter.1.try_take(now))
        .map_err(|_| format!("too many {name} calls: the limit is {per_second} a second"))?;
    let seen_tick = Some(call.seen_tick.min(tick))
        .filter(|&it| it > 0)
        .unwrap_or(tick);
    let origin = Origin {
        character: view.character,
        connection: *index,
        rpc: call.rpc,
        channel,
        number: call.number,
        seen_tick,
    };
    deliver(world, view.entity, origin, &call.payload)
}
