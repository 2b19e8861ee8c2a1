use std::cmp::Reverse;

use async_trait::async_trait;
use evershard_protocol::proto::operators::{AuditEntry, Operator};

use super::rows::Rows;
use crate::{Result, tables::OperatorTables};

#[async_trait]
impl OperatorTables for Rows {
    async fn insert_operator(&mut self, operator: &Operator, token_hash: &str) -> Result<bool> {
        let row = (operator.clone(), token_hash.to_owned());
        Ok(self.operators(Some(token_hash)).await?.is_empty()
            && self.operators.insert_new(operator.name.clone(), row))
    }

    async fn delete_operator(&mut self, name: &str) -> Result<Option<Operator>> {
        let deleted = self.operators.delete_where(|key, _| key == name).pop();
        Ok(deleted.map(|(_, (operator, _))| operator))
    }

    async fn operators(&mut self, token_hash: Option<&str>) -> Result<Vec<Operator>> {
        let all = self.operators.values();
        let matching = all.filter(|(_, hash)| token_hash.is_none_or(|wanted| wanted == hash));
        Ok(matching.map(|(operator, _)| operator.clone()).collect())
    }

    async fn put_audit_entry(&mut self, request: u64, entry: &AuditEntry) -> Result<()> {
        let id = match self.audit_log.get(&request) {
            Some(old) if old.status != 0 => return Ok(()),
            Some(old) => old.id,
            None => self.raise("audit_log"),
        };
        (self.audit_log).set(
            request,
            Some(AuditEntry {
                id,
                ..entry.clone()
            }),
        );
        Ok(())
    }

    async fn audit_entries(&mut self, before: u64, limit: usize) -> Result<Vec<AuditEntry>> {
        let mut entries = Vec::from_iter(self.audit_log.values().filter(|it| it.id < before));
        entries.sort_by_key(|entry| Reverse(entry.id));
        Ok(entries.into_iter().take(limit).cloned().collect())
    }

    async fn delete_audit_entries(&mut self, before: u64, limit: usize) -> Result<usize> {
        Ok((self.audit_log.delete_first(limit, |_, it| it.at < before)).len())
    }
}
