//! Best-effort messages between worlds, to whoever listens just now.

use std::{
    any::type_name,
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
    sync::Arc,
};

use bevy_app::App;
use bevy_ecs::{lifecycle::HookContext, prelude::*, system::SystemParam, world::DeferredWorld};
use evershard_protocol::{
    names,
    proto::{Described, placement::Broadcast},
};

use crate::{
    plugin_host::{Declarations, declare},
    world::Request,
};

/// For a message and its channel's name together.
const MAX_BYTES: usize = 4096;
const MAX_PER_TICK: usize = 256;

/// A name that all worlds share. It needs no creating.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Channel(String);

impl Channel {
    /// A channel such as `"guild:7"`.
    pub fn named(name: &str) -> Self {
        Self(format!("#{name}"))
    }

    /// The channel for whispers to the character of this name, in any letter case.
    pub fn character(name: &str) -> Self {
        Self(format!("@{}", names::key(name)))
    }

    pub(crate) fn carry<T: Described>(&self, message: &T) -> Broadcast {
        Broadcast {
            channel: self.0.clone(),
            kind: T::full_name(),
            payload: message.encode_to_vec().into(),
        }
    }
}

/// The channels that an entity hears. It is not saved. Insert another to change it.
#[derive(Component, Clone, Debug, PartialEq, Eq)]
#[component(immutable, on_insert = tune_in, on_discard = tune_out)]
pub struct Listening(BTreeSet<Channel>);

impl Listening {
    /// To these channels.
    pub fn to(channels: impl IntoIterator<Item = Channel>) -> Self {
        Self(channels.into_iter().collect())
    }

    /// The channels.
    pub fn channels(&self) -> impl Iterator<Item = &Channel> {
        self.0.iter()
    }
}

/// Adds channels to an [`App`].
pub trait ChannelAppExt {
    /// Has each `T` that is published where an entity of this world is [`Listening`] come as a
    /// [`Heard<T>`] message.
    fn hear<T: Described>(&mut self) -> &mut Self;
}

impl ChannelAppExt for App {
    fn hear<T: Described>(&mut self) -> &mut Self {
        let heard_type = HeardType {
            kind: T::full_name(),
            deliver: deliver_one::<T>,
        };
        let key = format!("the channel message `{}`", heard_type.kind);
        declare(self, key, type_name::<T>().into(), Arc::new(heard_type));
        self.add_message::<Heard<T>>()
    }
}

/// What was published on a channel, which this dereferences to.
#[derive(Message, Clone, Debug)]
pub struct Heard<T: Send + Sync + 'static> {
    /// Where it was published.
    pub channel: Channel,
    /// Those in this world who listen there. There is at least one.
    pub listeners: Vec<Entity>,
    message: T,
}

impl<T: Send + Sync> Deref for Heard<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.message
    }
}

/// Why a message was not published.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChannelError {
    /// The message and its channel's name are over 4 KiB.
    #[error("a message and its channel's name have at most {MAX_BYTES} bytes")]
    TooLarge,
    /// This world has published 256 messages in this tick.
    #[error("too much is being said; try again")]
    Busy,
}

/// Publishes on channels.
#[derive(SystemParam)]
pub struct Channels<'w> {
    airwaves: ResMut<'w, Airwaves>,
}

impl Channels<'_> {
    /// Sends a message to every world that listens, this one too, at the end of the tick. It
    /// arrives at most once, and does not wait for a commit, so it must carry nothing of value.
    pub fn publish<T: Described>(&mut self, on: &Channel, message: T) -> Result<(), ChannelError> {
        if on.0.len() + message.encoded_len() > MAX_BYTES {
            return Err(ChannelError::TooLarge);
        }
        if self.airwaves.published.len() == MAX_PER_TICK {
            return Err(ChannelError::Busy);
        }
        self.airwaves.published.push(on.carry(&message));
        Ok(())
    }
}

#[derive(Resource, Default)]
pub(crate) struct Airwaves {
    listeners: BTreeMap<Channel, BTreeSet<Entity>>,
    /// Since the last tick.
    retuned: BTreeSet<Channel>,
    published: Vec<Broadcast>,
}

impl Airwaves {
    pub fn take_requests(&mut self, requests: &mut Vec<Request>) {
        for channel in std::mem::take(&mut self.retuned) {
            requests.push(match self.listeners.contains_key(&channel) {
                true => Request::Listen(channel.0),
                false => Request::StopListening(channel.0),
            });
        }
        requests.extend(self.published.drain(..).map(Request::Broadcast));
    }
}

struct HeardType {
    kind: String,
    deliver: fn(&mut World, Channel, Vec<Entity>, &[u8]),
}

pub(crate) fn deliver(world: &mut World, broadcast: Broadcast) {
    let channel = Channel(broadcast.channel);
    let types = world.resource::<Declarations>().iter::<HeardType>();
    let deliver = (types.map(|(_, it)| it)).find(|it| it.kind == broadcast.kind);
    let listeners = world.resource::<Airwaves>().listeners.get(&channel);
    if let Some((&HeardType { deliver, .. }, listeners)) = deliver.zip(listeners) {
        let listeners = listeners.iter().copied().collect();
        deliver(world, channel, listeners, &broadcast.payload);
    }
}

fn deliver_one<T: Described>(
    world: &mut World,
    channel: Channel,
    listeners: Vec<Entity>,
    payload: &[u8],
) {
    match T::decode(payload) {
        Ok(message) => drop(world.write_message(Heard {
            channel,
            listeners,
            message,
        })),
        Err(error) => tracing::debug!(%error, "a message on a channel could not be read"),
    }
}

fn tune_in(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    let channels = world.get::<Listening>(entity).cloned();
    let airwaves = &mut *world.resource_mut::<Airwaves>();
    for channel in channels.into_iter().flat_map(|it| it.0) {
        (airwaves.listeners.entry(channel.clone()).or_default()).insert(entity);
        airwaves.retuned.insert(channel);
    }
}

fn tune_out(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    let channels = world.get::<Listening>(entity).cloned();
    let airwaves = &mut *world.resource_mut::<Airwaves>();
    for channel in channels.into_iter().flat_map(|it| it.0) {
        if let Some(listeners) = airwaves.listeners.get_mut(&channel)
            && listeners.remove(&entity)
            && listeners.is_empty()
        {
            airwaves.listeners.remove(&channel);
            airwaves.retuned.insert(channel);
        }
    }
}
