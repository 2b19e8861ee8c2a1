//! No client sees what it may not. The game states who may see a component, separately from the
//! component's audience, and each value that reaches a real client is checked against that.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, bail};
use evershard_client::{Event, WorldEvent};
use evershard_kernel::Ticked;
use evershard_protocol::ids::{CharacterId, NetId, WorldId};

use super::Observation;
use crate::sim::{Saved, invariant::Secret};

pub struct Secrecy {
    secret: Secret,
    /// The latest tick at which each viewer was allowed to see each entity. A client does not know
    /// the epoch, so this is the highest tick of any epoch.
    allowed: BTreeMap<(WorldId, CharacterId, NetId), u64>,
}

impl Secrecy {
    pub fn new(secret: Secret) -> Self {
        let allowed = BTreeMap::new();
        Self { secret, allowed }
    }

    fn note_allowed(&mut self, ticked: &Ticked<'_>) {
        let world = &*ticked.world;
        let Some(component) = (self.secret.component)(world) else {
            return;
        };
        let having = world
            .archetypes()
            .iter()
            .filter(|it| it.contains(component));
        for subject in having
            .flat_map(|archetype| archetype.entities())
            .map(|it| it.id())
        {
            for viewer in &ticked.occupants {
                if (self.secret.may_see)(world, viewer.entity, subject)
                    && let Some(id) = ticked.id_of(subject)
                {
                    let until = self.allowed.entry((ticked.id, viewer.character, id));
                    let until = until.or_default();
                    *until = ticked.tick.max(*until);
                }
            }
        }
    }

    pub fn check(&mut self, observation: Observation<'_>, _: &Arc<Saved>) -> Result<()> {
        match observation {
            Observation::Ticked(_, ticked) => self.note_allowed(ticked),
            Observation::Heard(
                viewer,
                Some(world),
                Event::World(WorldEvent::Changed {
                    entity,
                    component,
                    tick,
                }),
            ) if *component == self.secret.name
                && self.allowed.get(&(world, viewer, *entity)) < Some(tick) =>
            {
                bail!("character {viewer} saw the {component} of entity {entity} in world {world}");
            }
            _ => {}
        }
        Ok(())
    }
}
