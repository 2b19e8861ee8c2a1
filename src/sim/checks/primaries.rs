//! On a map in regions, every saved entity has exactly one primary: the store has it in one region or
//! on its way to one, and no two current regions run it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Result, bail};
use evershard_kernel::{Character, WorldInfo, sections::Sections};
use evershard_protocol::{
    ids::{Epoch, NetId, WorldId},
    regions::{Region, TRANSFERS_PREFIX},
};

use super::Observation;
use crate::sim::Saved;

#[derive(Default)]
pub struct Primaries {
    /// The saved entities of each load of a region, at its latest tick.
    running: BTreeMap<(WorldId, Epoch), BTreeSet<NetId>>,
}

impl Primaries {
    pub fn check(&mut self, observation: Observation<'_>, saved: &Arc<Saved>) -> Result<()> {
        match observation {
            Observation::Stored(_) => check_store(saved),
            Observation::Ticked(_, ticked)
                if ticked.world.resource::<WorldInfo>().region().is_some() =>
            {
                let entities = ticked.world.iter_entities();
                let own =
                    entities.filter(|it| it.contains::<Sections>() && !it.contains::<Character>());
                let own = BTreeSet::from_iter(own.filter_map(|it| ticked.id_of(it.id())));
                let load = (ticked.id, ticked.epoch);
                self.running.insert(load, own);
                (self.running).retain(|&(world, epoch), _| saved.is_current(world, epoch));
                let Some(own) = self.running.get(&load) else {
                    return Ok(());
                };
                for ((other, _), theirs) in self.running.iter().filter(|(it, _)| **it != load) {
                    // A follower is in the old region's last tick, which may end after its release.
                    let is_follower = |id: &&NetId| {
                        saved
                            .characters()
                            .any(|it| it.follower_sections().any(|it| it.entity == id.0))
                    };
                    if let Some(id) = own.intersection(theirs).find(|it| !is_follower(it)) {
                        bail!("entity {id} runs in worlds {} and {other}", ticked.id);
                    }
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

fn check_store(saved: &Saved) -> Result<()> {
    let mut homes = BTreeMap::new();
    for (key, entities) in &saved.entities {
        let instance = key.instance.trim_start_matches(TRANSFERS_PREFIX);
        let ids = entities
            .keys()
            .filter(|&&id| id != 0 && Region::of_instance(instance).is_some());
        for id in ids {
            if let Some(other) = homes.insert(id, &key.instance) {
                bail!(
                    "entity {id} of {} is saved in {other} and in {}",
                    key.map,
                    key.instance
                );
            }
        }
    }
    Ok(())
}
