//! What the market holds, for the sums of credits and goods, and that no auction ends twice.

use std::collections::BTreeSet;

use evershard::{
    CharacterId,
    client::Event,
    sim::{Invariant, Saved},
};

use super::super::protos::{Bid, Lot, Market, MarketNews, SellLot, market_news::Kind};

pub fn lots(saved: &Saved) -> impl Iterator<Item = (u64, Lot)> {
    (saved.in_actors::<Market>("market", "market")).flat_map(|(_, market)| market.lots)
}

/// In the market, and on their way to it or from it.
pub fn credits(saved: &Saved) -> u64 {
    let leading = lots(saved).map(|(_, it)| it.bid);
    let coming = saved.in_flight::<Bid>().map(|it| it.credits);
    let going = saved.in_flight::<MarketNews>().map(|it| it.credits);
    leading.chain(coming).chain(going).sum()
}

/// Likewise.
pub fn goods(saved: &Saved) -> impl Iterator<Item = (String, u64)> {
    let offered = lots(saved).filter(|(_, it)| !it.is_handed_over);
    let coming = saved.in_flight::<SellLot>().map(|it| (it.good, it.count));
    let going = saved
        .in_flight::<MarketNews>()
        .filter(|it| it.carries_goods);
    (offered.map(|(_, it)| (it.good, it.count)))
        .chain(coming)
        .chain(going.map(|it| (it.good, it.count)))
}

/// One player at most hears that a lot's goods are theirs, once, and the lot is then over for good.
#[derive(Clone, Default)]
pub struct AuctionsEndOnce {
    ended: BTreeSet<u64>,
}

impl Invariant for AuctionsEndOnce {
    fn heard(&mut self, _: CharacterId, event: &Event, saved: &Saved) -> Result<(), String> {
        let is_ending = |it: &MarketNews| [Kind::Won, Kind::Unsold].contains(&it.kind());
        match event.rpc().filter(is_ending) {
            Some(news) if !self.ended.insert(news.lot) => {
                Err(format!("lot {} has ended twice", news.lot))
            }
            Some(_) => self.saved(saved),
            None => Ok(()),
        }
    }

    fn saved(&mut self, saved: &Saved) -> Result<(), String> {
        match lots(saved).find(|(number, lot)| !lot.is_handed_over && self.ended.contains(number)) {
            Some((number, _)) => Err(format!("lot {number} has ended, and is on offer again")),
            None => Ok(()),
        }
    }
}
