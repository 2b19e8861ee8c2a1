//! Reading and erasing all that is stored of one account.

use std::{collections::BTreeSet, time::Duration};

use evershard_protocol::{
    ids::AccountId,
    names::EXTERNAL_PREFIX,
    proto::{
        accounts::{read_stored_account::Contents, *},
        store::{Account, CharacterChanged, character_changed::Result as Changed},
    },
};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    accounts::{changed, characters_of},
    mail,
};
use crate::{Result, Tables, records::*, services, tables::LetterFilter};

pub async fn read(tx: &mut dyn Tables, request: ReadStoredAccount) -> Result<StoredAccount> {
    let id = AccountId(request.account);
    let Some(account) = tx.account(AccountFilter::WithId(id)).await? else {
        return Ok(StoredAccount::default());
    };
    let external_key = account.external_key.as_ref().unwrap_or(&account.key);
    let mut stored = StoredAccount {
        roles: account.roles.iter().cloned().collect(),
        external_id: external_key.strip_prefix(EXTERNAL_PREFIX).map(Into::into),
        account: Some(Account {
            password_hash: String::new(),
            ..account.into()
        }),
        ..StoredAccount::default()
    };
    for character in characters_of(tx, id.0).await?.into_values() {
        let own = Some(Contents::Character(character.id.0));
        let with_contents = [own, Some(Contents::All(true))].contains(&request.contents);
        (stored.characters).push(read_character(tx, character, with_contents).await?);
    }
    if request.contents.is_some() {
        let mut entries = tx.account_entries(&[id].into()).await?;
        stored.entries = entries.remove(&id).unwrap_or_default();
        stored.letters = tx.account_letters(id).await?;
        stored.grants = tx.grants_to(id).await?;
    }
    Ok(stored)
}

async fn read_character(
    tx: &mut dyn Tables,
    character: CharacterRecord,
    with_contents: bool,
) -> Result<StoredCharacter> {
    let id = character.id;
    let mut stored = StoredCharacter {
        id: id.0,
        name: character.name,
        holder: character.place.holder.map_or(0, |world| world.0),
        last_public_map: character.place.last_public_map,
        summary: character.summary,
        creation: character.creation,
        ..StoredCharacter::default()
    };
    if with_contents {
        let mut sections = tx.character_sections(&[id].into()).await?;
        stored.sections = sections.remove(&id).unwrap_or_default();
        stored.letters = tx.letters_to(&[id].into()).await?;
        stored.sent_letters = tx.actor_letters(LetterFilter::With(id)).await?;
        stored.sent_letters.retain(|it| !it.is_returned());
        stored.dead_letters = tx.dead_letters_of(id).await?;
        for service in services::all() {
            service.export(tx, &mut stored).await?;
        }
    }
    Ok(stored)
}

pub async fn erase(
    tx: &mut dyn Tables,
    request: DeleteAccount,
    now: Duration,
) -> Result<CharacterChanged> {
    let Some(account) = tx.locked_account(AccountId(request.account)).await? else {
        return Ok(changed(Changed::NotFound, 0));
    };
    let (id, characters) = (account.id, characters_of(tx, request.account).await?);
    if let Some(held) = characters.values().find(|it| it.place.holder.is_some()) {
        return Ok(changed(Changed::Held, held.id.0));
    }
    let mut keys = vec![id.to_string(), account.key];
    keys.extend(account.external_key);
    for mut character in characters.into_values() {
        // What goes back to its senders must not carry the name.
        let name = std::mem::take(&mut character.name);
        keys.push(evershard_protocol::names::key(&name));
        tx.rename_correspondent(character.id, "").await?;
        mail::return_all(tx, &character, None, now).await?;
        tx.delete_character(character.id).await?;
    }
    tx.take_account_letters(id).await?;
    tx.anonymise_grants(id).await?;
    let entries = tx.account_entries(&[id].into()).await?.into_values();
    let deletions = entries.flatten().map(|entry| ((id, entry.key), None));
    tx.change_entries(&deletions.collect()).await?;
    tx.delete_account(id).await?;

    let hashes: BTreeSet<_> = keys.iter().map(|key| key_hash(key)).collect();
    (tx.put_erasure(&Vec::from_iter(hashes), id, now.as_millis() as u64)).await?;
    Ok(changed(Changed::Done, 0))
}

pub async fn find_erasure(tx: &mut dyn Tables, request: FindErasure) -> Result<ErasureFound> {
    let account = tx.erasure(key_hash(&request.key)).await?;
    let account = account.map_or(0, |id| id.0);
    Ok(ErasureFound { account })
}

/// For a few days, this tells a repeated erasure from a misspelt name.
fn key_hash(key: &str) -> u64 {
    xxh3_64(key.as_bytes())
}
