//! The calls that a world makes, and its answers to those that it was sent.

use std::collections::{BTreeMap, BTreeSet};

use bevy_ecs::{prelude::*, system::SystemParam};
use bytes::Bytes;
use evershard_protocol::{
    ids::CharacterId,
    proto::{Described, world::Rpc},
    terrain::Point,
};
use prost_reflect::{DynamicMessage, MessageDescriptor, ReflectMessage, Value};

use super::{
    Call, InTeam, RpcRules,
    collect::MAX_VALUE_BYTES,
    incoming::Origin,
    interest::Viewpoint,
    pulses::GONE,
    records::Records,
    registry::{Registry, RpcType, can_name_entities},
    sight::{Sight, Sights},
    slots::Mark,
};
use crate::{
    basics::{Character, StableId},
    descriptors,
    world::commits::SaveSchedule,
};

/// A larger call does not fit a datagram, and is sent reliably.
const MAX_UNRELIABLE_BYTES: usize = 900;

/// Who gets a call. A client never gets one that names an entity hidden from it.
#[derive(Clone, Debug, PartialEq)]
pub enum To {
    /// This character's client.
    Player(Entity),
    /// Every character in this team.
    Team(InTeam),
    /// All who see this entity, which the call is then about. It may have been despawned this tick.
    Viewers(Entity),
    /// All whose view radius reaches this point.
    InRange(Point),
    /// Everyone in the world.
    Everyone,
}

/// Calls clients, and answers their calls. State that was changed before a reliable call, in the
/// same tick or earlier, is in the client's view when the call arrives.
#[derive(SystemParam)]
pub struct Rpcs<'w> {
    outgoing: ResMut<'w, Outgoing>,
    schedule: ResMut<'w, SaveSchedule>,
}

impl Rpcs<'_> {
    /// Calls clients at the end of this tick.
    ///
    /// # Panics
    ///
    /// If the message is over 2 MiB.
    pub fn send<T: Described>(&mut self, to: To, message: T) {
        self.queue(to, &message, false);
    }

    /// Calls a client once this tick is committed, at most once. What it tells of is never lost.
    ///
    /// If 65,536 such calls or 64 MiB are waiting for the store, the world pauses until it answers.
    pub fn send_durable<T: Described>(&mut self, character: Entity, message: T) {
        self.schedule.wanted = true;
        self.queue(To::Player(character), &message, true);
    }

    /// Passes a client's call on to all who see its character, that client included.
    pub fn pass_on<T: Described>(&mut self, call: &Call<T>) {
        self.queue(To::Viewers(call.caller), &**call, false);
    }

    /// Answers a call, in the tick in which it came, with the type that its [`RpcRules::reply`] names.
    pub fn reply<T: Described, R: Described>(&mut self, call: &Call<T>, reply: R) {
        let answer = Answer::Reply(descriptors::of::<R>(), encode(&reply));
        self.outgoing.answers.push((call.origin, answer));
    }

    /// Tells the caller, in the tick in which its call came, that it was not applied, and why.
    /// A move that is refused by `Update`, or an `Enter`, then has no effect.
    pub fn refuse<T: Described>(&mut self, call: &Call<T>, reason: impl Into<String>) {
        self.outgoing.refuse(call.origin, reason.into());
    }

    /// Calls one client, whose view then has the position of `subject` too.
    pub(crate) fn send_about<T: Described>(
        &mut self,
        character: Entity,
        subject: Entity,
        message: T,
    ) {
        self.queue(To::Player(character), &message, false).subject = Some(subject);
    }

    fn queue<T: Described>(&mut self, to: To, message: &T, durable: bool) -> &mut Queued {
        let by_default = RpcRules::<T>::new().into_type();
        self.outgoing.calls.push_mut(Queued {
            to,
            subject: None,
            payload: encode(message),
            durable,
            by_default,
        })
    }
}

fn encode<T: Described>(message: &T) -> Bytes {
    let bytes = message.encode_to_vec();
    assert!(
        bytes.len() <= MAX_VALUE_BYTES,
        "a {} has {} bytes; the limit is {MAX_VALUE_BYTES}",
        T::NAME,
        bytes.len()
    );
    bytes.into()
}

enum Answer {
    Reply(MessageDescriptor, Bytes),
    Refusal(String),
}

struct Queued {
    to: To,
    /// It counts as named, though the message has no `StableId`.
    subject: Option<Entity>,
    payload: Bytes,
    durable: bool,
    /// How it travels if no plugin has said.
    by_default: RpcType,
}

/// This tick's calls and answers.
#[derive(Resource, Default)]
pub(crate) struct Outgoing {
    calls: Vec<Queued>,
    answers: Vec<(Origin, Answer)>,
    refused: BTreeSet<Origin>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Carriage {
    Unreliable,
    Reliable { channel: u8 },
    Durable { channel: u8 },
}

/// A call, ready for each client to be checked against.
pub(super) struct Addressed {
    to: To,
    pub carriage: Carriage,
    pub rpc: Rpc,
    /// The records of the entities that it is about or names.
    pub named: Vec<u32>,
}

/// This tick's calls, in order.
#[derive(Default)]
pub(super) struct Post {
    calls: Vec<Addressed>,
    /// Indices into `calls`.
    for_one: BTreeMap<CharacterId, Vec<usize>>,
    for_many: Vec<usize>,
}

impl Outgoing {
    pub fn clear(&mut self) {
        self.calls.clear();
        self.answers.clear();
        self.refused.clear();
    }

    pub fn refuse(&mut self, call: Origin, reason: String) {
        self.refused.insert(call);
        self.answers.push((call, Answer::Refusal(reason)));
    }

    pub fn has_refused(&self, call: &Origin) -> bool {
        self.refused.contains(call)
    }

    /// Puts the answers into the callers' outcomes, and addresses the calls.
    pub(super) fn sort(
        &mut self,
        world: &World,
        registry: &mut Registry,
        records: &Records,
        sights: &mut Sights,
    ) -> Post {
        for (origin, answer) in self.answers.drain(..) {
            settle(registry, sights, origin, answer);
        }
        let mut post = Post::default();
        for Queued {
            to,
            subject,
            payload,
            durable,
            by_default,
        } in self.calls.drain(..)
        {
            let mut named = names_in(&by_default.descriptor, &payload, records);
            named.extend(subject.and_then(|subject| records.find(subject)));
            let id = registry
                .rpc_id(by_default.descriptor.full_name())
                .unwrap_or_else(|| registry.put_rpc(by_default));
            let Some(&RpcType {
                channel,
                unreliable,
                ..
            }) = registry.rpc(id)
            else {
                continue;
            };
            let mut entity = 0;
            match &to {
                To::Player(player) => {
                    let Some(character) = world.get::<Character>(*player) else {
                        continue;
                    };
                    post.for_one
                        .entry(character.id())
                        .or_default()
                        .push(post.calls.len());
                }
                To::Viewers(subject) => {
                    let Some(record) = records.find(*subject) else {
                        continue;
                    };
                    entity = records.records[record as usize].id.id;
                    named.insert(0, record);
                    post.for_many.push(post.calls.len());
                }
                To::Team(_) | To::InRange(_) | To::Everyone => post.for_many.push(post.calls.len()),
            }
            let carriage = match (durable, unreliable && payload.len() <= MAX_UNRELIABLE_BYTES) {
                (true, _) => Carriage::Durable { channel },
                (false, true) => Carriage::Unreliable,
                (false, false) => Carriage::Reliable { channel },
            };
            post.calls.push(Addressed {
                to,
                carriage,
                rpc: Rpc {
                    rpc: id,
                    payload,
                    entity,
                },
                named,
            });
        }
        post
    }
}

impl Post {
    /// Call it before the survey, which forgets the entities that were despawned this tick.
    pub fn for_client(&self, sight: &Sight, from: &Viewpoint) -> Vec<&Addressed> {
        let own = self
            .for_one
            .get(&sight.character)
            .map_or(&[][..], Vec::as_slice);
        if own.is_empty() && self.for_many.is_empty() {
            return Vec::new();
        }
        let has = |record: u32, mark: Mark| {
            let slot = sight.slots.find(record);
            slot.is_some_and(|slot| sight.slots.has(slot, mark))
        };
        let sees = |record: u32| {
            // The search is slow, and only matters in the margin.
            let in_range = from.is_in_range(record, false)
                || (from.is_in_range(record, true) && has(record, Mark::InRange));
            match from.records.pulses.is(record, GONE) {
                true => has(record, Mark::Spawned),
                false => from.parts(record, in_range) != 0,
            }
        };
        let is_addressed = |call: &Addressed| match &call.to {
            To::Player(_) | To::Everyone => true,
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
            is_addressed(call) && is_allowed(call)
        };
        let candidates = self.for_many.iter().chain(own).copied();
        let mut indices: Vec<usize> = candidates.filter(is_for_client).collect();
        indices.sort_unstable();
        indices.iter().map(|&index| &self.calls[index]).collect()
    }
}

fn settle(registry: &Registry, sights: &mut Sights, origin: Origin, answer: Answer) {
    let sight = sights.all.get_mut(origin.sight).and_then(Option::as_mut);
    let outcomes = sight
        .filter(|sight| sight.character == origin.character)
        .map(|sight| &mut sight.outcomes);
    let same = |outcome: &&mut evershard_protocol::proto::world::Outcome| {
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
fn names_in(descriptor: &MessageDescriptor, payload: &[u8], records: &Records) -> Vec<u32> {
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
    found
        .into_iter()
        .filter_map(|id| records.find_id(id))
        .collect()
}
