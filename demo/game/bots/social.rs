//! A bot's dealings with guilds, parties, friends and the matchmaker.

use evershard::client::{
    RequestError,
    bots::{Bot, TurnError},
};

use super::super::protos::{Deposit, Withdraw};

/// Bots found and join these, so that they meet in them.
const GUILDS: [&str; 2] = ["Miners", "Traders"];

/// `other` is a pilot nearby.
pub async fn mingle(bot: &Bot, other: Option<String>) -> Result<(), TurnError> {
    let (client, random) = (bot.client(), |bound| bot.random().below(bound));
    // Refusals are part of the game, and so is an answer that a fault has cost.
    _ = keep_company(bot, &other.unwrap_or_default()).await;
    if !client.guild().status().name.is_empty() {
        client.call(&Deposit {
            credits: 1 + random(3),
        })?;
        client.call(&Withdraw {
            credits: 1 + random(3),
        })?;
    }
    if random(2) == 0 {
        _ = client
            .matchmaker()
            .enter(["duel", "duel", "pairs"][random(3) as usize], &[])
            .await;
    }
    Ok(())
}

async fn keep_company(bot: &Bot, other: &str) -> Result<(), RequestError> {
    let (client, random) = (bot.client(), |bound| bot.random().below(bound));
    let (guild, party, friends) = (client.guild(), client.party(), client.friends());
    let name = GUILDS[random(2) as usize];
    if guild.status().name.is_empty() && guild.join(name).await.is_err() {
        guild.create(name, true).await?;
    }
    if let Some(inviter) = party.status().invited_by.pop() {
        return party.accept(&inviter.name).await;
    }
    if let Some(asker) = friends.status().incoming.pop() {
        return friends.add(&asker.name).await;
    }
    match random(10) {
        0 | 1 => party.invite(other).await,
        2 | 3 => party.leave().await,
        4 | 5 => guild.leave().await,
        6 => guild.kick(other).await,
        7 => friends.add(other).await,
        8 => friends.remove(other).await,
        _ => client.matchmaker().cancel().await,
    }
}
