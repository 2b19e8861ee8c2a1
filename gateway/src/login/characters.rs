//! An account's character list.

use bytes::Bytes;
use evershard_cluster::calls::Caller;
use evershard_protocol::{
    ids::{AccountId, CharacterId},
    proto::{
        login,
        login::{Character, CreateCharacter, Refusal, Refused},
        store,
        store::{CharacterChanged, character_changed},
    },
};

use super::{
    names::Name,
    refusal::{refuse, try_again},
};

const MAX_NAME_CHARACTERS: usize = 32;

pub struct Characters {
    pub store: Caller,
    pub max_characters: u32,
    pub max_creation_bytes: usize,
}

impl Characters {
    pub async fn list(&self, account: AccountId) -> Result<login::Characters, Refused> {
        let request = store::ListCharacters { account: account.0 };
        let list = self.store.call(&request).await.map_err(try_again)?;
        let shown = |listed: store::ListedCharacter| Character {
            id: listed.id,
            name: listed.name,
            summary: listed.summary,
        };
        let characters = list.characters.into_iter().map(shown).collect();
        Ok(login::Characters { characters })
    }

    pub async fn create(
        &self,
        account: AccountId,
        wanted: CreateCharacter,
    ) -> Result<Character, Refused> {
        let name = Name::parse(&wanted.name, MAX_NAME_CHARACTERS)
            .map_err(|error| refuse(Refusal::BadCharacterName, error.to_string()))?;
        if wanted.creation.len() > self.max_creation_bytes {
            let message = format!(
                "creation data can be {} bytes at most",
                self.max_creation_bytes
            );
            return Err(refuse(Refusal::CreationTooLarge, message));
        }
        let request = store::CreateCharacter {
            account: account.0,
            key: name.key,
            name: name.shown,
            creation: wanted.creation,
            limit: self.max_characters,
        };
        let changed = self.store.call(&request).await.map_err(try_again)?;
        self.check(changed)?;
        Ok(Character {
            id: changed.character,
            name: request.name,
            summary: Bytes::new(),
        })
    }

    pub async fn delete(&self, account: AccountId, character: u64) -> Result<(), Refused> {
        let request = store::DeleteCharacter {
            account: account.0,
            character: character_id(character)?.0,
        };
        self.check(self.store.call(&request).await.map_err(try_again)?)
    }

    fn check(&self, changed: CharacterChanged) -> Result<(), Refused> {
        use character_changed::Result::*;
        Err(match changed.result() {
            Done => return Ok(()),
            NameTaken => refuse(
                Refusal::CharacterNameTaken,
                "that character name is taken, or looks like one that is",
            ),
            TooMany => refuse(
                Refusal::TooManyCharacters,
                format!(
                    "an account can have {} characters at most",
                    self.max_characters
                ),
            ),
            NotFound => no_such_character(),
            Held => refuse(
                Refusal::CharacterInWorld,
                "that character is still in a world",
            ),
            Unspecified => try_again("dbmgr gave an unknown result"),
        })
    }
}

/// Reads an id that a client gave. The store takes none over 63 bits.
pub fn character_id(field: u64) -> Result<CharacterId, Refused> {
    let id = CharacterId::from_field(field).filter(|id| i64::try_from(id.0).is_ok());
    id.ok_or_else(no_such_character)
}

pub fn no_such_character() -> Refused {
    refuse(
        Refusal::NoSuchCharacter,
        "the account has no such character",
    )
}
