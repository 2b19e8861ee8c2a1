use async_trait::async_trait;
use bytes::Bytes;
use evershard_protocol::{ids::*, pages::ROW_BYTES, proto::store::*};

use super::rows::Rows;
use crate::{Result, records::*, tables::WorldTables};

#[async_trait]
impl WorldTables for Rows {
    async fn insert_world(&mut self, new: &OpenWorld) -> Result<()> {
        let key = InstanceKey {
            map: new.map.clone(),
            instance: new.instance.clone(),
        };
        if self.worlds.values().any(|w| w.open && w.key == key) {
            return Ok(());
        }
        let world = WorldRecord {
            id: WorldId(self.raise("worlds")),
            key,
            dungeon: new.dungeon,
            open: true,
            space: NodeId(new.space),
            epoch: Epoch(0),
            seq: 0,
            terms: new.terms.clone(),
            map_hash: new.map_hash,
            verdicts: Bytes::new(),
        };
        self.update_world(&world).await
    }

    async fn open_worlds(&mut self, filter: WorldFilter<'_>) -> Result<ByWorld<WorldRecord>> {
        let open = self.worlds.values().filter(|world| world.open);
        let matching = open.filter(|world| match filter {
            WorldFilter::All => true,
            WorldFilter::ExceptActors => world.key.actor().is_none(),
            WorldFilter::ActorsOn(space) => world.space == space && world.key.actor().is_some(),
            WorldFilter::OfMap(map) => world.key.map == map,
            WorldFilter::OfInstance(instance) => world.key.instance == instance,
            WorldFilter::WithKey(key) => world.key == *key,
            WorldFilter::Among(worlds) => worlds.contains(&world.id),
        });
        Ok(matching.map(|world| (world.id, world.clone())).collect())
    }

    async fn lock_world(&mut self, id: WorldId) -> Result<Option<WorldRecord>> {
        Ok(self.worlds.get(&id).cloned())
    }

    async fn advance_world(&mut self, commit: &Commit) -> Result<Option<WorldRecord>> {
        let id = WorldId(commit.world);
        if !self.worlds.get(&id).is_some_and(|it| it.expects(commit)) {
            return Ok(None);
        }
        self.worlds.update(id, |world| {
            world.seq = commit.seq;
            world.verdicts = Bytes::new();
        });
        self.lock_world(id).await
    }

    async fn update_world(&mut self, world: &WorldRecord) -> Result<()> {
        self.worlds.set(world.id, Some(world.clone()));
        Ok(())
    }

    async fn delete_closed_world(&mut self, id: WorldId) -> Result<()> {
        if (self.plugin_rules.keys()).all(|(scope, _)| scope.world != Some(id)) {
            self.worlds.set(id, None);
        }
        Ok(())
    }

    async fn delete_closed_worlds(&mut self, limit: usize) -> Result<usize> {
        let scopes = self.plugin_rules.keys().map(|(scope, _)| scope);
        let with_rules: WorldIds = scopes.filter_map(|scope| scope.world).collect();
        let is_unused = |id: &_, world: &WorldRecord| !world.open && !with_rules.contains(id);
        Ok(self.worlds.delete_first(limit, is_unused).len())
    }

    async fn entity_page(
        &mut self,
        key: &InstanceKey,
        after: Option<&SectionKey>,
        bytes: u64,
    ) -> Result<EntityPage> {
        let start = after.cloned().unwrap_or_default();
        let start = ((key.clone(), start.entity), start.name);
        let onwards = self.entity_sections.range(&start..);
        let onwards = onwards.skip_while(|(place, _)| after.is_some() && **place == start);
        let mut onwards = (onwards.take_while(|(place, _)| place.0.0 == *key)).peekable();
        let (mut page, mut weight) = (EntityPage::default(), 0);
        while let Some((((_, entity), name), section)) = onwards.next() {
            let sections = page.sections.entry(*entity).or_default();
            sections.push(section.clone());
            weight += section.data.len() as u64 + ROW_BYTES;
            if weight >= bytes && onwards.peek().is_some() {
                let (entity, name) = (*entity, name.clone());
                page.more_after = Some(SectionKey { entity, name });
                break;
            }
        }
        Ok(page)
    }

    async fn next_instance(&mut self, after: &InstanceKey) -> Result<Option<String>> {
        let start = ((after.clone(), u64::MAX), String::new());
        let mut keys = self.entity_sections.range(start..).map(|it| &it.0.0.0);
        let next = keys.next().filter(|it| it.map == after.map);
        Ok(next.map(|it| it.instance.clone()))
    }

    async fn change_entities(&mut self, changes: &EntityChanges) -> Result<()> {
        if !changes.despawned.is_empty() {
            (self.entity_sections).delete_where(|key, _| changes.despawned.contains(&key.0));
        }
        for (key, section) in &changes.sections {
            self.entity_sections.set(key.clone(), section.clone());
        }
        Ok(())
    }

    async fn delete_entities(&mut self, key: &InstanceKey, limit: usize) -> Result<bool> {
        let deleted = (self.entity_sections).delete_first(limit + 1, |((it, _), _), _| it == key);
        Ok(deleted.len() <= limit)
    }

    async fn insert_commit_part(&mut self, world: WorldId, index: u32, part: &Bytes) -> Result<()> {
        self.commit_parts.insert_new((world, index), part.clone());
        Ok(())
    }

    async fn commit_part(&mut self, world: WorldId, index: u32) -> Result<Option<Bytes>> {
        Ok(self.commit_parts.get(&(world, index)).cloned())
    }

    async fn delete_commit_parts(&mut self, world: WorldId) -> Result<()> {
        self.commit_parts.delete_where(|key, _| key.0 == world);
        Ok(())
    }

    async fn insert_discarded(&mut self, key: &InstanceKey) -> Result<()> {
        self.discarded.set(key.clone(), Some(()));
        Ok(())
    }

    async fn any_discarded(&mut self) -> Result<Option<InstanceKey>> {
        Ok(self.discarded.keys().next().cloned())
    }

    async fn lock_discarded(&mut self, key: &InstanceKey) -> Result<bool> {
        Ok(self.discarded.contains_key(key))
    }

    async fn delete_discarded(&mut self, key: &InstanceKey) -> Result<()> {
        self.discarded.set(key.clone(), None);
        Ok(())
    }
}
