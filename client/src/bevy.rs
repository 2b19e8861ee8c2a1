//! Mirrors a client's view into its own Bevy `World`.
//!
//! Add [`ClientPlugin`], name the types to mirror, and insert a [`Connection`] once a client has
//! entered. Each entity in view then has a [`Mirror`], a [`MirrorPose`] if it has a position, and
//! those of its components that were named. The mirror is brought up to date in `PreUpdate`.
//!
//! ```
//! use bevy_app::{App, Update};
//! use bevy_ecs::prelude::*;
//! use evershard_client::bevy::{ClientPlugin, MirrorAppExt, MirrorPose};
//!
//! #[derive(Component, prost::Message)]
//! struct Hull {
//!     #[prost(uint32, tag = "1")]
//!     hp: u32,
//! }
//! # impl prost::Name for Hull {
//! #     const NAME: &str = "Hull";
//! #     const PACKAGE: &str = "ships";
//! # }
//!
//! fn draw(ships: Query<(&MirrorPose, &Hull)>) {
//!     for (pose, hull) in &ships {
//!         println!("{} hp at {:?}", hull.hp, pose.0);
//!     }
//! }
//!
//! App::new().add_plugins(ClientPlugin).mirror::<Hull>().add_systems(Update, draw);
//! ```

use std::{collections::BTreeMap, ops::Deref};

use bevy_app::{App, Plugin, PreUpdate};
use bevy_ecs::prelude::*;
use bytes::Bytes;

use crate::{Client, Event, NetId, Pose, WorldEvent};

/// Keeps the mirror, and turns the client's events into messages.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClientPlugin;

/// The system that updates the mirror, in `PreUpdate`.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MirrorSystems;

/// The client to mirror, through which systems move and call. The plugin reads its events.
/// Removing it hangs up and empties the mirror.
#[derive(Resource, Debug)]
pub struct Connection(pub Client);

/// Marks the copy of an entity in view.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mirror(pub NetId);

/// Marks the copy of the client's own character.
#[derive(Component, Clone, Copy, Debug)]
pub struct Me;

/// Where to draw an entity: predicted for the own character, and interpolated for others.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
pub struct MirrorPose(pub Pose);

/// One of the client's events.
#[derive(Message, Clone, Debug)]
pub struct ClientEvent(pub Event);

/// The world has called this client.
#[derive(Message, Clone, Debug)]
pub struct Rpc<R: Send + Sync + 'static> {
    /// What it said.
    pub message: R,
    /// The copy of the entity that it is about, if that is still in view.
    pub entity: Option<Entity>,
    /// When it was called.
    pub tick: u64,
}

/// Finds the copy of an entity by its id.
#[derive(Resource, Default)]
pub struct Mirrors(BTreeMap<NetId, Copied>);

struct Copied {
    entity: Entity,
    /// The bytes that each mirrored component was last decoded from.
    components: Vec<Option<Bytes>>,
}

/// Names what is mirrored.
pub trait MirrorAppExt {
    /// Gives each copy a `C` while the view shows one on its entity.
    fn mirror<C: Component + prost::Name + Default>(&mut self) -> &mut Self;

    /// Writes an [`Rpc<R>`] message whenever the world calls with an `R`.
    fn receive<R: prost::Name + Default + 'static>(&mut self) -> &mut Self;
}

#[derive(Resource, Default)]
struct MirroredTypes {
    /// Each one's full name, and what sets it from bytes or removes it.
    components: Vec<(String, fn(&mut EntityWorldMut, Option<Bytes>))>,
    rpcs: BTreeMap<String, fn(&mut World, Bytes, Option<Entity>, u64)>,
}

/// One entity of the view, copied so that observers are free to use the client.
struct Seen {
    is_me: bool,
    pose: Option<Pose>,
    components: Vec<Option<Bytes>>,
}

impl Plugin for ClientPlugin {
    fn build(&self, app: &mut App) {
        app.init_resource::<Mirrors>()
            .init_resource::<MirroredTypes>()
            .add_message::<ClientEvent>()
            .add_systems(PreUpdate, update_mirror.in_set(MirrorSystems));
    }
}

impl MirrorAppExt for App {
    fn mirror<C: Component + prost::Name + Default>(&mut self) -> &mut Self {
        let mut types = self.world_mut().get_resource_or_init::<MirroredTypes>();
        types.components.push((C::full_name(), |entity, bytes| {
            match bytes.and_then(|bytes| C::decode(bytes).ok()) {
                Some(component) => entity.insert(component),
                None => entity.remove::<C>(),
            };
        }));
        self
    }

    fn receive<R: prost::Name + Default + 'static>(&mut self) -> &mut Self {
        let mut types = self.world_mut().get_resource_or_init::<MirroredTypes>();
        (types.rpcs).insert(R::full_name(), |world, payload, entity, tick| {
            if let Ok(message) = R::decode(payload) {
                world.write_message(Rpc {
                    message,
                    entity,
                    tick,
                });
            }
        });
        self.add_message::<Rpc<R>>()
    }
}

impl Mirrors {
    /// The copy of the entity with this id, if that is in view.
    pub fn get(&self, id: NetId) -> Option<Entity> {
        self.0.get(&id).map(|copied| copied.entity)
    }
}

impl Deref for Connection {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0
    }
}

/// Compares with the view rather than following events, so that dropped events do no harm.
fn update_mirror(world: &mut World) {
    world.resource_scope(|world, types: Mut<MirroredTypes>| {
        // Events first, so that the mirror is at least as new as they are.
        let client = world.get_resource::<Connection>();
        let events: Vec<Event> = std::iter::from_fn(|| client?.try_event()).collect();
        let seen = client.map_or_else(BTreeMap::new, |client| look(client, &types));
        despawn_unseen(world, &seen);
        for (id, seen) in seen {
            copy(world, &types, id, seen);
        }
        for event in events {
            announce(world, &types, event);
        }
    });
}

fn look(client: &Client, types: &MirroredTypes) -> BTreeMap<NetId, Seen> {
    client.view(|view| {
        let tick = client.shown_tick();
        let seen = view.entities().map(|entity| {
            let is_me = entity.id() == view.my_id();
            let pose = if is_me {
                client.predicted_pose()
            } else {
                entity.pose_at(tick)
            };
            let components = types.components.iter().map(|(wanted, _)| {
                let found = entity.components().find(|(name, _)| name == wanted);
                found.map(|(_, bytes)| bytes.clone())
            });
            let seen = Seen {
                is_me,
                pose,
                components: components.collect(),
            };
            (entity.id(), seen)
        });
        seen.collect()
    })
}

fn despawn_unseen(world: &mut World, seen: &BTreeMap<NetId, Seen>) {
    let mut mirrors = world.resource_mut::<Mirrors>();
    let unseen = mirrors.0.extract_if(.., |id, _| !seen.contains_key(id));
    for (_, copied) in unseen.collect::<Vec<_>>() {
        // The application may have despawned it already.
        let _ = world.try_despawn(copied.entity);
    }
}

fn copy(world: &mut World, types: &MirroredTypes, id: NetId, seen: Seen) {
    let known = world.resource_mut::<Mirrors>().0.remove(&id);
    let known = known.filter(|copied| world.get_entity(copied.entity).is_ok());
    let (entity, before) = match known {
        Some(copied) => (copied.entity, copied.components),
        None => (world.spawn(Mirror(id)).id(), Vec::new()),
    };
    let components = seen.components.clone();
    (world.resource_mut::<Mirrors>().0).insert(id, Copied { entity, components });
    let Ok(mut entity) = world.get_entity_mut(entity) else {
        return;
    };
    match (seen.is_me, entity.contains::<Me>()) {
        (true, false) => _ = entity.insert(Me),
        (false, true) => _ = entity.remove::<Me>(),
        _ => {}
    }
    match seen.pose.map(MirrorPose) {
        pose if pose.as_ref() == entity.get() => {}
        Some(pose) => _ = entity.insert(pose),
        None => _ = entity.remove::<MirrorPose>(),
    }
    for (index, ((_, set), bytes)) in types.components.iter().zip(seen.components).enumerate() {
        if before.get(index).and_then(Option::as_ref) != bytes.as_ref() {
            set(&mut entity, bytes);
        }
    }
}

fn announce(world: &mut World, types: &MirroredTypes, event: Event) {
    if let Event::World(WorldEvent::Rpc {
        name,
        payload,
        entity,
        tick,
    }) = &event
        && let Some(write) = types.rpcs.get(name)
    {
        let entity = entity.and_then(|id| world.resource::<Mirrors>().get(id));
        write(world, payload.clone(), entity, *tick);
    }
    world.write_message(ClientEvent(event));
}
