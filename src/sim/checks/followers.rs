//! A follower is never doubled: the store has it with one character, and then in no world.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, bail};

use super::Observation;
use crate::sim::Saved;

pub fn check(observation: Observation<'_>, saved: &Arc<Saved>) -> Result<()> {
    let Observation::Stored(_) = observation else {
        return Ok(());
    };
    let mut leaders = BTreeMap::new();
    for character in saved.characters() {
        let leader = character.id();
        for id in character.follower_sections().map(|it| it.entity) {
            if let Some(other) = leaders.insert(id, leader) {
                bail!("follower {id} is saved with characters {other} and {leader}");
            }
            if let Some((key, _)) = saved.entities.iter().find(|(_, it)| it.contains_key(&id)) {
                bail!(
                    "follower {id} is saved with character {leader}, and in {}",
                    key.map
                );
            }
        }
    }
    Ok(())
}
