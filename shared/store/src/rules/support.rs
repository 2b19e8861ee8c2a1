//! What a support desk changes of an account or a character.

use evershard_protocol::{
    accounts::POSITION_SECTION,
    ids::{AccountId, CharacterId},
    proto::{
        accounts::{MoveToSpawn, RenameCharacter, SetRole},
        store::{CharacterChanged, character_changed::Result as Changed},
    },
};

use super::{
    accounts::{changed, characters_of},
    names::Skeletons,
};
use crate::{Result, Tables, records::*};

pub async fn set_role(tx: &mut dyn Tables, request: SetRole) -> Result<CharacterChanged> {
    let Some(mut account) = tx.locked_account(AccountId(request.account)).await? else {
        return Ok(changed(Changed::NotFound, 0));
    };
    if !request.enabled {
        account.roles.remove(&request.role);
    } else if account.roles.insert(request.role) && account.roles.len() > request.limit as usize {
        return Ok(changed(Changed::TooMany, 0));
    }
    tx.update_account(&account).await?;
    Ok(changed(Changed::Done, 0))
}

pub async fn rename(tx: &mut dyn Tables, request: RenameCharacter) -> Result<CharacterChanged> {
    let Some(CharacterRecord {
        id, place, name, ..
    }) = lock(tx, request.account, request.character).await?
    else {
        return Ok(changed(Changed::NotFound, request.character));
    };
    if name == request.name {
        return Ok(changed(Changed::Done, id.0));
    }
    // The name is checked first, so that nobody is taken out of a world for one that is refused.
    let (skeletons, owner) = (
        Skeletons::of_character(&request.name),
        NameOwner::Character(id),
    );
    let namesake = tx.character_with_key(&request.key).await?;
    if namesake.is_some_and(|other| other.id != id)
        || (skeletons.owners(tx).await?.iter()).any(|other| *other != owner)
    {
        return Ok(changed(Changed::NameTaken, id.0));
    }
    if place.holder.is_some() {
        return Ok(changed(Changed::Held, id.0));
    }
    tx.rename_correspondent(id, &request.name).await?;
    tx.rename_character(id, &request.key, &request.name).await?;
    tx.delete_skeletons(id).await?;
    skeletons.take(tx, owner).await?;
    Ok(changed(Changed::Done, id.0))
}

pub async fn move_to_spawn(tx: &mut dyn Tables, request: MoveToSpawn) -> Result<CharacterChanged> {
    let Some(mut character) = lock(tx, request.account, request.character).await? else {
        return Ok(changed(Changed::NotFound, request.character));
    };
    if character.place.holder.is_some() {
        return Ok(changed(Changed::Held, request.character));
    }
    character.place = Place {
        last_public_map: request.map,
        ..Place::default()
    };
    tx.update_places(&[&character]).await?;
    let mut changes = CharacterChanges::default();
    (changes.sections).insert((character.id, POSITION_SECTION.into()), None);
    tx.change_characters(&changes).await?;
    Ok(changed(Changed::Done, request.character))
}

/// Locks an account, so that no world can claim this character of it.
async fn lock(tx: &mut dyn Tables, account: u64, id: u64) -> Result<Option<CharacterRecord>> {
    tx.lock_account(AccountId(account)).await?;
    Ok(characters_of(tx, account).await?.remove(&CharacterId(id)))
}
