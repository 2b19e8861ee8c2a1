//! A teleport that was committed is not undone: only its destination gets the character, unless
//! that has closed or has turned it away.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Observation, fencing::has_committed};
use crate::sim::Saved;

pub fn check(observation: Observation<'_>, saved: &Arc<Saved>) -> Result<()> {
    let Observation::Stored(before) = observation else {
        return Ok(());
    };
    for traveller in before.characters() {
        if let Some(destination) = traveller.record.place.destination
            && let Some(world) = saved.holder(traveller.id())
            && world != destination
            && saved.worlds.contains_key(&destination)
            && !has_committed(destination, before, saved)
        {
            bail!(
                "world {world} took character {}, which was on its way to world {destination}",
                traveller.id()
            );
        }
    }
    Ok(())
}
