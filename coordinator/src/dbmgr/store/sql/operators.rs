use async_trait::async_trait;
use evershard_protocol::proto::operators::{AuditEntry, Operator};
use evershard_store::{Result, tables::OperatorTables};

use super::rows::*;

#[async_trait]
impl OperatorTables for Box<dyn Session> {
    async fn insert_operator(&mut self, new: &Operator, token_hash: &str) -> Result<bool> {
        let sql = "INSERT INTO operators (name, token_hash, read_only, added_at)
                   VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING name";
        let values = values![&new.name, token_hash, new.read_only, new.added_at];
        self.any(sql, &values).await
    }

    async fn delete_operator(&mut self, name: &str) -> Result<Option<Operator>> {
        let sql = "DELETE FROM operators WHERE name = ? RETURNING name, read_only, added_at";
        let deleted = self.first(sql, &values![name]).await?;
        deleted.as_ref().map(operator).transpose()
    }

    async fn operators(&mut self, token_hash: Option<&str>) -> Result<Vec<Operator>> {
        let (rest, values): (_, &[_]) = match token_hash {
            Some(hash) => ("WHERE token_hash = ?", &values![hash]),
            None => ("ORDER BY name", &[]),
        };
        let sql = format!("SELECT name, read_only, added_at FROM operators {rest}");
        self.run(&sql, values).await?.iter().map(operator).collect()
    }

    async fn put_audit_entry(&mut self, request: u64, entry: &AuditEntry) -> Result<()> {
        let sql = "INSERT INTO audit_log (request, asked_at, operator, action, details, status)
                   VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (request)
                   DO UPDATE SET status = excluded.status WHERE audit_log.status = 0";
        let (operator, action, details) = (&entry.operator, &entry.action, &entry.details);
        let values = values![request, entry.at, operator, action, details, entry.status];
        self.execute(sql, &values).await
    }

    async fn audit_entries(&mut self, before: u64, limit: usize) -> Result<Vec<AuditEntry>> {
        let sql = "SELECT id, asked_at, operator, action, details, status FROM audit_log
                   WHERE id < ? ORDER BY id DESC LIMIT ?";
        let entry = |row: &Row| {
            Ok(AuditEntry {
                id: row.number("id")?,
                at: row.number("asked_at")?,
                operator: row.text("operator")?,
                action: row.text("action")?,
                details: row.text("details")?,
                status: row.number("status")? as u32,
            })
        };
        let found = self.run(sql, &values![before, limit]).await?;
        found.iter().map(entry).collect()
    }

    async fn delete_audit_entries(&mut self, before: u64, limit: usize) -> Result<usize> {
        let sql =
            "SELECT id FROM audit_log WHERE asked_at < ? ORDER BY asked_at, id LIMIT ? {lock}";
        let ids = self.ids(sql, &values![before, limit]).await?;
        let sql = "DELETE FROM audit_log WHERE id IN ({rows})";
        self.among(sql, &ids).await?;
        Ok(ids.len())
    }
}

fn operator(row: &Row) -> Result<Operator> {
    Ok(Operator {
        name: row.text("name")?,
        read_only: row.flag("read_only")?,
        added_at: row.number("added_at")?,
    })
}
