//! The statements of upkeep. One that deletes a batch locks it in order first, so that it cannot
//! deadlock with another dbmgr's. None is a join: these tables are usually empty when PostgreSQL
//! takes its statistics, and it would plan for that.

use std::collections::BTreeSet;

use async_trait::async_trait;
use evershard_protocol::ids::AccountId;
use evershard_store::{Result, UpkeepTables, records::InstanceKey};

use super::{SqlTransaction, Value, ranks};

/// Of a row `script`. It reads the rules once, however many scripts there are.
const IS_IN_NO_RULE: &str = "(script.name, script.version) NOT IN
    (SELECT name, script_version FROM plugin_rules WHERE script_version IS NOT NULL)";

#[async_trait]
impl UpkeepTables for SqlTransaction {
    async fn insert_discarded(&mut self, key: &InstanceKey) -> Result<()> {
        let sql = "INSERT INTO discarded_instances (map, instance) VALUES (?, ?)
                   ON CONFLICT DO NOTHING";
        self.execute(sql, &values![&key.map, &key.instance]).await
    }

    async fn any_discarded(&mut self) -> Result<Option<InstanceKey>> {
        let sql = "SELECT map, instance FROM discarded_instances LIMIT 1";
        self.one(sql, &[], |row| {
            let (map, instance) = (row.text("map")?, row.text("instance")?);
            Ok(InstanceKey { map, instance })
        })
        .await
    }

    async fn lock_discarded(&mut self, key: &InstanceKey) -> Result<bool> {
        let sql = "SELECT map FROM discarded_instances WHERE map = ? AND instance = ?";
        let sql = format!("{sql} {}", self.0.row_lock());
        let found = self.0.run(&sql, &values![&key.map, &key.instance]).await?;
        Ok(!found.is_empty())
    }

    async fn delete_discarded(&mut self, key: &InstanceKey) -> Result<()> {
        let sql = "DELETE FROM discarded_instances WHERE map = ? AND instance = ?";
        self.execute(sql, &values![&key.map, &key.instance]).await
    }

    async fn delete_closed_worlds(&mut self, limit: usize) -> Result<usize> {
        let sql =
            "SELECT id FROM worlds WHERE NOT open AND id NOT IN (SELECT world FROM plugin_rules)
                   ORDER BY map, instance LIMIT ?";
        let mut ids = self.numbers(sql, &values![limit as u64], "id").await?;
        ids.sort_unstable();
        let lock = "SELECT id FROM worlds WHERE id IN ({rows}) ORDER BY id";
        let lock = format!("{lock} {}", self.0.row_lock());
        for sql in [&lock, "DELETE FROM worlds WHERE id IN ({rows})"] {
            self.batch(sql, &ids, |id| values![*id]).await?;
        }
        Ok(ids.len())
    }

    async fn insert_new_guest(&mut self, account: AccountId, at: u64) -> Result<()> {
        let sql = "INSERT INTO new_guests (account, created_at) VALUES (?, ?)";
        self.execute(sql, &values![account.0, at]).await
    }

    async fn take_new_guests(&mut self, before: u64, limit: usize) -> Result<BTreeSet<AccountId>> {
        let sql = "SELECT account FROM new_guests WHERE created_at < ?
                   ORDER BY created_at, account LIMIT ?";
        let sql = format!("{sql} {}", self.0.row_lock());
        let ids = (self.numbers(&sql, &values![before, limit as u64], "account")).await?;
        let sql = "DELETE FROM new_guests WHERE account IN ({rows})";
        self.batch(sql, &ids, |id| values![*id]).await?;
        Ok(ids.into_iter().map(AccountId).collect())
    }

    async fn delete_account(&mut self, account: AccountId) -> Result<()> {
        let sql = "DELETE FROM accounts WHERE id = ?";
        self.execute(sql, &values![account.0]).await
    }

    async fn lock_rules(&mut self) -> Result<()> {
        let sql = format!("SELECT revision FROM rules_revision {}", self.0.row_lock());
        self.execute(&sql, &[]).await
    }

    async fn note_unused_scripts(&mut self, newest: u32, at: u64, limit: usize) -> Result<usize> {
        let sql = format!(
            "INSERT INTO unused_scripts (name, version, noted_at)
             SELECT script.name, script.version, ? FROM scripts AS script
             WHERE version <= (SELECT max(version) FROM scripts WHERE name = script.name) - ?
             AND {IS_IN_NO_RULE}
             AND (SELECT 1 FROM unused_scripts WHERE name = script.name AND version = script.version)
                 IS NULL
             LIMIT ? RETURNING version"
        );
        let values = values![at, newest, limit as u64];
        Ok(self.0.run(&sql, &values).await?.len())
    }

    async fn delete_unused_scripts(&mut self, before: u64, limit: usize) -> Result<usize> {
        let sql = format!(
            "SELECT name, version FROM unused_scripts AS script
             WHERE noted_at < ? AND {IS_IN_NO_RULE} LIMIT ?"
        );
        let due = self.0.run(&sql, &values![before, limit as u64]).await?;
        for script in &due {
            let (name, version) = (script.text("name")?, script.number("version")?);
            let sql = "DELETE FROM scripts WHERE name = ? AND version = ?";
            self.execute(sql, &values![&name, version]).await?;
        }
        Ok(due.len())
    }

    async fn count_score_changes(&mut self, limit: usize) -> Result<usize> {
        ranks::count_changes(self, limit).await
    }
}
