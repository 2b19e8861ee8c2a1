//! No ticket is in two of the matchmaker's matches: not at once, and not after one has started.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, bail};
use evershard_plugins::base::social::RELATIONS_SECTION;
use evershard_protocol::proto::{
    social::queue_status::Stage,
    social_state::{Lineup, Relations, TicketId, TicketState},
};

use super::Observation;
use crate::sim::Saved;

/// The code of each ticket's match that has started.
#[derive(Default)]
pub struct Tickets(BTreeMap<TicketId, String>);

impl Tickets {
    pub fn check(&mut self, observation: Observation<'_>, saved: &Arc<Saved>) -> Result<()> {
        let Observation::Stored(_) = observation else {
            return Ok(());
        };
        let held = (saved.characters())
            .filter_map(|it| it.get::<Relations>(RELATIONS_SECTION)?.ticket?.state);
        for state in held.chain(saved.in_flight::<TicketState>()) {
            if state.stage == i32::from(Stage::Playing) {
                note(&mut self.0, state.id.unwrap_or_default(), &state.code)?;
            }
        }
        let mut matches = self.0.clone();
        for (_, Lineup { code, tickets }) in saved.in_actors("matchmaker", "evershard.lineup") {
            tickets
                .into_iter()
                .try_for_each(|ticket| note(&mut matches, ticket, &code))?;
        }
        Ok(())
    }
}

fn note(matches: &mut BTreeMap<TicketId, String>, ticket: TicketId, code: &str) -> Result<()> {
    match matches.insert(ticket, code.to_owned()) {
        Some(other) if other != code => bail!("{ticket:?} is in the matches {other} and {code}"),
        _ => Ok(()),
    }
}
