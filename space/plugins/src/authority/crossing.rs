//! A grant goes on across a border, so that a client's own controller is not set back there.
//!
//! A `Delegation` holds closures, and cannot cross. The character's list of its grants does.

use std::collections::BTreeMap;

use evershard_protocol::proto::authority::Grant;

use super::{
    Change,
    holding::{Authorities, Term},
    transfer::Delegated,
};
use crate::prelude::*;

pub(super) struct CarriedGrant {
    character: Entity,
    grant: Grant,
    /// The ticks since the last region took its writes.
    missed: u64,
}

/// Those of the characters that have come across in this tick, by the id of each one's entity.
pub(super) fn carried_grants(world: &World) -> BTreeMap<u64, CarriedGrant> {
    let (mut carried, tick) = (BTreeMap::new(), world.resource::<WorldInfo>().tick());
    let newcomers = (world.get_resource::<Borders>().into_iter()).flat_map(|it| &it.newcomers);
    for newcomer in newcomers.filter(|it| it.arrived == tick) {
        let Some(character) = find_entity(world, newcomer.character.0) else {
            continue;
        };
        let grants = (world.get::<Authorities>(character).into_iter()).flat_map(|it| &it.grants);
        for grant in grants.filter(|it| !it.offered).cloned() {
            let missed = newcomer.missed;
            carried.insert(
                grant.entity,
                CarriedGrant {
                    character,
                    grant,
                    missed,
                },
            );
        }
    }
    carried
}

impl Delegated<'_> {
    /// Goes on in the same term, if the game has delegated the same components and allows it.
    pub fn resume(&mut self, carried: &CarriedGrant) {
        let (character, number) = (carried.character, carried.grant.term);
        let names = self.rules.fields.iter().map(|(field, _)| field.name());
        if self.holding.holder.is_some()
            || !names.eq(&carried.grant.components)
            || self.admit(character, false).is_err()
        {
            return;
        }
        if (self.holding.offer.take_if(|it| it.character == character)).is_none() {
            *self.pass.counts.entry(character).or_default() += 1;
        }
        let heard = self.info().tick();
        self.holding.holder = Some(Term {
            character,
            number,
            first: number,
            heard,
        });
        self.holding.last_term = Some(number);
        self.holding.known = self.read_fields();
        for known in &mut self.holding.known {
            known.tick = heard.saturating_sub(carried.missed);
        }
        self.tell(character, Change::Granted);
    }
}
