//! An account's character list, and the token for the one that is chosen.

use std::sync::Arc;

use bytes::Bytes;
use evershard_cluster::{
    calls::Caller,
    discovery::{DiscoveryError, Gateways},
    node::Node,
};
use evershard_protocol::{
    ids::AccountId,
    proto::{
        login::{self, Character, CreateCharacter, Refusal, Refused, Selected},
        node::Grant,
        store::{self, Account, CharacterChanged, IssueLogin, LoginIssued, character_changed},
    },
    typed_name::{MAX_CHARACTER_NAME, Name},
};

use super::{
    Settings,
    refusal::{banned, refuse, refused, try_again},
};

pub struct Characters {
    pub node: Node,
    pub store: Caller,
    pub games: Gateways,
    pub settings: Arc<Settings>,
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
        let name = Name::parse(&wanted.name, MAX_CHARACTER_NAME)
            .map_err(|error| refuse(Refusal::BadCharacterName, error))?;
        let limit = self.settings.max_creation_bytes;
        if wanted.creation.len() > limit {
            let message = format!("creation data can be {limit} bytes at most");
            return Err(refuse(Refusal::CreationTooLarge, message));
        }
        let request = store::CreateCharacter {
            account: account.0,
            key: name.key,
            name: name.shown,
            creation: wanted.creation,
            limit: self.settings.max_characters,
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
        let (account, character) = (account.0, check_id(character)?);
        let request = store::DeleteCharacter { account, character };
        self.check(self.store.call(&request).await.map_err(try_again)?)
    }

    /// Issues a token for the character, and chooses a game gateway.
    pub async fn select(&self, signed_in: &Account, character: u64) -> Result<Selected, Refused> {
        let (account, character) = (signed_in.id, check_id(character)?);
        let request = IssueLogin { account, character };
        let login = match self.store.call(&request).await.map_err(try_again)? {
            LoginIssued { ban: Some(why), .. } => return Err(banned(&why)),
            LoginIssued { login: 0, .. } => return Err(refused(Refusal::NoSuchCharacter)),
            // Read under the same lock, so that no new password can come between the two.
            issued if issued.password_version != signed_in.password_version => {
                return Err(refused(Refusal::SignedOut));
            }
            LoginIssued { login, .. } => login,
        };
        let choice = self.games.choose().await.map_err(|error| match error {
            DiscoveryError::NoGateway(_) => refuse(Refusal::NoGameGateway, error),
            DiscoveryError::Directory(cause) => try_again(cause),
        })?;
        let token = crate::token::new(&self.node);
        let grant = Grant {
            account,
            character,
            login,
        };
        let stored = (self.node.directory).put_token(&token, grant, self.settings.token_lifetime);
        stored.await.map_err(try_again)?;
        Ok(Selected {
            token,
            game: Some(choice.best),
            alternatives: choice.alternatives,
            login,
        })
    }

    fn check(&self, changed: CharacterChanged) -> Result<(), Refused> {
        use character_changed::Result::*;
        Err(match changed.result() {
            Done => return Ok(()),
            NameTaken => refused(Refusal::CharacterNameTaken),
            NotFound => refused(Refusal::NoSuchCharacter),
            Held => refused(Refusal::CharacterInWorld),
            TooMany => {
                let limit = self.settings.max_characters;
                let message = format!("an account can have {limit} characters at most");
                refuse(Refusal::TooManyCharacters, message)
            }
            Unspecified => try_again("dbmgr gave an unknown result"),
        })
    }
}

/// Checks a character's id that a client gave. The store takes none over 63 bits.
fn check_id(id: u64) -> Result<u64, Refused> {
    let is_valid = (1..=i64::MAX as u64).contains(&id);
    (is_valid.then_some(id)).ok_or_else(|| refused(Refusal::NoSuchCharacter))
}
