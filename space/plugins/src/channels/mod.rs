//! Best-effort messages between worlds, to whoever listens just now.

#[cfg(feature = "testing")]
mod testing;

use std::{
    any::type_name,
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
};

use bevy_ecs::{lifecycle::HookContext, system::SystemParam, world::DeferredWorld};
use evershard_protocol::{names, proto::placement::Broadcast};

use crate::prelude::*;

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

    fn carry<T: Described>(&self, message: &T) -> Broadcast {
        Broadcast {
            channel: self.0.clone(),
            kind: T::full_name(),
            payload: message.encode_to_vec().into(),
            ..Broadcast::default()
        }
    }
}

/// The channels that an entity hears. It is not saved. Insert another to change it.
#[derive(Component, Clone, Debug, PartialEq, Eq)]
#[component(immutable, on_insert = subscribe, on_discard = unsubscribe)]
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
        let heard_type = HeardType(deliver::<T>);
        declare(self, key(&T::full_name()), type_name::<T>(), heard_type);
        let listening = SubscriptionType {
            name: "channels".into(),
            get: |entity| {
                Some(
                    entity
                        .get::<Listening>()?
                        .0
                        .iter()
                        .map(|it| it.0.clone())
                        .collect(),
                )
            },
            set: |entity, names| _ = entity.insert(Listening::to(names.into_iter().map(Channel))),
        };
        listening.declare(self);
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
    broadcasts: ResMut<'w, Broadcasts>,
}

impl Channels<'_> {
    /// Sends a message to every world that listens, this one too, at the end of the tick. It
    /// arrives at most once, and does not wait for a commit, so it must carry nothing of value.
    pub fn publish<T: Described>(&mut self, on: &Channel, message: T) -> Result<(), ChannelError> {
        if on.0.len() + message.encoded_len() > MAX_BYTES {
            return Err(ChannelError::TooLarge);
        }
        if self.broadcasts.published.len() >= MAX_PER_TICK {
            return Err(ChannelError::Busy);
        }
        self.broadcasts.published.push(on.carry(&message));
        Ok(())
    }
}

#[derive(Default)]
struct Listeners(BTreeMap<Channel, BTreeSet<Entity>>);

table_resource!(Listeners);

struct HeardType(fn(&mut World, Channel, Vec<Entity>, &[u8]));

fn key(kind: &str) -> String {
    format!("the channel message `{kind}`")
}

struct ChannelHooks;

pub(crate) fn register(catalog: &mut Catalog) {
    catalog.add_hooks(&ChannelHooks);
}

impl Hooks for ChannelHooks {
    fn build(&self, app: &mut App) {
        app.init_resource::<Listeners>();
    }

    fn broadcast(&self, world: &mut World, broadcast: &Broadcast) {
        let channel = Channel(broadcast.channel.clone());
        let heard_type = world.resource::<Declarations>().get(&key(&broadcast.kind));
        let listeners = world.resource::<Listeners>().0.get(&channel);
        if let Some((&HeardType(deliver), listeners)) = heard_type.zip(listeners) {
            let listeners = listeners.iter().copied().collect();
            deliver(world, channel, listeners, &broadcast.payload);
        }
    }
}

fn deliver<T: Described>(
    world: &mut World,
    channel: Channel,
    listeners: Vec<Entity>,
    bytes: &[u8],
) {
    match T::decode(bytes) {
        Ok(message) => drop(world.write_message(Heard {
            channel,
            listeners,
            message,
        })),
        Err(error) => tracing::debug!(%error, "a message on a channel could not be read"),
    }
}

fn subscribe(world: DeferredWorld, context: HookContext) {
    update(world, context.entity, BTreeSet::insert);
}

fn unsubscribe(world: DeferredWorld, context: HookContext) {
    update(world, context.entity, |all, entity| all.remove(&entity));
}

/// Changes the listeners of each of an entity's channels.
fn update(
    mut world: DeferredWorld,
    entity: Entity,
    change: fn(&mut BTreeSet<Entity>, Entity) -> bool,
) {
    let channels = world.get::<Listening>(entity).cloned();
    for channel in channels.into_iter().flat_map(|it| it.0) {
        let all = &mut world.resource_mut::<Listeners>().0;
        let mut listeners = all.remove(&channel).unwrap_or_default();
        change(&mut listeners, entity);
        let is_wanted = !listeners.is_empty();
        all.extend(is_wanted.then(|| (channel.clone(), listeners)));
        (world.resource_mut::<Broadcasts>().subscriptions).insert(channel.0, is_wanted);
    }
}
