//! Closing a world deletes nothing, unless it is a dungeon that everyone has left.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::Observation;
use crate::sim::Saved;

pub fn check(observation: Observation<'_>, saved: &Arc<Saved>) -> Result<()> {
    let Observation::Stored(before) = observation else {
        return Ok(());
    };
    for closed in before
        .worlds
        .values()
        .filter(|row| !saved.worlds.contains_key(&row.id))
    {
        let was_left = before.characters().all(|it| it.world() != Some(closed.id));
        let count = |store: &Saved| store.entities.get(&closed.key).map_or(0, |it| it.len());
        if !(closed.dungeon && was_left) && count(saved) < count(before) {
            bail!(
                "closing world {} of {} deleted its state, which was still in use",
                closed.id,
                closed.key.map
            );
        }
    }
    Ok(())
}
