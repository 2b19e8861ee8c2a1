//! The rows that say what is to be deleted.

use std::collections::BTreeSet;

use async_trait::async_trait;
use evershard_protocol::ids::AccountId;

use super::{MemoryTransaction, Tables};
use crate::{Result, Transaction, UpkeepTables, records::InstanceKey};

impl Tables {
    fn is_in_no_rule(&self, (name, version): &(String, u32)) -> bool {
        let rules = self.plugin_rules.values().filter(|rule| rule.name == *name);
        (rules.flat_map(|rule| &rule.script)).all(|script| script.version != *version)
    }
}

#[async_trait]
impl UpkeepTables for MemoryTransaction {
    async fn insert_discarded(&mut self, key: &InstanceKey) -> Result<()> {
        self.set(|t| &mut t.discarded, key.clone(), Some(()));
        Ok(())
    }

    async fn any_discarded(&mut self) -> Result<Option<InstanceKey>> {
        Ok(self.tables.discarded.keys().next().cloned())
    }

    async fn lock_discarded(&mut self, key: &InstanceKey) -> Result<bool> {
        Ok(self.tables.discarded.contains_key(key))
    }

    async fn delete_discarded(&mut self, key: &InstanceKey) -> Result<()> {
        self.set(|t| &mut t.discarded, key.clone(), None);
        Ok(())
    }

    async fn delete_closed_worlds(&mut self, limit: usize) -> Result<usize> {
        let scopes = self.tables.plugin_rules.keys().map(|(scope, _)| scope);
        let with_rules: BTreeSet<_> = scopes.filter_map(|scope| scope.world).collect();
        let closed = self.tables.worlds.values().filter(|world| !world.open);
        let ids = (closed.map(|world| world.id)).filter(|id| !with_rules.contains(id));
        let ids: Vec<_> = ids.take(limit).collect();
        for &id in &ids {
            self.set(|t| &mut t.worlds, id, None);
        }
        Ok(ids.len())
    }

    async fn insert_new_guest(&mut self, account: AccountId, at: u64) -> Result<()> {
        self.set(|t| &mut t.new_guests, account, Some(at));
        Ok(())
    }

    async fn take_new_guests(&mut self, before: u64, limit: usize) -> Result<BTreeSet<AccountId>> {
        let due = self
            .tables
            .new_guests
            .iter()
            .filter(|(_, at)| **at < before);
        let due: BTreeSet<_> = due.map(|(id, _)| *id).take(limit).collect();
        self.delete_where(|t| &mut t.new_guests, |id, _| due.contains(id));
        Ok(due)
    }

    async fn delete_account(&mut self, id: AccountId) -> Result<()> {
        self.delete_where(|t| &mut t.accounts, |_, account| account.id == id.0);
        self.set(|t| &mut t.account_names, id, None);
        self.set(|t| &mut t.logins, id, None);
        Ok(())
    }

    async fn lock_rules(&mut self) -> Result<()> {
        Ok(())
    }

    async fn note_unused_scripts(&mut self, newest: u32, at: u64, limit: usize) -> Result<usize> {
        let (latest, tables) = (self.latest_script_versions().await?, &self.tables);
        let old = (tables.scripts.keys()).filter(|key| latest[&key.0] - key.1 >= newest);
        let unused = old.filter(|key| tables.is_in_no_rule(key));
        let new = unused.filter(|key| !tables.unused_scripts.contains_key(key));
        let new: Vec<_> = new.take(limit).cloned().collect();
        for key in &new {
            self.set(|t| &mut t.unused_scripts, key.clone(), Some(at));
        }
        Ok(new.len())
    }

    async fn delete_unused_scripts(&mut self, before: u64, limit: usize) -> Result<usize> {
        let noted = self.tables.unused_scripts.iter();
        let due = noted.filter(|(key, at)| **at < before && self.tables.is_in_no_rule(key));
        let due: Vec<_> = due.map(|(key, _)| key.clone()).take(limit).collect();
        for key in &due {
            self.set(|t| &mut t.unused_scripts, key.clone(), None);
            self.set(|t| &mut t.scripts, key.clone(), None);
        }
        Ok(due.len())
    }

    /// This store keeps no counts.
    async fn count_score_changes(&mut self, _: usize) -> Result<usize> {
        Ok(0)
    }
}
