//! Reads what is stored of an account. Only a space knows the game's types, so one decodes it.

pub mod rows;

use base64::prelude::*;
use bytes::Bytes;
use evershard_cluster::calls::CallError;
use evershard_protocol::{
    accounts::FOLLOWER_PREFIX,
    proto::{
        accounts::{read_stored_account::Contents, *},
        node::Role,
        store::{EntitySections, Letter, ReadPluginRules, Scope, Section},
    },
};
use prost::Message;
use serde_json::{Value, json};

use self::rows::*;
use super::placement::Placement;

impl Placement {
    /// `None` if there is no such account.
    pub async fn read_stored(
        &self,
        account: u64,
        contents: Option<Contents>,
    ) -> Result<Option<StoredAccount>, CallError> {
        let request = ReadStoredAccount { account, contents };
        Ok(Some(self.caller.call(&request).await?).filter(|it| it.account.is_some()))
    }

    /// `None` if there is no such account.
    pub async fn export(&self, account: u64) -> Result<Option<AccountExport>, CallError> {
        let Some(stored) = self.read_stored(account, Some(Contents::All(true))).await? else {
            return Ok(None);
        };
        let mut characters = Vec::new();
        for character in &stored.characters {
            characters.push(self.decode_character(account, character).await?);
        }
        Ok(Some(AccountExport {
            account: account_row(&stored),
            characters,
            shared: self.decode_shared(&stored).await?,
        }))
    }

    pub async fn decode_character(
        &self,
        account: u64,
        character: &StoredCharacter,
    ) -> Result<CharacterRow, CallError> {
        let StoredCharacter {
            name,
            sections,
            letters,
            ..
        } = character;
        let map = &character.last_public_map;
        let dead =
            (character.dead_letters.iter()).filter_map(|it| Some((it.id, it.letter.as_ref()?)));
        let all = letters.iter().chain(&character.sent_letters);
        let all = Vec::from_iter(all.chain(dead.clone().map(|(_, letter)| letter)));
        let messages = all.iter().map(|it| message(&it.kind, &it.payload));
        let (found, messages) = self.decode(map, sections, messages.collect()).await?;
        let mut rows = all.into_iter().zip(messages).map(|(letter, message)| {
            let mut row = letter_row((letter, message));
            // That would be the character itself.
            row.correspondent
                .take_if(|_| letter.recipient != character.id);
            row
        });
        let followers = sections.iter().filter_map(|section| {
            let id = section.name.strip_prefix(FOLLOWER_PREFIX)?;
            let found = found.followers.get(&id.parse().ok()?)?;
            let own = EntitySections::decode(section.data.clone()).ok()?.sections;
            Some(FollowerRow {
                id: id.to_owned(),
                components: components(found).collect(),
                undecoded: undecoded(found, &own),
            })
        });
        let named = [("Name".to_owned(), json!({ "name": name }))];
        let scores = character.scores.iter().map(|score| ScoreRow {
            board: score.board.clone(),
            score: score.value,
        });
        Ok(CharacterRow {
            name: name.clone(),
            id: character.id.to_string(),
            account: account.to_string(),
            world: (character.holder != 0).then(|| character.holder.to_string()),
            map: (!map.is_empty()).then(|| map.clone()),
            components: components(&found).chain(named).collect(),
            undecoded: undecoded(&found, sections),
            followers: followers.collect(),
            letters: rows.by_ref().take(letters.len()).collect(),
            sent_letters: rows.by_ref().take(character.sent_letters.len()).collect(),
            dead_letters: Vec::from_iter(dead.zip(rows).map(|((id, letter), row)| DeadLetterRow {
                outgoing: letter.recipient != character.id,
                letter: LetterRow {
                    id: id.to_string(),
                    ..row
                },
            })),
            scores: scores.collect(),
            summary: base64(&character.summary),
            creation: character.creation.as_ref().map(base64),
        })
    }

    pub async fn decode_shared(&self, stored: &StoredAccount) -> Result<SharedData, CallError> {
        let grants =
            (stored.grants.iter()).filter_map(|it| Some((it.grant.as_ref()?, it.granted_at)));
        let grants = Vec::from_iter(grants);
        let messages = (stored.entries.iter().map(|it| message(&it.kind, &it.data)))
            .chain(grants.iter().map(|(it, _)| message(&it.kind, &it.payload)))
            .chain(
                stored
                    .letters
                    .iter()
                    .map(|it| message(&it.kind, &it.payload)),
            );
        let messages = Vec::from_iter(messages);
        let mut messages = self.decode("", &[], messages).await?.1.into_iter();
        let keys = stored.entries.iter().map(|entry| entry.key.clone());
        let storage = keys.zip(&mut messages).collect();
        let grants =
            (grants.into_iter().zip(&mut messages)).map(|((grant, granted_at), message)| {
                GrantRow {
                    key: grant.key.clone(),
                    to: grant.recipient.clone(),
                    message,
                    granted_at,
                }
            });
        Ok(SharedData {
            storage,
            grants: grants.collect(),
            kept_letters: stored
                .letters
                .iter()
                .zip(messages)
                .map(letter_row)
                .collect(),
        })
    }

    pub async fn decode_letters(&self, letters: &[Letter]) -> Result<Vec<Decoded>, CallError> {
        let messages = letters.iter().map(|it| message(&it.kind, &it.payload));
        Ok(self.decode("", &[], messages.collect()).await?.1)
    }

    /// Returns what became of the sections, and each of the messages.
    async fn decode(
        &self,
        map: &str,
        sections: &[Section],
        messages: Vec<StoredMessage>,
    ) -> Result<(StoredDecoded, Vec<Decoded>), CallError> {
        if sections.is_empty() && messages.is_empty() {
            return Ok(Default::default());
        }
        let space = self.spaces.any_address(None).await;
        let space = space.ok_or(CallError::NoNode(Role::Space))?;
        let scope = Some(Scope {
            world: 0,
            map: map.to_owned(),
        });
        let request = DecodeStored {
            map: map.to_owned(),
            rules: Some(self.caller.call(&ReadPluginRules { scope }).await?),
            sections: sections.to_vec(),
            messages,
        };
        let found = self.caller.call_at(&space, &request).await?;
        let messages = (request.messages.into_iter().zip(&found.messages)).map(|(stored, json)| {
            let value = serde_json::from_str(json).ok();
            Decoded {
                base64: value.is_none().then(|| base64(&stored.payload)),
                kind: stored.kind,
                value,
            }
        });
        let messages = messages.collect();
        Ok((found, messages))
    }
}

pub fn account_row(stored: &StoredAccount) -> AccountRow {
    let account = stored.account.clone().unwrap_or_default();
    AccountRow {
        account: account.id.to_string(),
        name: account.name,
        guest: account.guest,
        external_id: stored.external_id.clone(),
        roles: stored.roles.clone(),
        ban: account.ban,
        character_names: stored.characters.iter().map(|it| it.name.clone()).collect(),
    }
}

fn components(found: &StoredDecoded) -> impl Iterator<Item = (String, Value)> {
    (found.components.iter()).map(|(name, json)| (name.clone(), json.parse().unwrap_or_default()))
}

fn undecoded(found: &StoredDecoded, sections: &[Section]) -> Vec<SectionRow> {
    let row = |section: &Section| {
        Some(SectionRow {
            problem: found.problems.get(&section.name)?.clone(),
            name: section.name.clone(),
            version: section.version,
            base64: base64(&section.data),
        })
    };
    sections.iter().filter_map(row).collect()
}

fn letter_row((letter, message): (&Letter, Decoded)) -> LetterRow {
    let cause = letter.returned().as_str_name();
    LetterRow {
        id: letter.id.to_string(),
        message,
        correspondent: Some(letter.correspondent_name.clone()).filter(|name| !name.is_empty()),
        actor: [&letter.recipient_actor, &letter.correspondent_actor]
            .into_iter()
            .find(|it| !it.is_empty())
            .cloned(),
        returned: (letter.is_returned())
            .then(|| cause.trim_start_matches("RETURNED_").to_lowercase()),
        granted: letter.granted,
        sent_at: letter.sent_at,
    }
}

fn message(kind: &str, payload: &Bytes) -> StoredMessage {
    let (kind, payload) = (kind.to_owned(), payload.clone());
    StoredMessage { kind, payload }
}

fn base64(bytes: &Bytes) -> String {
    BASE64_STANDARD.encode(bytes)
}
