//! The rules of the store, written once over a [`Transaction`], and a store in memory.

mod calls;
mod memory;
mod names;
#[allow(missing_docs, reason = "the names say it")]
pub mod records;
#[allow(missing_docs, reason = "`store.proto` documents each call")]
pub mod rules;
mod services;
mod transaction;
mod upkeep;

pub use calls::{AnswerError, CallContext, CallKind, answer, answer_encoded, methods};
pub use memory::MemoryStore;
pub use names::{NameOwner, NameTables};
pub use services::ServiceTables;
pub use transaction::{Result, Store, StoreError, Transaction};
pub use upkeep::UpkeepTables;
