use std::collections::BTreeMap;

use async_trait::async_trait;
use evershard_protocol::{ids::CharacterId, proto::store::*};

use crate::{Result, records::*};

/// Characters and their sections.
#[async_trait]
pub trait CharacterTables: Send {
    /// Adds a character, unless its key is taken.
    async fn insert_character(&mut self, new: &CreateCharacter) -> Result<Option<CharacterId>>;
    /// Deletes a character, with its sections, reservation and services' rows. Fails if it has a letter.
    async fn delete_character(&mut self, id: CharacterId) -> Result<()>;
    /// Gives a character a name, and a key that no other has.
    async fn rename_character(&mut self, id: CharacterId, key: &str, name: &str) -> Result<()>;
    /// The characters that match.
    async fn characters(&mut self, of: CharacterFilter<'_>)
    -> Result<ByCharacter<CharacterRecord>>;
    /// The character with each key that has one.
    async fn character_ids(&mut self, keys: &[String]) -> Result<BTreeMap<String, CharacterId>>;
    /// The account and the holder of each character that exists.
    async fn ownership(&mut self, ids: &CharacterIds) -> Result<ByCharacter<Ownership>>;
    /// How many characters each world holds, if any.
    async fn held_counts(&mut self, worlds: &WorldIds) -> Result<ByWorld<u32>>;
    /// Writes each character's `place`. Fails if an account would have two held characters.
    async fn update_places(&mut self, characters: &[&CharacterRecord]) -> Result<()>;
    /// The sections of each character that has any, by name.
    async fn character_sections(&mut self, ids: &CharacterIds)
    -> Result<ByCharacter<Vec<Section>>>;
    /// What each character that exists weighs in a page: its sections and its account's entries.
    async fn character_weights(&mut self, ids: &CharacterIds) -> Result<ByCharacter<u64>>;
    /// Writes characters' sections and summaries.
    async fn change_characters(&mut self, changes: &CharacterChanges) -> Result<()>;

    /// The character with this key.
    async fn character_with_key(&mut self, key: &str) -> Result<Option<CharacterRecord>> {
        let ids = self.character_ids(&[key.to_owned()]).await?;
        let ids = ids.into_values().collect();
        let found = self.characters(CharacterFilter::Among(&ids)).await?;
        Ok(found.into_values().next())
    }
}
