//! Closing a world deletes nothing, unless it is a dungeon that everyone has left.

use std::sync::Arc;

use super::{Checker, Finding, Observation};
use crate::sim::Saved;

pub struct Closing;

impl Checker for Closing {
    fn check(&mut self, observation: Observation<'_>, saved: &Arc<Saved>) -> Finding {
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
                return Err(format!(
                    "closing world {} of {} deleted its state, which was still in use",
                    closed.id, closed.key.map
                ));
            }
        }
        Ok(())
    }
}
