//! A client gets the character that it chose and no other, and no store but the cluster's is used.

use std::sync::Arc;

use super::{Checker, Finding, Observation};
use crate::sim::Saved;

pub struct Identity;

impl Checker for Identity {
    fn check(&mut self, observation: Observation<'_>, saved: &Arc<Saved>) -> Finding {
        match observation {
            // By name, since an id can be given out again after a restore.
            Observation::Entered(id, chosen) => match saved.character(id).map(|it| it.name()) {
                Some(name) if name == chosen => Ok(()),
                Some(name) => Err(format!("the client of {chosen} got the character {name}")),
                None => Err(format!(
                    "the client of {chosen} got a character that is not stored"
                )),
            },
            Observation::UsedOtherStore(dbmgr) => Err(format!(
                "{dbmgr} has put a player or a world in another cluster's store"
            )),
            _ => Ok(()),
        }
    }
}
