//! The rules of the store, written once over its [`Tables`], and a store in memory.
//!
//! Each subject, such as mail, has a file of its name in each layer: `tables` declares its reads
//! and writes, `rules` decides with them, `memory` implements them here, and dbmgr's `sql`
//! implements them for both databases. [`answer`] finds the rule for a call.
//!
//! A subject that no other reads is one of the [`services`], and has its layers in one folder.

mod calls;
mod error;
mod handler;
mod memory;
#[allow(missing_docs, reason = "the names say it")]
pub mod records;
mod redo;
mod replay;
#[allow(missing_docs, reason = "`store.proto` documents each call")]
pub mod rules;
#[allow(missing_docs, reason = "the names say it")]
pub mod services;
pub mod tables;
mod transaction;

pub use calls::{answer, answer_encoded, methods};
pub use error::{Result, RuleError, StoreError};
pub use handler::{AnswerError, CallContext, CallKind};
pub use memory::{MemoryStore, MemoryTransaction};
pub use redo::Redo;
pub use replay::{ReplayError, replay};
pub use tables::Tables;
pub use transaction::{Store, Transaction};
