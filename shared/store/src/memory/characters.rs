use std::collections::BTreeMap;

use async_trait::async_trait;
use bytes::Bytes;
use evershard_protocol::{ids::*, pages::ROW_BYTES, proto::store::*};

use super::rows::Rows;
use crate::{Result, StoreError, records::*, tables::CharacterTables};

#[async_trait]
impl CharacterTables for Rows {
    async fn insert_character(&mut self, new: &CreateCharacter) -> Result<Option<CharacterId>> {
        if self.character_keys.contains_key(&new.key) {
            return Ok(None);
        }
        let id = CharacterId(self.raise("characters"));
        let character = CharacterRecord {
            id,
            account: AccountId(new.account),
            name: new.name.clone(),
            summary: Bytes::new(),
            creation: Some(new.creation.clone()),
            place: Place::default(),
        };
        self.character_keys.set(new.key.clone(), Some(id));
        self.characters.set(id, Some(character));
        Ok(Some(id))
    }

    async fn delete_character(&mut self, id: CharacterId) -> Result<()> {
        if self.letters.values().any(|it| it.recipient == id.0) {
            return Err(StoreError("the character has a letter".into()));
        }
        self.characters.set(id, None);
        self.reservations.set(id, None);
        self.services.delete_character(id);
        let owner = NameOwner::Character(id);
        self.skeletons.delete_where(|_, it| *it == owner);
        self.character_keys.delete_where(|_, it| *it == id);
        self.character_sections.delete_where(|key, _| key.0 == id);
        Ok(())
    }

    async fn rename_character(&mut self, id: CharacterId, key: &str, name: &str) -> Result<()> {
        self.character_keys.delete_where(|_, it| *it == id);
        self.character_keys.set(key.into(), Some(id));
        self.characters.update(id, |it| it.name = name.into());
        Ok(())
    }

    async fn characters(
        &mut self,
        of: CharacterFilter<'_>,
    ) -> Result<ByCharacter<CharacterRecord>> {
        let matching = self.characters.values().filter(|character| match of {
            CharacterFilter::OfAccounts(accounts) => accounts.contains(&character.account),
            CharacterFilter::OfAccount(account) => character.account == account,
            CharacterFilter::HeldBy(world) => character.place.holder == Some(world),
            CharacterFilter::Among(characters) => characters.contains(&character.id),
        });
        Ok(matching.map(|found| (found.id, found.clone())).collect())
    }

    async fn character_ids(&mut self, keys: &[String]) -> Result<BTreeMap<String, CharacterId>> {
        Ok(self.character_keys.select(keys, |id| *id))
    }

    async fn ownership(&mut self, ids: &CharacterIds) -> Result<ByCharacter<Ownership>> {
        Ok(self.characters.select(ids, |character| Ownership {
            account: character.account,
            holder: character.place.holder,
        }))
    }

    async fn held_counts(&mut self, worlds: &WorldIds) -> Result<ByWorld<u32>> {
        let mut counts = BTreeMap::new();
        let holders = self.characters.values().filter_map(|it| it.place.holder);
        for holder in holders.filter(|holder| worlds.contains(holder)) {
            *counts.entry(holder).or_default() += 1;
        }
        Ok(counts)
    }

    async fn update_places(&mut self, characters: &[&CharacterRecord]) -> Result<()> {
        for CharacterRecord { id, place, .. } in characters {
            self.characters.update(*id, |it| it.place = place.clone());
        }
        let accounts: AccountIds = characters.iter().map(|moved| moved.account).collect();
        let mut holding = AccountIds::new();
        let all = self.characters.values();
        let mut held = all.filter(|c| c.place.holder.is_some() && accounts.contains(&c.account));
        if held.all(|character| holding.insert(character.account)) {
            return Ok(());
        }
        Err(StoreError("an account has two held characters".into()))
    }

    async fn character_sections(
        &mut self,
        ids: &CharacterIds,
    ) -> Result<ByCharacter<Vec<Section>>> {
        Ok(self.character_sections.by_owner(ids))
    }

    async fn character_weights(&mut self, ids: &CharacterIds) -> Result<ByCharacter<u64>> {
        Ok(self.characters.select(ids, |character| {
            let sections = self.character_sections.by_owner(&[character.id].into());
            let entries = self.account_entries.by_owner(&[character.account].into());
            let sections = sections.values().flatten().map(|it| &it.data);
            let rows = sections.chain(entries.values().flatten().map(|it| &it.data));
            rows.map(|data| data.len() as u64 + ROW_BYTES).sum()
        }))
    }

    async fn change_characters(&mut self, changes: &CharacterChanges) -> Result<()> {
        for (key, section) in &changes.sections {
            self.character_sections.set(key.clone(), section.clone());
        }
        for (&id, new) in &changes.summaries {
            self.characters.update(id, |it| it.summary = new.clone());
        }
        for &id in &changes.settled {
            self.characters.update(id, |character| {
                character.creation = None;
                character.place.arrival.clear();
            });
        }
        Ok(())
    }
}
