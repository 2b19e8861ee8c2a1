//! Operators' tokens, and the audit log.

use std::time::Duration;

use evershard_protocol::proto::{node::Done, operators::*};

use crate::{Result, Tables};

pub async fn add(tx: &mut dyn Tables, request: AddOperator, now: Duration) -> Result<Operators> {
    let operator = Operator {
        added_at: now.as_millis() as u64,
        ..request.operator.unwrap_or_default()
    };
    let is_new = tx.insert_operator(&operator, &request.token_hash).await?;
    let operators = Vec::from_iter(is_new.then_some(operator));
    Ok(Operators { operators })
}

pub async fn remove(tx: &mut dyn Tables, request: RemoveOperator) -> Result<Operators> {
    let operators = Vec::from_iter(tx.delete_operator(&request.name).await?);
    Ok(Operators { operators })
}

pub async fn list(tx: &mut dyn Tables, request: ListOperators) -> Result<Operators> {
    let operators = tx.operators(request.token_hash.as_deref()).await?;
    Ok(Operators { operators })
}

pub async fn write_audit(tx: &mut dyn Tables, write: WriteAudit) -> Result<Done> {
    let entry = write.entry.unwrap_or_default();
    tx.put_audit_entry(write.request, &entry).await?;
    Ok(Done {})
}

pub async fn read_audit(tx: &mut dyn Tables, request: ReadAudit) -> Result<AuditEntries> {
    let before = match request.before {
        0 => i64::MAX as u64,
        id => id,
    };
    let entries = tx.audit_entries(before, request.limit as usize).await?;
    Ok(AuditEntries { entries })
}
