//! A character lives in at most one current world: the one that the store says holds it. A world
//! that was superseded may go on ticking, since nothing that it does is saved.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, bail};
use evershard_protocol::ids::{Epoch, WorldId};

use super::Observation;
use crate::sim::{Machine, Saved};

#[derive(Default)]
pub struct SingleHome {
    /// Where each epoch runs, and its latest tick.
    loads: BTreeMap<(WorldId, Epoch), (Machine, u64)>,
}

impl SingleHome {
    pub fn check(&mut self, observation: Observation<'_>, saved: &Arc<Saved>) -> Result<()> {
        let Observation::Ticked(space, ticked) = observation else {
            return Ok(());
        };
        let (world, epoch, tick) = (ticked.id, ticked.epoch, ticked.tick);
        if let Some((first, last_tick)) = self.loads.insert((world, epoch), (space, tick))
            && (first != space || last_tick >= tick)
        {
            bail!("epoch {epoch} of world {world} was loaded twice, on {first} and on {space}");
        }
        if !saved.is_current(world, epoch) {
            return Ok(());
        }
        for occupant in &ticked.occupants {
            let (character, holder) = (occupant.character, saved.holder(occupant.character));
            if holder != Some(world) {
                let holder = holder.map_or("no world".into(), |other| format!("world {other}"));
                bail!("character {character} lives in world {world}, but {holder} holds it");
            }
        }
        Ok(())
    }
}
