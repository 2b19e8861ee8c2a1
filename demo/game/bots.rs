//! Bots that mostly walk, and now and then trade, fight, talk or take a portal.

mod patrol;
mod social;

use std::time::Duration;

use evershard::{
    client::bots::{Behaviour, Bot, TurnError},
    prelude::*,
};
use tokio::time::sleep;

use super::protos::{
    Bid, BrowseMarket, Buy, CallDrone, Cargo, Give, GiveDrone, Good, JoinTeam, LayMine,
    MarketBoard, ParkDrone, Say, SellLot, SetFiring,
};

/// Only this many fly drones, so that a load test has about one moving entity for each bot.
const DRONE_PILOTS: usize = 16;
/// Only this many use the market, so that a load test is not one of a single actor.
const TRADERS: usize = 16;
/// Only this many join guilds, parties and queues, so that a load test stays on its maps.
const SOCIABLE_PILOTS: usize = 16;

/// Only this many keep to the expanse's corner, so that the others spread over its regions.
const PATROLS: usize = 16;

pub fn behaviour() -> Behaviour {
    Behaviour::new(take_turn)
}

async fn take_turn(bot: Bot) -> Result<(), TurnError> {
    let client = bot.client();
    match bot.random().below(50) {
        0..5 => {
            if let Some(to) = neighbour(&bot) {
                let credits = 1 + bot.random().below(3);
                client.call(&Give { to, credits })?;
            }
        }
        5..8 => {
            client.call(&SetFiring { firing: true })?;
            bot.wander().await?;
            client.call(&SetFiring { firing: false })?;
        }
        8 => _ = client.call(&LayMine {})?,
        9 => {
            let name = ["red", "blue"][bot.index() % 2].into();
            client.call(&JoinTeam { name })?;
        }
        10 => {
            let text = "Clear skies out here.".into();
            client.call(&Say { text })?;
        }
        11 => {
            let left_behind = neighbour(&bot);
            bot.take_portal().await?;
            // By mail. With no neighbour it goes to a name that nobody has, and comes back.
            let to = left_behind.unwrap_or_else(|| "the flying dutchman".into());
            client.call(&Give { to, credits: 1 })?;
        }
        12..16 => {
            let goods = client.view(|view| view.tables().get::<Good>("goods"));
            let goods = goods.unwrap_or_default();
            if let Some(good) = goods.get(bot.random().below(goods.len() as u64) as usize) {
                let (good, count) = (good.name.clone(), 1 + bot.random().below(2));
                client.call(&Buy { good, count })?;
            }
        }
        30..40 if bot.index() < TRADERS => trade(&bot).await?,
        16..30 if bot.index() < SOCIABLE_PILOTS => social::mingle(&bot, neighbour(&bot)).await?,
        40.. if bot.index() < DRONE_PILOTS => swap_drones(&bot).await?,
        _ => {}
    }
    if bot.index() < PATROLS
        && client.view(|view| view.map() == patrol::MAP)
        && bot.random().below(4) == 0
    {
        return patrol::patrol(&bot).await;
    }
    Ok(bot.wander().await?)
}

async fn swap_drones(bot: &Bot) -> Result<(), TurnError> {
    let client = bot.client();
    client.call(&CallDrone {})?;
    // Up to a little over the time between two commits.
    let pause = || sleep(Duration::from_millis(bot.random().below(1500)));
    pause().await;
    match neighbour(bot).filter(|_| bot.random().below(2) == 0) {
        Some(to) => _ = client.call(&GiveDrone { to })?,
        None => {
            client.call(&ParkDrone {})?;
            pause().await;
            client.call(&CallDrone {})?;
        }
    }
    Ok(())
}

/// Bids for a lot, or offers one. It browses only for a moment, so that the market also closes.
async fn trade(bot: &Bot) -> Result<(), TurnError> {
    let (client, random) = (bot.client(), |bound| bot.random().below(bound));
    client.call(&BrowseMarket { browsing: true })?;
    sleep(Duration::from_millis(500)).await;
    let board = client.view(|view| view.me()?.get::<MarketBoard>());
    let cargo = client.view(|view| view.me()?.get::<Cargo>());
    client.call(&BrowseMarket { browsing: false })?;
    let lots = board.unwrap_or_default().lots;
    if let Some((&lot, terms)) = lots.iter().nth(random(lots.len() as u64 + 1) as usize) {
        let credits = terms.bid.max(terms.least_bid).saturating_add(random(3));
        client.call(&Bid { lot, credits })?;
        return Ok(());
    }
    let (good, count) = cargo
        .unwrap_or_default()
        .goods
        .pop_first()
        .unwrap_or(("ice".into(), 0));
    if count == 0 {
        client.call(&Buy {
            good: good.clone(),
            count: 1,
        })?;
    }
    let (least_bid, seconds) = (1 + random(3), 5 + random(25) as u32);
    client.call(&SellLot {
        good,
        count: 1,
        least_bid,
        seconds,
    })?;
    Ok(())
}

fn neighbour(bot: &Bot) -> Option<String> {
    bot.client().view(|view| {
        let others = view.all::<Name>().filter(|(it, _)| it.id() != view.my_id());
        let mut names = Vec::from_iter(others.map(|(_, it)| it.name));
        let chosen = bot.random().below(names.len() as u64) as usize;
        (!names.is_empty()).then(|| names.swap_remove(chosen))
    })
}
