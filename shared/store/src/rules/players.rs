//! What operators see of players, and do to them.

use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::{node::Done, store::*},
};

use crate::{Result, Tables, records::*};

pub async fn list(tx: &mut dyn Tables, _: ListPlayers) -> Result<Players> {
    let open = tx.open_worlds(WorldFilter::All).await?;
    let open = open.into_keys().collect();
    let mut players = Vec::new();
    for world in tx.held_counts(&open).await?.into_keys() {
        let held = tx.characters(CharacterFilter::HeldBy(world)).await?;
        players.extend(held.into_values().map(describe));
    }
    Ok(Players { players })
}

pub async fn find(tx: &mut dyn Tables, request: FindPlayer) -> Result<Players> {
    let mut players = Vec::new();
    if let Some(character) = tx.character_with_key(&request.key).await? {
        let account = AccountFilter::WithId(character.account);
        players.extend(trace(tx, account, Some(character.id)).await?);
    }
    let account = match &request.account_key {
        Some(key) => AccountFilter::WithKey(key),
        None => AccountFilter::WithId(AccountId(request.account)),
    };
    players.extend(trace(tx, account, None).await?);
    players.dedup_by_key(|player| player.account);
    Ok(Players { players })
}

/// An account, with the character that was named, or else the one that it plays.
async fn trace(
    tx: &mut dyn Tables,
    account: AccountFilter<'_>,
    named: Option<CharacterId>,
) -> Result<Option<Player>> {
    let Some(account) = tx.account(account).await? else {
        return Ok(None);
    };
    let characters = tx
        .characters(CharacterFilter::OfAccount(account.id))
        .await?;
    let held = characters.values().find(|it| it.place.holder.is_some());
    let playing = held.map(|character| character.name.clone());
    let relevance = |it: &CharacterRecord| (Some(it.id) == named, it.place.holder.is_some());
    let player = match characters.into_values().max_by_key(relevance) {
        Some(character) => Player {
            destination: character.place.destination.map_or(0, |world| world.0),
            ..describe(character)
        },
        None => Player {
            account: account.id.0,
            name: account.name,
            ..Player::default()
        },
    };
    Ok(Some(Player {
        login: account.logins.entered,
        ban: account.ban,
        playing,
        ..player
    }))
}

pub async fn list_bans(tx: &mut dyn Tables, _: ListBans) -> Result<Bans> {
    let banned = tx.accounts(AccountFilter::Banned).await?.into_iter();
    let bans = banned.map(|account| Ban {
        account: account.id.0,
        name: account.name,
        reason: account.ban.unwrap_or_default(),
    });
    let bans = bans.collect();
    Ok(Bans { bans })
}

pub async fn end_logins(tx: &mut dyn Tables, request: EndLogins) -> Result<LoginIssued> {
    let account = AccountId(request.account);
    let Some(mut logins) = tx.lock_account(account).await? else {
        return Ok(LoginIssued::default());
    };
    logins.end();
    tx.update_logins(&[(account, logins)]).await?;
    Ok(LoginIssued {
        login: logins.entered,
        ..LoginIssued::default()
    })
}

pub async fn set_ban(tx: &mut dyn Tables, request: SetBan) -> Result<Done> {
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
