//! References to entities that outlast a reload, and that clients understand.

use std::{collections::BTreeMap, ops::RangeBounds};

use bevy_ecs::{lifecycle::HookContext, prelude::*, system::SystemParam, world::DeferredWorld};
use evershard_protocol::ids::NetId;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::table_resource;

/// Below this are characters' ids.
const FIRST_RANDOM_ID: u64 = 1 << 48;
/// JavaScript holds every integer below this exactly.
const ID_LIMIT: u64 = 1 << 53;

/// Names an entity in saved and replicated messages: `evershard.StableId` in a .proto file.
///
/// A character's is the same in every world. Other entities get random ones, so an id that is
/// carried to another world, or outlives its entity, finds nothing. The default names none.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub struct StableId {
    /// The number that clients know the entity by.
    #[prost(uint64, tag = "1")]
    pub id: u64,
}

impl StableId {
    #[doc(hidden)]
    pub const FULL_NAME: &str = "evershard.StableId";

    /// Of the entity that stands for an actor.
    pub(crate) const ACTOR: Self = Self {
        id: FIRST_RANDOM_ID,
    };

    #[doc(hidden)]
    pub fn is_character(self) -> bool {
        self.id < FIRST_RANDOM_ID
    }
}

impl From<StableId> for NetId {
    fn from(stable: StableId) -> Self {
        Self(stable.id)
    }
}

impl From<NetId> for StableId {
    fn from(NetId(id): NetId) -> Self {
        Self { id }
    }
}

/// Turns entities into [`StableId`]s and back.
#[derive(SystemParam)]
pub struct StableIds<'w> {
    registry: ResMut<'w, IdRegistry>,
}

impl StableIds<'_> {
    /// The entity's id, which it gets now if it has none. It may be one that was just spawned.
    pub fn of(&mut self, entity: Entity) -> StableId {
        if let Some(id) = self.registry.id_of(entity) {
            return id;
        }
        self.registry.unmarked.push(entity);
        self.registry.assign(entity)
    }

    /// The entity that has this id, if it is in the world.
    pub fn entity(&self, id: StableId) -> Option<Entity> {
        self.registry.entity(id)
    }
}

/// Ties an entity's entry in the registry to its life.
#[derive(Component, Clone, Copy)]
#[component(immutable, on_insert = register, on_remove = unregister)]
pub struct Identified(pub StableId);

pub struct IdRegistry {
    entities: BTreeMap<StableId, Entity>,
    ids: BTreeMap<Entity, StableId>,
    /// Entities with an id and no [`Identified`] yet.
    unmarked: Vec<Entity>,
    random: Box<ChaCha8Rng>,
}

table_resource!(IdRegistry);

impl IdRegistry {
    pub fn new(seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        // Clients see these numbers, so they must tell nothing of `WorldRandom`'s.
        random.set_stream(1);
        Self {
            entities: BTreeMap::new(),
            ids: BTreeMap::new(),
            unmarked: Vec::new(),
            random: Box::new(random),
        }
    }

    pub fn entity(&self, id: StableId) -> Option<Entity> {
        self.entities.get(&id).copied()
    }

    pub fn id_of(&self, entity: Entity) -> Option<StableId> {
        self.ids.get(&entity).copied()
    }

    /// In the order of the ids, so characters come first.
    pub fn range(
        &self,
        ids: impl RangeBounds<StableId>,
    ) -> impl Iterator<Item = (StableId, Entity)> {
        self.entities.range(ids).map(|(&id, &entity)| (id, entity))
    }

    /// A number that clients may see, and that differs from load to load.
    pub fn draw(&mut self) -> u32 {
        self.random.random()
    }

    fn assign(&mut self, entity: Entity) -> StableId {
        loop {
            let id = StableId {
                id: self.random.random_range(FIRST_RANDOM_ID..ID_LIMIT),
            };
            if !self.entities.contains_key(&id) {
                self.insert(entity, id);
                return id;
            }
        }
    }

    fn insert(&mut self, entity: Entity, id: StableId) {
        self.entities.insert(id, entity);
        self.ids.insert(entity, id);
    }

    fn remove(&mut self, entity: Entity) {
        if let Some(id) = self.ids.remove(&entity) {
            self.entities.remove(&id);
        }
    }
}

/// The entity that has this id, if it is in the world.
pub fn find_entity(world: &World, id: u64) -> Option<Entity> {
    world.resource::<IdRegistry>().entity(StableId { id })
}

/// The id of a living entity, which it gets now if it has none.
pub fn identify(world: &mut World, entity: Entity) -> StableId {
    if let Some(&Identified(id)) = world.get(entity) {
        return id;
    }
    let mut registry = world.resource_mut::<IdRegistry>();
    let id = registry
        .id_of(entity)
        .unwrap_or_else(|| registry.assign(entity));
    world.entity_mut(entity).insert(Identified(id));
    id
}

/// Marks the entities that got an id during this tick, and forgets those that are gone already.
pub(crate) fn mark_new(world: &mut World) {
    for entity in std::mem::take(&mut world.resource_mut::<IdRegistry>().unmarked) {
        if world.get_entity(entity).is_ok() {
            identify(world, entity);
        } else {
            world.resource_mut::<IdRegistry>().remove(entity);
        }
    }
}

fn register(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    if let Some(&Identified(id)) = world.get(entity) {
        world.resource_mut::<IdRegistry>().insert(entity, id);
    }
}

fn unregister(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    world.resource_mut::<IdRegistry>().remove(entity);
}
