//! Lots of goods, sold by auction across all worlds. One actor keeps the lots. Goods and credits
//! reach it and leave it by letter, so each is always in exactly one place.

mod auctions;
#[cfg(feature = "testing")]
pub mod invariants;
mod traders;

use evershard::prelude::*;

pub fn add_to(game: Game) -> Game {
    game.plugin("market", traders::TradersPlugin)
        .actor("market", auctions::AuctionsPlugin)
}
