//! Works out which clients get each of a tick's calls.

use std::collections::BTreeMap;

use evershard_protocol::proto::world::{Outcome, Rpc};
use prost_reflect::{DynamicMessage, MessageDescriptor, ReflectMessage, Value};

use super::{
    hot::GONE,
    interest::Viewpoint,
    records::Records,
    registry::{Registry, can_name_entities},
    slots::Mark,
    view::{ClientView, ClientViews},
};
use crate::prelude::*;

/// A larger call does not fit a datagram, and is sent reliably.
const MAX_UNRELIABLE_BYTES: usize = 900;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reliability {
    Unreliable,
    Reliable { channel: u8 },
    Durable { channel: u8 },
}

/// A call, ready for each client to be checked against.
pub(super) struct Addressed {
    to: To,
    pub reliability: Reliability,
    pub rpc: Rpc,
    /// The records of the entities that it is about or names.
    pub named: Vec<u32>,
    /// Those who were sent it in the region that they come from.
    pub except: Vec<CharacterId>,
}

/// This tick's calls, in order.
#[derive(Default)]
pub(super) struct AddressedCalls {
    calls: Vec<Addressed>,
    /// Indices into `calls`.
    for_one: BTreeMap<CharacterId, Vec<usize>>,
    for_many: Vec<usize>,
}

impl AddressedCalls {
    /// Adds this tick's calls, and puts its answers into the callers' outcomes.
    pub fn add_all(
        &mut self,
        outgoing: &mut Outgoing,
        world: &World,
        registry: &mut Registry,
        views: &mut ClientViews,
    ) {
        for (origin, answer) in outgoing.answers.drain(..) {
            settle(registry, views, origin, answer);
        }
        for call in outgoing.calls.drain(..) {
            self.add(call, world, registry);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    fn add(&mut self, call: QueuedCall, world: &World, registry: &mut Registry) -> Option<()> {
        let (records, payload) = (world.resource::<Records>(), call.payload);
        let mut named = names_in(&call.descriptor, &payload, records);
        named.extend(call.subject.and_then(|subject| records.find(subject)));
        let rpc = registry.rpc_id(call.descriptor.full_name());
        let rpc = rpc.unwrap_or_else(|| registry.put_rpc(RpcType::new(call.descriptor)));
        let mut entity = 0;
        if let To::Viewers(subject) = call.to {
            named.insert(0, records.find(subject)?);
            entity = records.records[named[0] as usize].id.id;
        }
        let only = match call.to {
            To::Player(player) => Some(world.get::<Character>(player)?.id()),
            _ => None,
        };
        let rpc = Rpc {
            rpc,
            payload,
            entity,
        };
        self.push(registry, (call.to, only), rpc, named, call.durable)
            .map(drop)
    }

    /// Adds a call for those that `to` names, or for `only` one of them.
    pub fn push(
        &mut self,
        registry: &Registry,
        (to, only): (To, Option<CharacterId>),
        rpc: Rpc,
        named: Vec<u32>,
        durable: bool,
    ) -> Option<&mut Addressed> {
        let rules = registry.rpc(rpc.rpc)?;
        let list = only.map_or(&mut self.for_many, |it| self.for_one.entry(it).or_default());
        list.push(self.calls.len());
        let (channel, fits) = (rules.channel, rpc.payload.len() <= MAX_UNRELIABLE_BYTES);
        let reliability = match (durable, rules.unreliable && fits) {
            (true, _) => Reliability::Durable { channel },
            (false, true) => Reliability::Unreliable,
            (false, false) => Reliability::Reliable { channel },
        };
        Some(self.calls.push_mut(Addressed {
            to,
            reliability,
            rpc,
            named,
            except: Vec::new(),
        }))
    }

    /// Call it before the scan, which forgets the entities that were despawned this tick.
    pub fn for_client(&self, view: &ClientView, from: &Viewpoint) -> Vec<&Addressed> {
        let own = (self.for_one.get(&view.character)).map_or(&[][..], Vec::as_slice);
        if own.is_empty() && self.for_many.is_empty() {
            return Vec::new();
        }
        let has = |record: u32, mark: Mark| {
            let slot = view.slots.find(record);
            slot.is_some_and(|slot| view.slots.has(slot, mark))
        };
        let sees = |record: u32| {
            // The search is slow, and only matters in the margin.
            let in_range = from.is_in_range(record, false)
                || (from.is_in_range(record, true) && has(record, Mark::InRange));
            match from.records.hot.is(record, GONE) {
                true => has(record, Mark::Spawned),
                false => from.parts(record, in_range) != 0,
            }
        };
        let is_addressed = |call: &Addressed| match &call.to {
            To::Player(_) | To::Everyone | To::Region => true,
            To::Team(team) => from.team() == Some(team),
            To::Viewers(_) => sees(call.named[0]),
            To::InRange(point) => from.reaches(*point, false),
        };
        let is_allowed = |call: &Addressed| {
            call.named
                .iter()
                .all(|&record| from.parts(record, true) != 0 || sees(record))
        };
        let is_for_client = |&index: &usize| {
            let call = &self.calls[index];
            is_addressed(call) && is_allowed(call) && !call.except.contains(&view.character)
        };
        let candidates = self.for_many.iter().chain(own).copied();
        let mut indices: Vec<usize> = candidates.filter(is_for_client).collect();
        indices.sort_unstable();
        indices.iter().map(|&index| &self.calls[index]).collect()
    }
}

fn settle(registry: &Registry, views: &mut ClientViews, origin: Origin, answer: Answer) {
    let view = views
        .all
        .get_mut(origin.connection)
        .and_then(Option::as_mut);
    let outcomes = view
        .filter(|view| view.character == origin.character)
        .map(|view| &mut view.outcomes);
    let same = |outcome: &&mut Outcome| {
        (Some(outcome.channel), outcome.number) == (origin.channel.map(u32::from), origin.number)
    };
    let Some(outcome) = outcomes.and_then(|outcomes| outcomes.iter_mut().find(same)) else {
        return;
    };
    match answer {
        Answer::Refusal(reason) => outcome.refusal = Some(reason),
        Answer::Reply(given, bytes)
            if registry.rpc(origin.rpc).and_then(|rpc| rpc.reply.as_ref()) == Some(&given) =>
        {
            outcome.reply = Some(bytes);
        }
        Answer::Reply(given, _) => tracing::error!(
            reply = given.full_name(),
            "a reply was dropped: its call's rules do not name its type"
        ),
    }
}

/// The records of the entities that a message names.
pub(super) fn names_in(
    descriptor: &MessageDescriptor,
    payload: &[u8],
    records: &Records,
) -> Vec<u32> {
    fn search(value: &Value, found: &mut Vec<StableId>) {
        match value {
            Value::Message(message) if message.descriptor().full_name() == StableId::FULL_NAME => {
                found.extend(message.transcode_to::<StableId>());
            }
            Value::Message(message) => message.fields().for_each(|(_, value)| search(value, found)),
            Value::List(items) => items.iter().for_each(|item| search(item, found)),
            Value::Map(entries) => entries.values().for_each(|entry| search(entry, found)),
            _ => {}
        }
    }
    let mut found = Vec::new();
    if can_name_entities(descriptor)
        && let Ok(message) = DynamicMessage::decode(descriptor.clone(), payload)
    {
        search(&Value::Message(message), &mut found);
    }
    found.sort_unstable();
    found.iter().filter_map(|&id| records.find_id(id)).collect()
}
