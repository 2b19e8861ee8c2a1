//! The memory store's schema.

use bytes::Bytes;
use evershard_protocol::{
    ids::*,
    proto::{
        accounts::PastGrant,
        actors::DeadLetter,
        operators::{AuditEntry, Operator},
        store::*,
    },
};

use super::{service_tables::ServiceRows, table::Table};
use crate::records::*;

/// Declares [`Rows`], so that no table can be left out of a commit or a rollback.
macro_rules! tables {
    ($($table:ident: $key:ty => $row:ty,)*) => {
        #[derive(Clone)]
        pub struct Rows {
            pub id: StoreId,
            pub services: ServiceRows,
            $(pub $table: Table<$key, $row>,)*
        }

        impl Rows {
            pub fn new(id: StoreId) -> Self {
                Self { id, services: ServiceRows::default(), $($table: Table::new(),)* }
            }

            pub fn commit(&mut self) {
                self.services.commit();
                $(self.$table.commit();)*
            }

            pub fn roll_back(&mut self) {
                self.services.roll_back();
                $(self.$table.roll_back();)*
            }
        }
    };
}

tables! {
    dbmgrs: NodeId => (),
    counters: &'static str => u64,
    accounts: AccountId => AccountRecord,
    account_keys: String => AccountId,
    external_keys: String => AccountId,
    // With when each was made.
    new_guests: AccountId => u64,
    skeletons: u64 => NameOwner,
    // With when each was made.
    erasures: u64 => (AccountId, u64),
    // By name, with the hash of each one's token.
    operators: String => (Operator, String),
    // By request.
    audit_log: u64 => AuditEntry,
    character_keys: String => CharacterId,
    characters: CharacterId => CharacterRecord,
    character_sections: (CharacterId, String) => Section,
    worlds: WorldId => WorldRecord,
    entity_sections: (EntityKey, String) => Section,
    commit_parts: (WorldId, u32) => Bytes,
    discarded: InstanceKey => (),
    letters: u64 => Letter,
    account_letters: (AccountId, u64) => Letter,
    actor_letters: u64 => Letter,
    wake_times: String => u64,
    dead_letters: u64 => DeadLetter,
    grants: String => (AccountId, PastGrant),
    account_entries: (AccountId, String) => AccountEntry,
    // With when each expires.
    reservations: CharacterId => (WorldId, u64),
    plugin_rules: (RuleScope, String) => PluginRule,
    sources: (String, u32) => Source,
    // With when each was noted.
    unused_sources: (String, u32) => u64,
}

impl Rows {
    /// Adds one to a counter, which starts at 0, and returns it.
    pub fn raise(&mut self, counter: &'static str) -> u64 {
        let next = self.counters.get(counter).unwrap_or(&0) + 1;
        self.counters.set(counter, Some(next));
        next
    }
}
