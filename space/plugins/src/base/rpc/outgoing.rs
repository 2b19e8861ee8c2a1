//! The calls that a world makes, and its answers to those that it was sent.

use std::collections::BTreeSet;

use bevy_ecs::system::SystemParam;
use bytes::Bytes;
use evershard_kernel::{
    handlers::{Deliveries, Delivery},
    prelude::*,
};
use evershard_protocol::wire::MAX_VALUE_BYTES;
use prost_reflect::MessageDescriptor;

use super::{Call, Origin};
use crate::base::{InTeam, descriptors};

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
    /// Everyone in the world. On a map in regions, that is all of them.
    Everyone,
    /// Everyone in this region, or in the world if it is none. It is for what each region says alike.
    Region,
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
        self.outgoing.send(to, &message);
    }

    /// Calls a client once this tick is committed, at most once. What it tells of is never lost.
    ///
    /// If 65,536 such calls or 64 MiB are waiting for the store, the world pauses until it answers.
    pub fn send_durable<T: Described>(&mut self, character: Entity, message: T) {
        self.schedule.wanted = true;
        self.outgoing.send(To::Player(character), &message).durable = true;
    }

    /// Passes a client's call on to all who see its character, that client included.
    pub fn pass_on<T: Described>(&mut self, call: &Call<T>) {
        self.outgoing.send(To::Viewers(call.caller), &**call);
    }

    /// Answers a call, in the tick in which it came, with the type that its [`RpcRules::reply`](super::RpcRules::reply) names.
    pub fn reply<T: Described, R: Described>(&mut self, call: &Call<T>, reply: R) {
        let answer = Answer::Reply(descriptors::of::<R>(), encode(&reply));
        self.outgoing.answers.push((call.origin, answer));
    }

    /// Tells the caller, in the tick in which its call came, that it was not applied, and why.
    /// A move that is refused by `Update`, or an `Enter`, then has no effect.
    pub fn refuse<T: Described>(&mut self, call: &Call<T>, reason: impl Into<String>) {
        self.outgoing.refuse(call.origin, reason.into());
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

pub(crate) enum Answer {
    Reply(MessageDescriptor, Bytes),
    Refusal(String),
}

pub(crate) struct QueuedCall {
    pub to: To,
    pub descriptor: MessageDescriptor,
    pub payload: Bytes,
    pub durable: bool,
    /// It counts as named, though the message has no `StableId`.
    pub subject: Option<Entity>,
}

/// This tick's calls and answers.
#[derive(Default)]
pub(crate) struct Outgoing {
    pub calls: Vec<QueuedCall>,
    pub answers: Vec<(Origin, Answer)>,
    refused: BTreeSet<Origin>,
}

table_resource!(Outgoing);

/// The systems that send what is [`Outgoing`]. Whatever they leave is dropped.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SendCalls;

impl Outgoing {
    pub fn send<T: Described>(&mut self, to: To, message: &T) -> &mut QueuedCall {
        self.send_encoded(to, descriptors::of::<T>(), encode(message))
    }

    pub fn send_encoded(
        &mut self,
        to: To,
        descriptor: MessageDescriptor,
        payload: Bytes,
    ) -> &mut QueuedCall {
        self.calls.push_mut(QueuedCall {
            to,
            descriptor,
            payload,
            durable: false,
            subject: None,
        })
    }

    pub fn refuse(&mut self, call: Origin, reason: String) {
        self.refused.insert(call);
        self.answers.push((call, Answer::Refusal(reason)));
    }

    pub fn has_refused(&self, call: &Origin) -> bool {
        self.refused.contains(call)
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

pub(in crate::base) fn add(app: &mut App) {
    let clear = |mut outgoing: ResMut<Outgoing>| *outgoing = Outgoing::default();
    Deliveries::count_as_harmless::<Outgoing>(app.world_mut());
    app.init_resource::<Outgoing>()
        .add_systems(Phase::Replicate, clear.after(SendCalls));
}
