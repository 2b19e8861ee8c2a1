//! What must hold whatever fails. `evershard sim` checks it.

use std::collections::BTreeMap;

use evershard::{
    CharacterId,
    client::Event,
    prelude::*,
    sim::{Invariant, Saved},
};

use super::{
    protos::{Gave, Payment, Spent, Wallet},
    teams::are_allies,
    wallet::FIRST_CREDITS,
};

pub fn credits_are_conserved(saved: &Saved) -> Result<(), String> {
    let wallets = (saved.characters()).filter_map(|character| character.get::<Wallet>("wallet"));
    let (total, issued) = wallets.fold((0, 0), |(total, issued), wallet| {
        (total + wallet.credits, issued + FIRST_CREDITS)
    });
    let posted: u64 = saved.letters::<Payment>().map(|(_, it)| it.credits).sum();
    if total + posted != issued {
        return Err(format!(
            "there are {total} credits and {posted} in the post, of {issued} issued"
        ));
    }
    Ok(())
}

/// A payment that its giver was told of is saved by then, and stays so.
#[derive(Clone, Default)]
pub struct PaymentsAreKept {
    told: BTreeMap<CharacterId, u64>,
}

impl Invariant for PaymentsAreKept {
    fn heard(&mut self, by: CharacterId, event: &Event, saved: &Saved) -> Result<(), String> {
        let Some(gave) = event.rpc::<Gave>() else {
            return Ok(());
        };
        *self.told.entry(by).or_default() += gave.credits;
        self.saved(saved)
    }

    fn saved(&mut self, saved: &Saved) -> Result<(), String> {
        for (&giver, &told) in &self.told {
            let spent = (saved.character(giver)).and_then(|giver| giver.get::<Spent>("spent"));
            let spent = spent.unwrap_or_default().credits;
            if spent < told {
                return Err(format!(
                    "character {giver} was told of {told} credits given, and {spent} are saved"
                ));
            }
        }
        Ok(())
    }
}

pub fn may_see_wallet(_: &World, viewer: Entity, ship: Entity) -> bool {
    viewer == ship
}

/// The ships that are here and on the side of its owner.
pub fn may_see_mine(world: &World, viewer: Entity, mine: Entity) -> bool {
    let owns_it = |ship: Entity| world.get::<Owner>(ship) == world.get::<Owner>(mine);
    let team = world.get::<InTeam>(viewer);
    owns_it(viewer)
        || team.is_some()
            && world.iter_entities().any(|ship| {
                ship.contains::<Character>() && owns_it(ship.id()) && are_allies(team, ship.get())
            })
}
