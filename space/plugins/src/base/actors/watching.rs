//! Follows what actors publish. A change is broadcast, which is quick but may be lost, so a world
//! also asks every few seconds for whatever is newer than what it has.

use std::{
    any::type_name,
    collections::{BTreeMap, BTreeSet},
    marker::PhantomData,
    time::Duration,
};

use bevy_time::Time;
use bytes::Bytes;
use evershard_kernel::{actor::ActorState, prelude::*};
use evershard_protocol::{
    actors::Actor,
    proto::{
        actors::{Publication, ReadPublications, Version},
        placement::Broadcast,
    },
};
use prost::{Message as _, Name as _};
use tracing::warn;

use crate::base::{CALL_TIMEOUT, regions::SubscriptionType};

pub(crate) const MAX_WATCHED_ACTORS: usize = 256;
const READ_INTERVAL: Duration = Duration::from_secs(3);
const ACTORS_PER_READ: usize = 4096;

/// The actors whose `T` an entity follows. They stay loaded for as long as it does. It is not saved.
/// Insert another to change it.
#[derive(Component, Clone, Debug, PartialEq, Eq)]
#[component(immutable)]
pub struct Watching<T: Send + Sync + 'static>(BTreeSet<Actor>, PhantomData<T>);

impl<T: Send + Sync> Watching<T> {
    /// These actors. Any past 256, and any address that no actor can have, is left out with a
    /// warning in the log.
    pub fn actors(actors: impl IntoIterator<Item = Actor>) -> Self {
        Self(actors.into_iter().collect(), PhantomData)
    }

    /// The actors.
    pub fn iter(&self) -> impl Iterator<Item = &Actor> {
        self.0.iter()
    }
}

/// What an actor has committed of a `T`: first as it is when an entity starts watching, and then each
/// time that it changes. Values in between may be skipped, and an older one never follows a newer.
#[derive(Message, Clone, Debug)]
pub struct Watched<T: Send + Sync + 'static> {
    /// Whose it is.
    pub actor: Actor,
    /// Those in this world for whom it is news. There is at least one.
    pub watchers: Vec<Entity>,
    /// `None` if the actor has no such resource, or has just deleted itself.
    pub value: Option<T>,
}

/// A value's full protobuf name.
type Kind = String;

/// A resource of the worlds that watch.
#[derive(Resource, Default)]
pub(crate) struct Watches(Box<State>);

#[derive(Default)]
struct State {
    actors: BTreeMap<Actor, Watch>,
    watchers: BTreeMap<(Kind, Entity), BTreeSet<Actor>>,
    /// For each value, the watchers that have not been shown it as it is.
    behind: BTreeMap<Kind, BTreeMap<Actor, BTreeSet<Entity>>>,
    /// The actors that have been watched since the last tick, or are no longer.
    changed: BTreeSet<Actor>,
    next_read: Duration,
}

#[derive(Default)]
struct Watch {
    latest: Option<(Version, BTreeMap<Kind, Bytes>)>,
    watchers: BTreeSet<(Kind, Entity)>,
}

impl Watches {
    /// Replaces the actors whose `kind` an entity watches.
    pub fn set(&mut self, kind: &str, watcher: Entity, new: BTreeSet<Actor>) {
        let State {
            actors,
            watchers,
            behind,
            changed,
            ..
        } = &mut *self.0;
        let key = (kind.to_owned(), watcher);
        let old = watchers.remove(&key).unwrap_or_default();
        for actor in old.difference(&new) {
            let watch = actors.entry(actor.clone()).or_default();
            watch.watchers.remove(&key);
            if watch.watchers.is_empty() {
                actors.remove(actor);
                changed.insert(actor.clone());
            }
            let waiting = behind.get_mut(kind).and_then(|it| it.get_mut(actor));
            waiting.map(|it| it.remove(&watcher));
        }
        for actor in new.difference(&old) {
            let watch = actors.entry(actor.clone()).or_default();
            watch.watchers.insert(key.clone());
            if watch.latest.is_some() {
                let of_kind = behind.entry(key.0.clone()).or_default();
                of_kind.entry(actor.clone()).or_default().insert(watcher);
            } else {
                changed.insert(actor.clone());
            }
        }
        watchers.extend((!new.is_empty()).then_some((key, new)));
    }

    /// Each value of this kind that is news to some watchers.
    pub fn take_news(&mut self, kind: &str) -> Vec<(Actor, Vec<Entity>, Option<Bytes>)> {
        let behind = self.0.behind.remove(kind).into_iter().flatten();
        let news = behind.filter(|(_, watchers)| !watchers.is_empty());
        let news = news.filter_map(|(actor, watchers)| {
            let value = self
                .0
                .actors
                .get(&actor)?
                .latest
                .as_ref()?
                .1
                .get(kind)
                .cloned();
            Some((actor, Vec::from_iter(watchers), value))
        });
        news.collect()
    }

    fn receive(&mut self, publication: Publication) -> Option<()> {
        let (actor, version) = (publication.actor.parse().ok()?, publication.version?);
        let State { actors, behind, .. } = &mut *self.0;
        let watch = actors.get_mut(&actor)?;
        if watch
            .latest
            .as_ref()
            .is_some_and(|(known, _)| *known >= version)
        {
            return None;
        }
        // Copies, or each would keep the whole message that it came in alive.
        let values = publication.values.into_iter();
        let values = BTreeMap::from_iter(values.map(|(kind, it)| (kind, Bytes::from(it.to_vec()))));
        for (kind, watcher) in &watch.watchers {
            if (watch.latest.as_ref()).is_none_or(|(_, old)| old.get(kind) != values.get(kind)) {
                let of_kind = behind.entry(kind.clone()).or_default();
                of_kind.entry(actor.clone()).or_default().insert(*watcher);
            }
        }
        watch.latest = Some((version, values));
        Some(())
    }
}

pub(super) fn add<T: Described>(app: &mut App) {
    app.add_message::<Watched<T>>()
        .add_systems(PreUpdate, show::<T>);
    add_watches(app, &T::full_name(), type_name::<T>());
    let watching = SubscriptionType {
        name: T::full_name(),
        get: |entity| {
            Some(
                entity
                    .get::<Watching<T>>()?
                    .iter()
                    .map(Actor::to_string)
                    .collect(),
            )
        },
        set: |entity, addresses| {
            let actors = addresses.iter().filter_map(|it| it.parse().ok());
            entity.insert(Watching::<T>::actors(actors));
        },
    };
    watching.declare(app);
}

/// Adds what every plugin that watches needs. Plugins that watch one `kind` share its news, so
/// they need the same `identity`.
pub(crate) fn add_watches(app: &mut App, kind: &str, identity: &str) {
    declare(app, format!("the watching of `{kind}`"), identity, ());
    app.init_resource::<Watches>().add_systems(Last, read);
}

fn show<T: Described>(
    (info, declarations): (Res<WorldInfo>, Res<Declarations>),
    mut generation: Local<u64>,
    mut watches: ResMut<Watches>,
    (all, mut removed): (
        Query<(Entity, Ref<Watching<T>>)>,
        RemovedComponents<Watching<T>>,
    ),
    mut messages: MessageWriter<Watched<T>>,
) {
    let kind = T::full_name();
    let has_restarted = *generation != declarations.generation();
    *generation = declarations.generation();
    for entity in removed.read().filter(|&it| !all.contains(it)) {
        watches.set(&kind, entity, BTreeSet::new());
    }
    for (entity, watching) in all.iter().filter(|it| has_restarted || it.1.is_changed()) {
        let possible = watching.iter().filter(|it| info.check_address(it).is_ok());
        let actors = BTreeSet::from_iter(possible.take(MAX_WATCHED_ACTORS).cloned());
        if let Some(first) = watching.0.difference(&actors).next() {
            let error = info.check_address(first).err().map(|it| it.to_string());
            let why = error.unwrap_or_else(|| format!("the limit is {MAX_WATCHED_ACTORS}"));
            warn!(
                kind,
                why, "an entity watches fewer actors than it was given"
            );
        }
        watches.set(&kind, entity, actors);
    }
    for (actor, watchers, value) in watches.take_news(&kind) {
        match value.map(T::decode).transpose() {
            Ok(value) => {
                _ = messages.write(Watched {
                    actor,
                    watchers,
                    value,
                })
            }
            Err(error) => warn!(%actor, kind, %error, "what an actor publishes cannot be read"),
        }
    }
}

fn read(
    (info, time, requests): (Res<WorldInfo>, Res<Time>, Res<Requests>),
    mut watches: ResMut<Watches>,
    mut broadcasts: ResMut<Broadcasts>,
    actor: Option<ResMut<ActorState>>,
) {
    let State {
        actors,
        changed,
        next_read,
        ..
    } = &mut *watches.0;
    let mut wanted = std::mem::take(changed);
    for actor in &wanted {
        (broadcasts.subscriptions).insert(actor.topic(), actors.contains_key(actor));
    }
    if time.elapsed() >= *next_read {
        *next_read = time.elapsed() + READ_INTERVAL;
        wanted.extend(actors.keys().cloned());
    }
    let known = |actor: &Actor| {
        let latest = actors.get(actor)?.latest.as_ref();
        Some((actor.to_string(), latest.map(|it| it.0).unwrap_or_default()))
    };
    for chunk in Vec::from_iter(wanted.iter().filter_map(known)).chunks(ACTORS_PER_READ) {
        let actors = chunk.iter().cloned().collect();
        requests.call(
            &ReadPublications { actors },
            CALL_TIMEOUT,
            |world, _, reply| {
                let publications = reply.into_iter().flat_map(|it| it.publications);
                publications.for_each(|it| receive(world, it));
            },
        );
    }
    if let Some(mut actor) = actor.filter(|_| !actors.is_empty()) {
        let left = next_read.saturating_sub(time.elapsed());
        actor.stay_awake_for(info.clock.peek() + left.as_millis() as u64);
    }
}

fn receive(world: &mut World, publication: Publication) {
    (world.get_resource_mut::<Watches>()).and_then(|mut it| it.receive(publication));
}

pub(in crate::base) fn hear_publication(world: &mut World, broadcast: &Broadcast) {
    if world.contains_resource::<Watches>()
        && broadcast.kind == Publication::full_name()
        && let Ok(publication) = Publication::decode(broadcast.payload.clone())
    {
        receive(world, publication);
    }
}

/// Forgets the watchers, which the plugins that still run then name again.
pub(in crate::base) fn restart_watches(world: &mut World) {
    if let Some(mut watches) = world.get_resource_mut::<Watches>() {
        for (kind, watcher) in Vec::from_iter(watches.0.watchers.keys().cloned()) {
            watches.set(&kind, watcher, BTreeSet::new());
        }
    }
}
