//! The market as characters use it. What a letter carries leaves the hold or the wallet in the tick
//! that sends it, and goes in in the tick that reads it.

use std::{ops::RangeInclusive, time::Duration};

use evershard::{
    actors::*,
    bevy_ecs::{self, system::SystemParam},
    mail::*,
    prelude::*,
};

use super::super::protos::{
    Bid, BrowseMarket, Cargo, Market, MarketBoard, MarketNews, SellLot, Wallet, market_news::Kind,
};

const SECONDS: RangeInclusive<u32> = 5..=86_400;
/// So that a full market fits what an actor may publish.
const MAX_GOOD_BYTES: usize = 256;
/// A letter waits this long for room in the wallet or the hold.
const RETRY_DELAY: Duration = Duration::from_secs(10);

pub struct TradersPlugin;

impl Plugin for TradersPlugin {
    fn build(&self, app: &mut App) {
        app.replicate::<MarketBoard>(Audience::Owner)
            .watch::<Market>()
            .accept::<BrowseMarket>()
            .accept_with(RpcRules::<SellLot>::new().rate(5.0, 10))
            .accept_with(RpcRules::<Bid>::new().rate(5.0, 10))
            .accept_letters::<MarketNews>()
            .accept_letters::<SellLot>()
            .accept_letters::<Bid>()
            .add_systems(
                Update,
                (
                    show,
                    browse,
                    read_news,
                    take_lots_back,
                    take_bids_back,
                    sell,
                    bid,
                )
                    .chain(),
            );
    }
}

fn address() -> Actor {
    Actor::at("market", "main")
}

/// Only those who look watch, so the market can close while nobody does.
fn browse(mut calls: MessageReader<Call<BrowseMarket>>, mut commands: Commands) {
    for call in calls.read() {
        let mut caller = commands.entity(call.caller);
        match call.browsing {
            true => caller.insert_if_new(Watching::<Market>::actors([address()])),
            false => caller.remove::<(Watching<Market>, MarketBoard)>(),
        };
    }
}

fn show(mut news: MessageReader<Watched<Market>>, clock: WallClock, mut commands: Commands) {
    for Watched {
        watchers, value, ..
    } in news.read()
    {
        let board = MarketBoard {
            lots: value.clone().unwrap_or_default().lots,
            now: clock.now().unix_millis(),
        };
        for &watcher in watchers {
            commands.entity(watcher).try_insert(board.clone());
        }
    }
}

fn sell(
    mut calls: MessageReader<Call<SellLot>>,
    mut holds: Query<&mut Cargo>,
    (mut mail, mut rpcs): (Mail, Rpcs),
) -> Result {
    for call in calls.read() {
        let mut cargo = holds.get_mut(call.caller)?;
        let carried = cargo.goods.get(&call.good).copied().unwrap_or(0);
        let sent = match call {
            _ if !(1..=carried).contains(&call.count) => {
                Err(format!("you can sell 1 or more, and have {carried}"))
            }
            _ if call.good.len() > MAX_GOOD_BYTES => Err("the market does not take that".into()),
            _ if call.least_bid == 0 => Err("ask for 1 credit or more".into()),
            _ if !SECONDS.contains(&call.seconds) => {
                Err("an auction lasts from 5 seconds to a day".into())
            }
            _ => (mail.send(call.caller, address(), SellLot::clone(call)))
                .map_err(|it| it.to_string()),
        };
        match sent {
            Ok(()) if carried == call.count => _ = cargo.goods.remove(&call.good),
            Ok(()) => _ = cargo.goods.insert(call.good.clone(), carried - call.count),
            Err(why) => rpcs.refuse(call, why),
        }
    }
    Ok(())
}

fn bid(
    mut calls: MessageReader<Call<Bid>>,
    mut wallets: Query<&mut Wallet>,
    (mut mail, mut rpcs): (Mail, Rpcs),
) -> Result {
    for call in calls.read() {
        let mut wallet = wallets.get_mut(call.caller)?;
        let funds = wallet.credits;
        if !(1..=funds).contains(&call.credits) {
            rpcs.refuse(
                call,
                format!("you can bid 1 credit or more, and have {funds}"),
            );
            continue;
        }
        match mail.send(call.caller, address(), Bid::clone(call)) {
            Ok(()) => wallet.credits -= call.credits,
            Err(why) => rpcs.refuse(call, why.to_string()),
        }
    }
    Ok(())
}

#[derive(SystemParam)]
struct Receiving<'w, 's> {
    ships: Query<'w, 's, (&'static mut Wallet, &'static mut Cargo)>,
    mail: Mail<'w, 's>,
    rpcs: Rpcs<'w>,
}

impl Receiving<'_, '_> {
    /// Takes in what `news` carries, and tells the player once that is saved.
    fn take_in<T: Send + Sync>(&mut self, letter: &Letter<T>, news: MarketNews) -> Result {
        let (mut wallet, mut cargo) = self.ships.get_mut(letter.reader)?;
        let goods = if news.carries_goods { news.count } else { 0 };
        let carried = goods.checked_add(cargo.goods.get(&news.good).copied().unwrap_or(0));
        let Some((credits, carried)) = wallet.credits.checked_add(news.credits).zip(carried) else {
            self.mail.defer(letter, RETRY_DELAY);
            return Ok(());
        };
        wallet.credits = credits;
        if goods > 0 {
            cargo.goods.insert(news.good.clone(), carried);
        }
        self.rpcs.send_durable(letter.reader, news);
        Ok(())
    }
}

fn read_news(mut letters: MessageReader<Letter<MarketNews>>, mut receiving: Receiving) -> Result {
    (letters.read()).try_for_each(|letter| receiving.take_in(letter, MarketNews::clone(letter)))
}

fn take_lots_back(mut letters: MessageReader<Letter<SellLot>>, mut receiving: Receiving) -> Result {
    letters.read().try_for_each(|letter| {
        let news = MarketNews {
            kind: Kind::LotRefused.into(),
            good: letter.good.clone(),
            count: letter.count,
            carries_goods: true,
            ..MarketNews::default()
        };
        receiving.take_in(letter, news)
    })
}

fn take_bids_back(mut letters: MessageReader<Letter<Bid>>, mut receiving: Receiving) -> Result {
    letters.read().try_for_each(|letter| {
        let news = MarketNews {
            kind: Kind::BidRefused.into(),
            lot: letter.lot,
            credits: letter.credits,
            ..MarketNews::default()
        };
        receiving.take_in(letter, news)
    })
}
