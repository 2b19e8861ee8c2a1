//! The reads and writes that the rules need, in one trait for each subject.

mod accounts;
mod actors;
mod characters;
mod identity;
mod mail;
mod matches;
mod operators;
mod personal_data;
mod plugins;
mod storage;
mod worlds;

pub use self::{
    accounts::*, actors::*, characters::*, identity::*, mail::*, matches::*, operators::*,
    personal_data::*, plugins::*, storage::*, worlds::*,
};
use crate::services::ServiceTables;

/// Every table, within one transaction.
///
/// The transaction needs no more than READ COMMITTED, because callers keep to these rules:
/// - Locks are taken on worlds, then on accounts, each in order of id, then on the rules' revision
///   or a discarded instance.
/// - Letters are added only once every lock is taken. Adding one keeps its recipient's row from
///   being deleted, and whoever deletes that row has its account's lock.
/// - A world's lock guards its sections and seats. For the characters that it holds, it also guards
///   their sections, their scores, the taking of their letters, and their accounts' entries.
/// - An account's lock guards which characters it has, and where they are.
/// - What a lock guards is read after the lock is taken.
///
/// A method that takes many rows costs a round trip per batch, and none for no rows. No batch
/// names a row twice. Times are in milliseconds of Unix time, unless a method says otherwise.
pub trait Tables:
    AccountTables
    + ActorTables
    + CharacterTables
    + IdentityTables
    + MailTables
    + MatchTables
    + OperatorTables
    + PersonalDataTables
    + PluginTables
    + ServiceTables
    + StorageTables
    + WorldTables
    + 'static
{
}
