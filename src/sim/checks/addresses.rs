//! At most one world is open for an actor's address, or for a copy of a map. Only an open world can
//! commit, so two could each spend the same state.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, bail};

use super::Observation;
use crate::sim::Saved;

pub fn check(observation: Observation<'_>, saved: &Arc<Saved>) -> Result<()> {
    let Observation::Stored(_) = observation else {
        return Ok(());
    };
    let mut open = BTreeMap::new();
    for row in saved.worlds.values() {
        if let Some(other) = open.insert(&row.key, row.id) {
            let (map, instance) = (&row.key.map, &row.key.instance);
            bail!(
                "{instance:?} of {map} is open as world {other} and as world {}",
                row.id
            );
        }
    }
    Ok(())
}
