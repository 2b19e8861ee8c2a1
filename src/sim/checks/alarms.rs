//! An alarm fires in at most one tick that is committed, unless the game sets it again. That none
//! fails to fire is among the leftovers.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Result, bail};
use bevy_ecs::prelude::*;
use evershard_kernel::{Character, Ticked, WorldInfo};
use evershard_plugins::base::{AlarmFired, Alarms, WallTime, WorldAlarms};
use evershard_protocol::ids::{Epoch, WorldId};

use super::Observation;
use crate::sim::Saved;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Alarm {
    owner: String,
    name: String,
    at: WallTime,
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Fired,
    SetAgain,
}

#[derive(Default)]
pub struct FiredAlarms {
    /// For each load of a world, what its ticks did, with the commit that saves that, once it is cut.
    uncommitted: BTreeMap<(WorldId, Epoch), Vec<(Option<u64>, Change, Alarm)>>,
    fired: BTreeSet<Alarm>,
}

impl FiredAlarms {
    pub fn check(&mut self, observation: Observation<'_>, saved: &Arc<Saved>) -> Result<()> {
        match observation {
            Observation::Ticked(_, ticked) => self.note(ticked),
            Observation::Stored(_) => self.commit(saved)?,
            _ => {}
        }
        Ok(())
    }

    fn note(&mut self, ticked: &Ticked<'_>) {
        let world = &*ticked.world;
        let Some(messages) = world.get_resource::<Messages<AlarmFired>>() else {
            return;
        };
        let changes = self
            .uncommitted
            .entry((ticked.id, ticked.epoch))
            .or_default();
        let alarm = |entity, name: &str, at| Alarm {
            owner: owner(ticked, entity),
            name: name.to_owned(),
            at,
        };
        for fired in messages.get_cursor().read(messages) {
            let fired = alarm(fired.entity, &fired.name, fired.at);
            changes.push((None, Change::Fired, fired));
        }
        let mut of_entities = world.try_query::<(Entity, &Alarms)>();
        let of_entities = of_entities.iter_mut().flat_map(|it| it.iter(world));
        let of_world = world.get_resource::<WorldAlarms>().map(|it| (None, &**it));
        for (entity, alarms) in of_entities
            .map(|(entity, it)| (Some(entity), it))
            .chain(of_world)
        {
            for set in alarms.iter().map(|(name, at)| alarm(entity, name, at)) {
                if self.fired.contains(&set) || changes.iter().any(|it| it.2 == set) {
                    changes.push((None, Change::SetAgain, set));
                }
            }
        }
        for (commit, ..) in changes {
            *commit = commit.or(ticked.commit);
        }
    }

    fn commit(&mut self, saved: &Saved) -> Result<()> {
        (self.uncommitted).retain(|&(world, epoch), _| saved.is_current(world, epoch));
        for (&(world, _), changes) in &mut self.uncommitted {
            let committed = saved.progress(world).map_or(0, |(_, seq)| seq);
            let saved = changes.extract_if(.., |it| it.0.is_some_and(|seq| seq <= committed));
            for (_, change, alarm) in saved {
                if change == Change::SetAgain {
                    self.fired.remove(&alarm);
                } else if let Some(Alarm { owner, name, .. }) = self.fired.replace(alarm) {
                    bail!("the alarm {name:?} of {owner} has fired twice");
                }
            }
        }
        Ok(())
    }
}

fn owner(ticked: &Ticked<'_>, entity: Option<Entity>) -> String {
    if let Some(character) = entity.and_then(|it| ticked.world.get::<Character>(it)) {
        return format!("character {}", character.id());
    }
    let row = &ticked.world.resource::<WorldInfo>().row;
    // A dungeon's state goes with its world, and any other's stays under its key.
    let place = match row.dungeon {
        true => format!("world {}", row.id),
        false => format!("{:?} of {}", row.instance, row.map),
    };
    match entity.map(|it| (it, ticked.id_of(it))) {
        None => place,
        Some((_, Some(id))) => format!("entity {id} in {place}"),
        // It is not saved, or was despawned in this tick.
        Some((entity, None)) => format!(
            "{entity} at tick {} of epoch {} in {place}",
            ticked.tick, ticked.epoch
        ),
    }
}
