//! What operators see of players, and do to them.

use std::collections::BTreeSet;

use evershard_shared::{
    ids::AccountId,
    proto::{node::Done, store::*},
};

use crate::dbmgr::store::{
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

pub async fn find(tx: &mut dyn Transaction, FindPlayer { key }: FindPlayer) -> Result<Players> {
    let (account, named) = match tx.character_with_key(&key).await? {
        Some(character) => (character.account, Some(character.id)),
        None => match tx.account(&key).await? {
            Some(account) => (AccountId(account.id), None),
            None => return Ok(Players::default()),
        },
    };
    let accounts = BTreeSet::from([account]);
    let characters = tx
        .characters(CharacterFilter::OfAccounts(&accounts))
        .await?;
    let relevance = |character: &CharacterRecord| {
        let place = &character.place;
        (place.holder.is_some(), Some(character.id) == named)
    };
    let player = match characters.into_values().max_by_key(relevance) {
        Some(character) => Player {
            destination: character.place.destination.map_or(0, |world| world.0),
            ..describe(character)
        },
        None => Player {
            account: account.0,
            name: key,
            ..Player::default()
        },
    };
    let access = tx.access(account).await?;
    let players = access.map(|access| Player {
        login: access.entered_login,
        ban: access.ban,
        ..player
    });
    Ok(Players {
        players: players.into_iter().collect(),
    })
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
