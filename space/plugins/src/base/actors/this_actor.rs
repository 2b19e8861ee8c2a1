use bevy_ecs::system::SystemParam;
use evershard_kernel::{actor::ActorState, prelude::*};
use evershard_protocol::actors::{Actor, kind_of_map};

/// The actor that a system runs in. In a map's world, a system that takes this fails.
#[derive(SystemParam)]
pub struct ThisActor<'w> {
    info: Res<'w, WorldInfo>,
    state: ResMut<'w, ActorState>,
}

impl ThisActor<'_> {
    /// Its address.
    pub fn address(&self) -> Actor {
        Actor::at(
            kind_of_map(&self.info.row.map).unwrap_or_default(),
            self.key(),
        )
    }

    /// Its key. A player may have chosen it, so treat it as text.
    pub fn key(&self) -> &str {
        &self.info.row.instance
    }

    /// The entity that stands for it: the reader of its letters, and the sender to give to
    /// `Mail::send`. What is saved on it is on it again after a reload.
    pub fn entity(&self) -> Entity {
        self.info.actor_entity.unwrap_or(Entity::PLACEHOLDER)
    }

    /// Deletes all its saved state, in the commit that has this tick's letters out. The letters that
    /// it has not read go back to their senders, and a later one finds a new actor at the address.
    ///
    /// Other systems still read the rest of this tick's letters, so decide after they have run.
    pub fn delete(&mut self) {
        self.state.is_deleted = true;
    }
}
