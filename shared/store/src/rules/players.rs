//! What operators see of players, and do to them.

use std::collections::BTreeSet;

use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::{node::Done, store::*},
};

use crate::{
    Result, Transaction,
    records::{CharacterFilter, CharacterRecord, WorldFilter},
};

pub async fn list(tx: &mut dyn Transaction, _: ListPlayers) -> Result<Players> {
    let open = tx
        .open_worlds(WorldFilter::All)
        .await?
        .into_keys()
        .collect();
    let mut players = Vec::new();
    for world in tx.held_counts(&open).await?.into_keys() {
        let held = tx.characters(CharacterFilter::HeldBy(world)).await?;
        players.extend(held.into_values().map(describe));
    }
    Ok(Players { players })
}

pub async fn find(tx: &mut dyn Transaction, request: FindPlayer) -> Result<Players> {
    let mut players = Vec::new();
    if let Some(character) = tx.character_with_key(&request.key).await? {
        players.extend(trace(tx, character.account, Some(character.id)).await?);
    }
    let account = match &request.account_key {
        Some(key) => tx.account(key).await?.map_or(0, |account| account.id),
        None => request.account,
    };
    if account != 0 && players.iter().all(|player| player.account != account) {
        players.extend(trace(tx, AccountId(account), None).await?);
    }
    Ok(Players { players })
}

/// An account, with the character that was named, or else the one that it plays.
async fn trace(
    tx: &mut dyn Transaction,
    account: AccountId,
    named: Option<CharacterId>,
) -> Result<Option<Player>> {
    let Some(access) = tx.access(account).await? else {
        return Ok(None);
    };
    let accounts = BTreeSet::from([account]);
    let characters = (tx.characters(CharacterFilter::OfAccounts(&accounts))).await?;
    let held = characters.values().find(|it| it.place.holder.is_some());
    let playing = held.map(|character| character.name.clone());
    let relevance = |it: &CharacterRecord| (Some(it.id) == named, it.place.holder.is_some());
    let player = match characters.into_values().max_by_key(relevance) {
        Some(character) => Player {
            destination: character.place.destination.map_or(0, |world| world.0),
            ..describe(character)
        },
        None => Player {
            account: account.0,
            name: tx.names().account_name(account).await?.unwrap_or_default(),
            ..Player::default()
        },
    };
    Ok(Some(Player {
        login: access.entered_login,
        ban: access.ban,
        playing,
        ..player
    }))
}

pub async fn list_bans(tx: &mut dyn Transaction, _: ListBans) -> Result<Bans> {
    let bans = tx.names().bans().await?;
    Ok(Bans { bans })
}

pub async fn end_logins(tx: &mut dyn Transaction, request: EndLogins) -> Result<LoginIssued> {
    let accounts = BTreeSet::from([AccountId(request.account)]);
    let Some((account, mut logins)) = tx.lock_accounts(&accounts).await?.pop_first() else {
        return Ok(LoginIssued::default());
    };
    logins.entered = logins.issued.max(logins.entered).saturating_add(1);
    logins.ended = logins.entered;
    tx.update_logins(&[(account, logins)]).await?;
    Ok(LoginIssued {
        login: logins.entered,
        ban: None,
    })
}

pub async fn set_ban(tx: &mut dyn Transaction, request: SetBan) -> Result<Done> {
    let account = AccountId(request.account);
    tx.update_ban(account, request.reason.as_deref()).await?;
    Ok(Done {})
}

fn describe(character: CharacterRecord) -> Player {
    Player {
        account: character.account.0,
        character: character.id.0,
        name: character.name,
        holder: character.place.holder.map_or(0, |world| world.0),
        ..Player::default()
    }
}
