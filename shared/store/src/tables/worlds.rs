use std::collections::BTreeMap;

use async_trait::async_trait;
use bytes::Bytes;
use evershard_protocol::{ids::WorldId, proto::store::*};

use crate::{Result, records::*};

/// Worlds, their entities' sections, and the staged parts of their large commits.
#[async_trait]
pub trait WorldTables: Send {
    /// Adds an open world at epoch 0, unless one is open with its map and instance.
    async fn insert_world(&mut self, new: &OpenWorld) -> Result<()>;
    /// The open worlds that match.
    async fn open_worlds(&mut self, filter: WorldFilter<'_>) -> Result<ByWorld<WorldRecord>>;
    /// Locks and reads a world, open or closed.
    async fn lock_world(&mut self, id: WorldId) -> Result<Option<WorldRecord>>;
    /// In one conditional update: if the commit's world is open, at the commit's epoch and at the
    /// `seq` before the commit's, locks it, raises `seq`, empties its verdicts and returns it.
    async fn advance_world(&mut self, commit: &Commit) -> Result<Option<WorldRecord>>;
    /// Writes a locked world's `open`, `space`, `epoch`, `seq`, `verdicts`, `terms` and `map_hash`.
    async fn update_world(&mut self, world: &WorldRecord) -> Result<()>;
    /// Deletes a locked world that is closed, unless it has a plugin rule.
    async fn delete_closed_world(&mut self, id: WorldId) -> Result<()>;
    /// Deletes up to `limit` closed worlds that have no plugin rule, and says how many. Their ids
    /// are not given out again.
    async fn delete_closed_worlds(&mut self, limit: usize) -> Result<usize>;

    /// An instance's first sections, or those that follow `after`, up to the one with which they
    /// weigh `bytes`. The order of entities is the store's own, and each one's are by name.
    async fn entity_page(
        &mut self,
        key: &InstanceKey,
        after: Option<&SectionKey>,
        bytes: u64,
    ) -> Result<EntityPage>;
    /// The first instance of the same map after this one, by bytes, that has sections.
    async fn next_instance(&mut self, after: &InstanceKey) -> Result<Option<String>>;
    /// Deletes the despawned entities' sections, then writes the others.
    async fn change_entities(&mut self, changes: &EntityChanges) -> Result<()>;
    /// Deletes about `limit` sections of an instance. True if there were no more than that.
    async fn delete_entities(&mut self, key: &InstanceKey, limit: usize) -> Result<bool>;

    /// Keeps a part of a locked world's next commit, unless it has one of this index.
    async fn insert_commit_part(&mut self, world: WorldId, index: u32, part: &Bytes) -> Result<()>;
    /// A part of a world's next commit.
    async fn commit_part(&mut self, world: WorldId, index: u32) -> Result<Option<Bytes>>;
    /// Deletes the parts of a locked world's next commit.
    async fn delete_commit_parts(&mut self, world: WorldId) -> Result<()>;

    /// Notes that all of an instance's sections are to be deleted.
    async fn insert_discarded(&mut self, key: &InstanceKey) -> Result<()>;
    /// Some instance that is discarded.
    async fn any_discarded(&mut self) -> Result<Option<InstanceKey>>;
    /// Whether an instance is discarded. If so, this locks it, which guards its sections.
    async fn lock_discarded(&mut self, key: &InstanceKey) -> Result<bool>;
    /// Notes that a locked instance has no sections left.
    async fn delete_discarded(&mut self, key: &InstanceKey) -> Result<()>;

    /// Reads a world without locking it, if it is open.
    async fn open_world(&mut self, id: WorldId) -> Result<Option<WorldRecord>> {
        let mut found = self.open_worlds(WorldFilter::Among(&[id].into())).await?;
        Ok(found.remove(&id))
    }

    /// The sections of each entity of an instance, by name, however many there are.
    async fn entity_sections(&mut self, key: &InstanceKey) -> Result<BTreeMap<u64, Vec<Section>>> {
        Ok(self.entity_page(key, None, u64::MAX).await?.sections)
    }
}
