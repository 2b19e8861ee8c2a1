//! An older login never displaces a newer one, or enters after it. The newest can resume.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, bail};
use evershard_client::{CloseReason, Closed};
use evershard_protocol::ids::{AccountId, Epoch, WorldId};

use super::Observation;
use crate::sim::Saved;

#[derive(Default)]
pub struct LoginOrder {
    latest: BTreeMap<AccountId, Connected>,
}

#[derive(Clone, Copy)]
struct Connected {
    login: u64,
    attempt: u32,
    load: (WorldId, Epoch),
    tick: u64,
}

impl LoginOrder {
    pub fn check(&mut self, observation: Observation<'_>, saved: &Arc<Saved>) -> Result<()> {
        let Observation::Ticked(_, ticked) = observation else {
            return Ok(());
        };
        if !saved.is_current(ticked.id, ticked.epoch) {
            return Ok(());
        }
        for occupant in &ticked.occupants {
            let Some((login, attempt)) = occupant.connection else {
                continue;
            };
            let now = Connected {
                login,
                attempt,
                load: (ticked.id, ticked.epoch),
                tick: ticked.tick,
            };
            let Some(was) = self.latest.insert(occupant.account, now) else {
                continue;
            };
            // Attempts are not saved, so they are in order only within one stay.
            let took_over = was.load == now.load && was.tick + 1 == now.tick;
            if login < was.login || (took_over && login == was.login && attempt < was.attempt) {
                bail!(
                    "account {} plays as login {login}, attempt {attempt}, after login {}, \
                     attempt {}",
                    occupant.account,
                    was.login,
                    was.attempt
                );
            }
        }
        Ok(())
    }
}

/// Checks why the connection of an account's newest login ended, when it did not log out.
pub fn check_closing(closed: &Closed) -> Result<()> {
    match closed.reason {
        CloseReason::Displaced => bail!("its newest login was displaced"),
        // A client stops resuming long before its ticket expires, whatever the clocks say.
        CloseReason::BadTicket => bail!("its ticket was refused: {}", closed.message),
        _ => Ok(()),
    }
}
