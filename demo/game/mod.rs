//! The sample game: small ships in asteroid fields.

pub mod bots;
#[cfg(feature = "testing")]
mod chains;
mod chat;
mod combat;
mod doors;
mod drones;
pub mod fame;
mod guilds;
#[cfg(feature = "testing")]
mod invariants;
mod market;
mod mines;
mod receipts;
mod shop;
#[cfg(feature = "testing")]
mod strays;
mod teams;
#[cfg(feature = "testing")]
mod vaults;
mod wallet;

pub mod protos {
    evershard::protos!();
}

use evershard::{
    prelude::*,
    social::{Friends, Guilds, Matchmaker, Parties, Queue},
};

pub fn ships() -> Game {
    let matchmaker = Matchmaker::default()
        .queue("duel", Queue::new("wreck", 2, 1))
        .queue("pairs", Queue::new("wreck", 2, 2));
    let game = Game::new("evershard")
        .assets(evershard::embed_assets!("$CARGO_MANIFEST_DIR/assets"))
        .page(evershard::embed_assets!("$CARGO_MANIFEST_DIR/demo/page"))
        .plugin("wallet", wallet::WalletPlugin)
        .plugin("teams", teams::TeamsPlugin)
        .plugin("mines", mines::MinesPlugin)
        .plugin("combat", combat::CombatPlugin)
        .plugin("drones", drones::DronesPlugin)
        .plugin("doors", doors::DoorsPlugin)
        .plugin("chat", chat::ChatPlugin)
        .plugin("fame", fame::FamePlugin)
        .plugin("shop", shop::ShopPlugin)
        .feature(Parties::default())
        .feature(Friends::default())
        .feature(Guilds::default())
        .plugin("guilds", guilds::GuildsPlugin)
        .actor("guild", guilds::BankPlugin)
        .feature(matchmaker)
        .allow_enter(|_, _| Ok(()))
        .bots(bots::behaviour());
    let game = market::add_to(game);
    #[cfg(feature = "testing")]
    let game = strays::add_to(chains::add_to(vaults::add_to(invariants::add_to(game))));
    game
}
