use async_trait::async_trait;
use evershard_protocol::proto::operators::{AuditEntry, Operator};

use crate::Result;

/// Operators' tokens, and the audit log.
#[async_trait]
pub trait OperatorTables: Send {
    /// Adds an operator and returns true, unless its name or its token is taken.
    async fn insert_operator(&mut self, operator: &Operator, token_hash: &str) -> Result<bool>;
    /// Deletes and returns the operator with this name.
    async fn delete_operator(&mut self, name: &str) -> Result<Option<Operator>>;
    /// Every operator by name, or only the one with a token.
    async fn operators(&mut self, token_hash: Option<&str>) -> Result<Vec<Operator>>;

    /// Adds a request's entry, with the next id. If it has one, only a status of 0 is replaced.
    async fn put_audit_entry(&mut self, request: u64, entry: &AuditEntry) -> Result<()>;
    /// The newest `limit` entries whose ids are below `before`.
    async fn audit_entries(&mut self, before: u64, limit: usize) -> Result<Vec<AuditEntry>>;
    /// Deletes up to `limit` entries that were made before a time, and says how many.
    async fn delete_audit_entries(&mut self, before: u64, limit: usize) -> Result<usize>;
}
