//! Accounts, their characters and their login numbers.

use std::time::Duration;

use evershard_protocol::{
    Random,
    ids::{AccountId, CharacterId},
    names,
    names::GUEST_PREFIX,
    proto::{
        accounts::ReadAccount,
        store::{character_changed::Result as Changed, *},
    },
};

use super::{mail, names::Skeletons};
use crate::{Result, Tables, records::*};

/// Account ids are below this, so that a JavaScript or Luau number holds one exactly.
const ACCOUNT_IDS: u64 = 1 << 53;

/// The id is random. After a restore from a backup, a counter would give out again the ids that
/// old tickets name.
pub async fn create(
    tx: &mut dyn Tables,
    new: CreateAccount,
    random: &Random,
    now: Duration,
) -> Result<AccountFound> {
    // Only accounts with a password have their names checked. A guest has no name, and the
    // studio's own service checks those of its accounts.
    let skeletons = (!new.password_hash.is_empty()).then(|| Skeletons::of_account(&new.name));
    if let Some(skeletons) = &skeletons
        && skeletons.are_taken(tx).await?
    {
        return Ok(AccountFound::default());
    }
    loop {
        let id = AccountId(1 + random.below(ACCOUNT_IDS - 1));
        if tx.insert_account(id, &new).await? {
            if let Some(skeletons) = &skeletons {
                skeletons.take(tx, NameOwner::Account(id)).await?;
            }
            if new.key.starts_with(GUEST_PREFIX) {
                let at = now.as_millis() as u64;
                tx.insert_new_guest(id, at).await?;
            }
            return found(tx, &new.key).await;
        }
        if tx
            .account(AccountFilter::WithKey(&new.key))
            .await?
            .is_some()
        {
            return Ok(AccountFound::default());
        }
    }
}

pub async fn find_account(tx: &mut dyn Tables, request: FindAccount) -> Result<AccountFound> {
    found(tx, &request.key).await
}

pub async fn link_account(tx: &mut dyn Tables, link: LinkAccount) -> Result<AccountFound> {
    let LinkAccount { account, key } = link;
    if tx.account(AccountFilter::WithKey(&key)).await?.is_none() {
        tx.set_external_key(AccountId(account), &key).await?;
    }
    found(tx, &key).await
}

pub async fn read_account(tx: &mut dyn Tables, request: ReadAccount) -> Result<AccountFound> {
    let filter = AccountFilter::WithId(AccountId(request.account));
    let account = tx.account(filter).await?.map(Account::from);
    Ok(AccountFound { account })
}

async fn found(tx: &mut dyn Tables, key: &str) -> Result<AccountFound> {
    let account = tx.account(AccountFilter::WithKey(key)).await?;
    let account = account.map(Account::from);
    Ok(AccountFound { account })
}

pub async fn list_characters(
    tx: &mut dyn Tables,
    request: ListCharacters,
) -> Result<CharacterList> {
    let characters = characters_of(tx, request.account).await?.into_values();
    let characters = characters.map(|character| ListedCharacter {
        id: character.id.0,
        name: character.name,
        summary: character.summary,
    });
    Ok(CharacterList {
        characters: characters.collect(),
    })
}

pub async fn create_character(
    tx: &mut dyn Tables,
    new: CreateCharacter,
) -> Result<CharacterChanged> {
    if tx.lock_account(AccountId(new.account)).await?.is_none() {
        return Ok(changed(Changed::NotFound, 0));
    }
    let characters = characters_of(tx, new.account).await?;
    let is_same =
        |it: &&CharacterRecord| it.name == new.name && it.creation.as_ref() == Some(&new.creation);
    if let Some(made_before) = characters.values().find(is_same) {
        return Ok(changed(Changed::Done, made_before.id.0));
    }
    if characters.len() >= new.limit as usize {
        return Ok(changed(Changed::TooMany, 0));
    }
    let skeletons = Skeletons::of_character(&new.name);
    if skeletons.are_taken(tx).await? {
        return Ok(changed(Changed::NameTaken, 0));
    }
    let Some(id) = tx.insert_character(&new).await? else {
        return Ok(changed(Changed::NameTaken, 0));
    };
    skeletons.take(tx, NameOwner::Character(id)).await?;
    mail::inherit(tx, AccountId(new.account), id).await?;
    Ok(changed(Changed::Done, id.0))
}

pub async fn delete_character(
    tx: &mut dyn Tables,
    request: DeleteCharacter,
    now: Duration,
) -> Result<CharacterChanged> {
    let id = CharacterId(request.character);
    tx.lock_account(AccountId(request.account)).await?;
    let mut others = characters_of(tx, request.account).await?;
    let Some(character) = others.remove(&id) else {
        return Ok(changed(Changed::NotFound, id.0));
    };
    let destination = character.place.destination.into_iter().collect();
    let expecting = tx.open_worlds(WorldFilter::Among(&destination)).await?;
    if character.place.holder.is_some() || !expecting.is_empty() {
        return Ok(changed(Changed::Held, id.0));
    }
    mail::return_all(tx, &character, others.into_keys().next(), now).await?;
    tx.delete_character(id).await?;
    Ok(changed(Changed::Done, id.0))
}

pub async fn issue_login(tx: &mut dyn Tables, request: IssueLogin) -> Result<LoginIssued> {
    let id = AccountId(request.account);
    let account = tx.locked_account(id).await?;
    let characters = characters_of(tx, request.account).await?;
    let owns_it = characters.contains_key(&CharacterId(request.character));
    let Some(account) = account.filter(|_| owns_it) else {
        return Ok(LoginIssued::default());
    };
    let (mut logins, password_version) = (account.logins, account.password_version);
    if let ban @ Some(_) = account.ban {
        return Ok(LoginIssued {
            login: 0,
            ban,
            password_version,
        });
    }
    // A release can raise `entered` past `issued`, and so can a ticket that is newer than a
    // restored backup. A new login must still get in.
    logins.issued = logins.issued.max(logins.entered).saturating_add(1);
    tx.update_logins(&[(id, logins)]).await?;
    Ok(LoginIssued {
        login: logins.issued,
        ban: None,
        password_version,
    })
}

pub async fn find_character(tx: &mut dyn Tables, request: FindCharacter) -> Result<Whereabouts> {
    let mut characters = characters_of(tx, request.account).await?;
    let holder = characters.values().find_map(|any| any.place.holder);
    let Some(CharacterRecord { place, .. }) = characters.remove(&CharacterId(request.character))
    else {
        return Ok(Whereabouts::default());
    };
    let named = [place.destination, place.last_dungeon];
    let named = named.into_iter().flatten().collect();
    let open = tx.open_worlds(WorldFilter::Among(&named)).await?;
    let if_open = |world: Option<_>| world.and_then(|id| open.get(&id)).map_or(0, |w| w.id.0);
    Ok(Whereabouts {
        exists: true,
        holder: holder.map_or(0, |id| id.0),
        destination: if_open(place.destination),
        last_dungeon: if_open(place.last_dungeon),
        last_public_map: place.last_public_map,
    })
}

pub async fn find_character_named(
    tx: &mut dyn Tables,
    request: FindCharacterNamed,
) -> Result<CharacterNamed> {
    let found = tx.character_with_key(&names::key(&request.name)).await?;
    let (id, name) = found.map(|it| (it.id.0, it.name)).unwrap_or_default();
    Ok(CharacterNamed { id, name })
}

pub(super) async fn characters_of(
    tx: &mut dyn Tables,
    account: u64,
) -> Result<ByCharacter<CharacterRecord>> {
    let filter = CharacterFilter::OfAccount(AccountId(account));
    tx.characters(filter).await
}

pub(super) fn changed(result: Changed, character: u64) -> CharacterChanged {
    CharacterChanged {
        result: result.into(),
        character,
    }
}
