use std::sync::Arc;

use bevy_ecs::{component::ComponentId, prelude::*};
use evershard_client::{Event, bots::Behaviour};
use evershard_kernel::PluginSpec;
use evershard_protocol::ids::CharacterId;

use super::Saved;

/// A promise of one game, which must hold whatever fails. Give it to
/// [`Game::invariant`](crate::Game::invariant). Each run starts with a clone, and an error ends
/// the run as a violation.
///
/// A closure over [`Saved`] is an invariant too.
pub trait Invariant: Send + Sync + 'static {
    /// Called after each transaction.
    fn saved(&mut self, saved: &Saved) -> Result<(), String> {
        let _ = saved;
        Ok(())
    }

    /// Called with each event of each client, as it arrives.
    fn heard(&mut self, by: CharacterId, event: &Event, saved: &Saved) -> Result<(), String> {
        let _ = (by, event, saved);
        Ok(())
    }
}

impl<F: FnMut(&Saved) -> Result<(), String> + Send + Sync + 'static> Invariant for F {
    fn saved(&mut self, saved: &Saved) -> Result<(), String> {
        self(saved)
    }
}

/// The invariants, secrets and workloads that a game has declared.
#[derive(Clone, Default)]
pub struct GameChecks {
    pub(super) invariants: Vec<(String, Arc<dyn Fn() -> Box<dyn Invariant> + Send + Sync>)>,
    pub(super) secrets: Vec<Secret>,
    pub(crate) workloads: Vec<PluginSpec>,
    pub(crate) bot_workloads: Vec<Behaviour>,
}

/// A component that only some may see.
#[derive(Clone)]
pub(super) struct Secret {
    pub name: String,
    pub component: fn(&World) -> Option<ComponentId>,
    /// Its arguments are the viewer and the entity that has the component.
    pub may_see: fn(&World, Entity, Entity) -> bool,
}

impl GameChecks {
    pub(crate) fn add_invariant(&mut self, name: String, invariant: impl Invariant + Clone) {
        (self.invariants).push((name, Arc::new(move || Box::new(invariant.clone()))));
    }

    pub(crate) fn add_secret<C: Component + prost::Name>(
        &mut self,
        may_see: fn(&World, Entity, Entity) -> bool,
    ) {
        self.secrets.push(Secret {
            name: C::full_name(),
            component: World::component_id::<C>,
            may_see,
        });
    }
}
