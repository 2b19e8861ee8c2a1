//! The market's actor. It holds each lot's goods and its leading bid until the lot's alarm.

use std::time::Duration;

use evershard::{CharacterId, actors::*, mail::*, prelude::*};

use super::super::protos::{Bid, Lot, Market, MarketNews, SellLot, market_news::Kind};

const MAX_LOTS: usize = 100;
const MAX_LOTS_OF_ONE_SELLER: usize = 5;
/// After a letter could not be sent, or found a full mailbox.
const RETRY_DELAY: Duration = Duration::from_secs(60);

pub struct AuctionsPlugin;

impl Plugin for AuctionsPlugin {
    fn build(&self, app: &mut App) {
        app.init_resource::<Market>()
            .persist_resource::<Market>("market")
            .publish::<Market>()
            .accept_letters::<SellLot>()
            .accept_letters::<Bid>()
            .accept_letters::<MarketNews>()
            .accept_alarms("lot")
            .add_systems(
                Update,
                (end_auctions, open_lots, take_bids, send_again).chain(),
            );
    }
}

fn sender<T: Send + Sync>(letter: &Letter<T>) -> Option<u64> {
    match letter.origin {
        LetterOrigin::Character { id, .. } => Some(id.0),
        _ => None,
    }
}

/// It carries nothing.
fn news(kind: Kind, number: u64, lot: &Lot) -> MarketNews {
    MarketNews {
        kind: kind.into(),
        lot: number,
        good: lot.good.clone(),
        count: lot.count,
        price: lot.bid,
        ..MarketNews::default()
    }
}

fn open_lots(
    mut letters: MessageReader<Letter<SellLot>>,
    (mut market, mut alarms): (ResMut<Market>, ResMut<WorldAlarms>),
    (clock, mut mail): (WallClock, Mail),
) -> Result {
    for letter in letters.read() {
        let Some(seller) = sender(letter) else {
            continue;
        };
        let own = market.lots.values().filter(|it| it.seller == seller);
        if market.lots.len() >= MAX_LOTS || own.count() >= MAX_LOTS_OF_ONE_SELLER {
            mail.send_back(letter)?;
            continue;
        }
        let ends = clock.now() + Duration::from_secs(letter.seconds.into());
        let lot = Lot {
            good: letter.good.clone(),
            count: letter.count,
            least_bid: letter.least_bid,
            seller,
            ends_at: ends.unix_millis(),
            ..Lot::default()
        };
        let number = market.last_number + 1;
        mail.reply(letter, news(Kind::Listed, number, &lot))?;
        market.last_number = number;
        market.lots.insert(number, lot);
        alarms.set(format!("lot:{number}"), ends);
    }
    Ok(())
}

fn take_bids(
    mut letters: MessageReader<Letter<Bid>>,
    mut market: ResMut<Market>,
    (clock, mut mail): (WallClock, Mail),
) -> Result {
    for letter in letters.read() {
        let Some(bidder) = sender(letter) else {
            continue;
        };
        let can_lead = |lot: &&Lot| {
            clock.now().unix_millis() < lot.ends_at
                && bidder != lot.seller
                && letter.credits >= lot.least_bid
                && letter.credits > lot.bid
        };
        let Some(old) = market.lots.get(&letter.lot).filter(can_lead).cloned() else {
            mail.send_back(letter)?;
            continue;
        };
        let bid = letter.credits;
        let lot = Lot {
            bid,
            bidder,
            ..old.clone()
        };
        if old.bid > 0 {
            let kind = if old.bidder == bidder {
                Kind::Raised
            } else {
                Kind::Outbid
            };
            let refund = MarketNews {
                credits: old.bid,
                ..news(kind, letter.lot, &lot)
            };
            mail.send(letter.reader, CharacterId(old.bidder), refund)?;
        }
        let leading = news(Kind::Leading, letter.lot, &lot);
        market.lots.insert(letter.lot, lot);
        // Last, since nothing is lost if it cannot be sent.
        mail.reply(letter, leading)?;
    }
    Ok(())
}

fn end_auctions(
    mut fired: MessageReader<AlarmFired>,
    (mut market, mut alarms): (ResMut<Market>, ResMut<WorldAlarms>),
    (actor, clock, mut mail): (ThisActor, WallClock, Mail),
) -> Result {
    for alarm in fired.read() {
        let Some(number) = alarm.name.strip_prefix("lot:") else {
            continue;
        };
        let number = number.parse()?;
        let lot = market.lots.get_mut(&number).ok_or("there is no such lot")?;
        match settle(number, lot, actor.entity(), &mut mail) {
            Ok(()) => _ = market.lots.remove(&number),
            Err(_) => alarms.set(&alarm.name, clock.now() + RETRY_DELAY),
        }
    }
    Ok(())
}

/// Each letter takes what it carries out of the lot, so after an error this can go on where it stopped.
fn settle(number: u64, lot: &mut Lot, market: Entity, mail: &mut Mail) -> Result<(), MailError> {
    if !lot.is_handed_over {
        let (kind, to) = match lot.bid {
            0 => (Kind::Unsold, lot.seller),
            _ => (Kind::Won, lot.bidder),
        };
        let goods = MarketNews {
            carries_goods: true,
            ..news(kind, number, lot)
        };
        mail.send(market, CharacterId(to), goods)?;
        lot.is_handed_over = true;
    }
    if lot.bid > 0 {
        let proceeds = MarketNews {
            credits: lot.bid,
            ..news(Kind::Sold, number, lot)
        };
        mail.send(market, CharacterId(lot.seller), proceeds)?;
    }
    Ok(())
}

/// What was owed to a character that has been deleted goes with it.
fn send_again(
    mut letters: MessageReader<Letter<MarketNews>>,
    (clock, mut mail): (WallClock, Mail),
) -> Result {
    for letter in letters.read() {
        let LetterOrigin::Returned {
            cause: ReturnCause::MailboxFull,
            ..
        } = letter.origin
        else {
            continue;
        };
        if clock.now() < letter.sent_at() + RETRY_DELAY {
            mail.defer(letter, RETRY_DELAY);
        } else if let Some(to) = letter.addressee() {
            mail.send(letter.reader, to, MarketNews::clone(letter))?;
        }
    }
    Ok(())
}
