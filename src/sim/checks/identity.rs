//! A client gets the character that it chose and no other, and no store but the cluster's is used.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::Observation;
use crate::sim::Saved;

pub fn check(observation: Observation<'_>, saved: &Arc<Saved>) -> Result<()> {
    match observation {
        // By name, since an id can be given out again after a restore.
        Observation::Entered(id, chosen) => match saved.character(id).map(|it| it.name()) {
            Some(name) if name == chosen => Ok(()),
            Some(name) => bail!("the client of {chosen} got the character {name}"),
            None => bail!("the client of {chosen} got a character that is not stored"),
        },
        Observation::UsedOtherStore(dbmgr) => {
            bail!("{dbmgr} has put a player or a world in another cluster's store")
        }
        _ => Ok(()),
    }
}
