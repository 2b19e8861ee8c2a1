//! What must hold whatever fails. `evershard sim` checks it.

use std::collections::BTreeMap;

use evershard::{
    CharacterId,
    client::Event,
    prelude::*,
    sim::{Invariant, Saved},
};

use super::{
    market::invariants::{self as market, AuctionsEndOnce},
    protos::{
        Bought, Cargo, Deposit, Drone, DroneIssued, Gave, GuildBank, GuildFunds, Mine, MineTeam,
        Payment, Purchases, Spent, Uncashed, Wallet, Withdrew,
    },
    teams::are_allies,
    wallet::FIRST_CREDITS,
};

pub fn add_to(game: Game) -> Game {
    game.invariant("credits", credits_are_conserved)
        .invariant("drones", drones_are_conserved)
        .invariant("payments", PaymentsAreKept::default())
        .invariant("goods", goods_are_conserved)
        .invariant("purchases", PurchasesAreKept::default())
        .invariant("auctions", AuctionsEndOnce::default())
        .secret::<Wallet>(is_own)
        .secret::<Cargo>(is_own)
        .secret::<GuildBank>(is_own)
        .secret::<Mine>(may_see_mine)
}

fn credits_are_conserved(saved: &Saved) -> Result<(), String> {
    let wallets = (saved.characters()).filter_map(|character| character.get::<Wallet>("wallet"));
    let (total, issued) = wallets.fold((0, 0), |(total, issued), wallet| {
        (total + wallet.credits, issued + FIRST_CREDITS)
    });
    let uncashed = (saved.characters()).filter_map(|it| it.get::<Uncashed>("uncashed"));
    let total = total + uncashed.flat_map(|it| it.credits).sum::<u64>();
    let total = total + purchases(saved).map(|it| it.credits).sum::<u64>();
    let total = total + market::credits(saved);
    let total = total + credits_of_guilds(saved);
    let posted: u64 = saved.letters::<Payment>().map(|(_, it)| it.credits).sum();
    if total + posted != issued {
        return Err(format!(
            "there are {total} credits and {posted} in the post, of {issued} issued"
        ));
    }
    Ok(())
}

/// In their banks, and on the way there and back.
fn credits_of_guilds(saved: &Saved) -> u64 {
    let banks = saved.in_actors::<GuildFunds>("guild", "funds");
    (banks.map(|(_, it)| it.credits))
        .chain(saved.in_flight::<Deposit>().map(|it| it.credits))
        .chain(saved.in_flight::<Withdrew>().map(|it| it.credits))
        .sum()
}

fn drones_are_conserved(saved: &Saved) -> Result<(), String> {
    let issued = (saved.characters()).filter_map(|it| it.get::<DroneIssued>("drone-issued"));
    let following = (saved.characters()).flat_map(|it| it.followers::<Drone>("drone"));
    let (issued, following) = (issued.count(), following.count());
    let parked = saved.in_worlds::<Drone>("drone").count();
    if following + parked != issued {
        return Err(format!(
            "{following} drones follow a pilot and {parked} are parked, of {issued} issued"
        ));
    }
    Ok(())
}

fn purchases(saved: &Saved) -> impl Iterator<Item = Purchases> {
    (saved.characters()).filter_map(|character| character.get("purchases"))
}

/// All that the shop has sold is in some hold or in the market, and nothing else is.
fn goods_are_conserved(saved: &Saved) -> Result<(), String> {
    let holds = (saved.characters()).filter_map(|character| character.get::<Cargo>("cargo"));
    let carried = add_up(
        holds
            .flat_map(|cargo| cargo.goods)
            .chain(market::goods(saved)),
    );
    let sold = add_up(purchases(saved).flat_map(|it| it.goods));
    if carried != sold {
        return Err(format!("there are {carried:?}, of {sold:?} sold"));
    }
    Ok(())
}

fn add_up(goods: impl Iterator<Item = (String, u64)>) -> BTreeMap<String, u64> {
    let mut totals = BTreeMap::new();
    for (good, count) in goods.filter(|&(_, count)| count > 0) {
        *totals.entry(good).or_default() += count;
    }
    totals
}

/// A purchase that its buyer was told of is saved by then, and stays so.
#[derive(Clone, Default)]
struct PurchasesAreKept {
    told: BTreeMap<(CharacterId, String), u64>,
}

impl Invariant for PurchasesAreKept {
    fn heard(&mut self, by: CharacterId, event: &Event, saved: &Saved) -> Result<(), String> {
        let Some(Bought { good, count }) = event.rpc() else {
            return Ok(());
        };
        *self.told.entry((by, good)).or_default() += count;
        self.saved(saved)
    }

    fn saved(&mut self, saved: &Saved) -> Result<(), String> {
        for ((buyer, good), &told) in &self.told {
            let all = (saved.character(*buyer)).and_then(|it| it.get::<Purchases>("purchases"));
            let bought = all.and_then(|it| it.goods.get(good).copied()).unwrap_or(0);
            if bought < told {
                return Err(format!(
                    "character {buyer} was told of {told} {good} bought, and {bought} are saved"
                ));
            }
        }
        Ok(())
    }
}

/// A payment that its giver was told of is saved by then, and stays so.
#[derive(Clone, Default)]
struct PaymentsAreKept {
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

fn is_own(_: &World, viewer: Entity, ship: Entity) -> bool {
    viewer == ship
}

/// Its owner, and the team that its owner is in, or was in on leaving.
fn may_see_mine(world: &World, viewer: Entity, mine: Entity) -> bool {
    let owns_it = |ship: Entity| world.get::<Owner>(ship) == world.get::<Owner>(mine);
    let Some(team) = world.get::<InTeam>(viewer) else {
        return owns_it(viewer);
    };
    let mut ships = world
        .iter_entities()
        .filter(|it| it.contains::<Character>());
    match ships.find(|ship| owns_it(ship.id())) {
        Some(owner) => are_allies(Some(team), owner.get()),
        None => (world.get::<MineTeam>(mine)).is_some_and(|side| side.name == team.name()),
    }
}
