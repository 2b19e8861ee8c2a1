//! No client sees what it may not. The game states who may see a component, separately from the
//! component's audience, and each value that reaches a real client is checked against that.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Result, bail};
use bevy_ecs::entity::Entity;
use evershard_client::{Event, WorldEvent};
use evershard_kernel::{Ticked, WorldInfo};
use evershard_plugins::{
    base::{Audience, InTeam},
    replication::audience_of,
};
use evershard_protocol::ids::{CharacterId, NetId, WorldId};

use super::Observation;
use crate::sim::{Saved, invariant::Secret};

pub struct Secrecy {
    secret: Secret,
    /// The latest tick at which each viewer was allowed to see each entity. A client does not know
    /// the epoch, so this is the highest tick of any epoch.
    allowed: BTreeMap<(WorldId, CharacterId, NetId), u64>,
    across_borders: AcrossBorders,
}

impl Secrecy {
    pub fn new(secret: Secret) -> Self {
        Self {
            secret,
            allowed: BTreeMap::new(),
            across_borders: AcrossBorders::default(),
        }
    }

    fn note_allowed(&mut self, ticked: &Ticked<'_>) {
        let world = &*ticked.world;
        let is_region = world.resource::<WorldInfo>().region().is_some();
        if is_region {
            self.across_borders.note_viewers(ticked);
        }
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
            if is_region {
                self.across_borders
                    .note_subject(ticked, subject, &self.secret);
                continue;
            }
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

    fn allows(&self, world: WorldId, viewer: CharacterId, subject: NetId, tick: u64) -> bool {
        match self.across_borders.regions.contains(&world) {
            true => self.across_borders.allows(viewer, subject),
            false => self.allowed.get(&(world, viewer, subject)) >= Some(&tick),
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
            ) if *component == self.secret.name && !self.allows(world, viewer, *entity, *tick) => {
                bail!("character {viewer} saw the {component} of entity {entity} in world {world}");
            }
            _ => {}
        }
        Ok(())
    }
}

/// On a map in regions, a viewer and its subject may be in two worlds, and the game cannot be asked.
/// So a value has to have been allowed at some time: by the game while they were in one region, or
/// by its audience in its own region while the viewer was in another.
#[derive(Default)]
struct AcrossBorders {
    regions: BTreeSet<WorldId>,
    /// Every team that each character has been in.
    viewers: BTreeMap<CharacterId, BTreeSet<InTeam>>,
    allowed: BTreeSet<(CharacterId, NetId)>,
    /// Every team that each subject has been shown to.
    teams: BTreeMap<NetId, BTreeSet<InTeam>>,
    /// Those that were shown to all, while the game agreed for all who were there.
    public: BTreeSet<NetId>,
}

impl AcrossBorders {
    fn note_viewers(&mut self, ticked: &Ticked<'_>) {
        self.regions.insert(ticked.id);
        for viewer in &ticked.occupants {
            let teams = self.viewers.entry(viewer.character).or_default();
            teams.extend(ticked.world.get(viewer.entity).cloned());
        }
    }

    fn note_subject(
        &mut self,
        ticked: &Ticked<'_>,
        subject: Entity,
        secret: &Secret,
    ) -> Option<()> {
        let (world, id) = (&*ticked.world, ticked.id_of(subject)?);
        let allowed =
            (ticked.occupants.iter()).filter(|it| (secret.may_see)(world, it.entity, subject));
        let allowed = Vec::from_iter(allowed.map(|it| (it.character, id)));
        let (audience, owner, team) = audience_of(world, subject, &secret.name)?;
        let is_elsewhere =
            |it: &CharacterId| ticked.occupants.iter().all(|here| here.character != *it);
        let owner = owner.map(|it| CharacterId(it.id)).filter(is_elsewhere);
        self.allowed.extend(owner.map(|it| (it, id)));
        match audience {
            Audience::Team => self.teams.entry(id).or_default().extend(team),
            Audience::InRange | Audience::Everyone if allowed.len() == ticked.occupants.len() => {
                self.public.insert(id);
            }
            _ => {}
        }
        self.allowed.extend(allowed);
        Some(())
    }

    fn allows(&self, viewer: CharacterId, subject: NetId) -> bool {
        let teams = self.viewers.get(&viewer).zip(self.teams.get(&subject));
        self.allowed.contains(&(viewer, subject))
            || self.public.contains(&subject)
            || teams.is_some_and(|(own, shown_to)| !own.is_disjoint(shown_to))
    }
}
