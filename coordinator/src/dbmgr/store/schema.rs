//! The schema, which has the same versions, tables and columns in both databases.

use std::collections::{BTreeMap, BTreeSet};

use sqlx::{
    SqlStr,
    migrate::{Migration, MigrationType, Migrator},
};

use self::Kind::*;

/// The migrations' names, numbered from 1. One that was released never changes.
const NAMES: [&str; 4] = [
    "initial",
    "identity and upkeep",
    "accounts and operators",
    "actors",
];
pub const VERSION: u64 = NAMES.len() as u64;

/// One database's SQL for each migration.
pub type Migrations = [&'static str; NAMES.len()];

pub const SQLITE: Migrations = [
    include_str!("../../../migrations/sqlite/0001_initial.sql"),
    include_str!("../../../migrations/sqlite/0002_identity_and_upkeep.sql"),
    include_str!("../../../migrations/sqlite/0003_accounts_and_operators.sql"),
    include_str!("../../../migrations/sqlite/0004_actors.sql"),
];
#[cfg(feature = "postgres")]
pub const POSTGRES: Migrations = [
    include_str!("../../../migrations/postgres/0001_initial.sql"),
    include_str!("../../../migrations/postgres/0002_identity_and_upkeep.sql"),
    include_str!("../../../migrations/postgres/0003_accounts_and_operators.sql"),
    include_str!("../../../migrations/postgres/0004_actors.sql"),
];

/// The migrator begins no transaction: run it inside one.
pub fn migrator(migrations: Migrations) -> Migrator {
    let migrations = (1..).zip(NAMES).zip(migrations);
    let migrations = migrations.map(|((version, name), sql)| {
        let sql = SqlStr::from_static(sql);
        Migration::new(version, name.into(), MigrationType::Simple, sql, true)
    });
    Migrator::with_migrations(migrations.collect())
}

/// Every table that the migrations make, in order.
pub fn created_tables() -> Vec<&'static str> {
    let lines = SQLITE.into_iter().flat_map(str::lines);
    let rests = lines.filter_map(|line| line.strip_prefix("CREATE TABLE "));
    rests.filter_map(|rest| rest.split(' ').next()).collect()
}

/// A table that exists, alone, from the start of a copy into a database until its end.
pub const UNFINISHED_COPY: &str = "evershard_unfinished_copy";

pub type ColumnsByTable = BTreeMap<String, BTreeSet<String>>;

/// The type of a column.
#[derive(Clone, Copy)]
pub enum Kind {
    Number,
    Flag,
    Text,
    Bytes,
}

pub struct Table {
    pub name: &'static str,
    pub columns: &'static [(&'static str, Kind)],
    /// Whether it is about the store itself and not the game. It may have rows in an empty store,
    /// which a copy replaces.
    pub is_internal: bool,
}

impl Table {
    const fn internal(self) -> Self {
        Self {
            is_internal: true,
            ..self
        }
    }

    /// Its columns, as a statement lists them.
    pub fn column_list(&self) -> String {
        let names: Vec<_> = self.columns.iter().map(|column| column.0).collect();
        names.join(", ")
    }

    /// Whether the database gives out its ids.
    pub fn has_ids(&self) -> bool {
        self.columns[0].0 == "id"
    }
}

macro_rules! table {
    ($name:ident: $($column:ident $kind:ident),*) => {
        Table {
            name: stringify!($name),
            columns: &[$((stringify!($column), $kind)),*],
            is_internal: false,
        }
    };
}

pub const ACCOUNTS: Table = table!(accounts: id Number, name_key Text, name Text,
    password_hash Text, issued_login Number, entered_login Number, ended_login Number, ban Text,
    external_key Text, password_version Number, reset_code Text, reset_expires_at Number,
    roles Text);
pub const WORLDS: Table = table!(worlds: id Number, map Text, instance Text, dungeon Flag,
    open Flag, space Number, epoch Number, seq Number, verdicts Bytes, terms Bytes,
    map_hash Number);
pub const CHARACTERS: Table = table!(characters: id Number, account Number, name_key Text,
    name Text, holder Number, destination Number, last_dungeon Number, last_public_map Text,
    arrival Bytes, summary Bytes, creation Bytes);
pub const LETTERS: Table = table!(letters: id Number, recipient Number, correspondent Number,
    correspondent_name Text, returned Number, kind Text, payload Bytes, sent_at Number,
    granted Flag, correspondent_actor Text);
pub const ACTOR_LETTERS: Table = table!(actor_letters: id Number, actor Text, correspondent Number,
    correspondent_name Text, correspondent_actor Text, returned Number, kind Text, payload Bytes,
    sent_at Number, due_at Number, suspect Flag);
pub const COMMIT_PARTS: Table = table!(commit_parts: world Number, part Number, data Bytes);

/// Every table that a copy takes, after those that it refers to. The target's triggers count its
/// scores again, and a world stages its commit's parts again.
pub const TABLES: &[Table] = &[
    ACCOUNTS,
    WORLDS,
    CHARACTERS,
    table!(character_sections: character_id Number, name Text, version Number, data Bytes),
    table!(entity_sections: map Text, instance Text, entity Number, name Text, version Number,
        data Bytes),
    LETTERS,
    ACTOR_LETTERS,
    table!(wake_times: actor Text, due_at Number),
    table!(dead_letters: id Number, letter Bytes, problem Text, recipient Number,
        correspondent Number, correspondent_name Text),
    table!(account_letters: account Number, letter Number, kind Text, payload Bytes,
        sent_at Number),
    table!(grants: grant_key Text, recipient Text, character_id Number, kind Text,
        payload Bytes, granted_at Number, account Number),
    table!(scores: character_id Number, board Text, ranking Number, score Number, sort_key Number,
        reached_at Number),
    table!(account_entries: account Number, entry_key Text, version Number, kind Text, data Bytes),
    table!(operators: name Text, token_hash Text, read_only Flag, added_at Number),
    table!(audit_log: id Number, request Number, asked_at Number, operator Text, action Text,
        details Text, status Number),
    table!(reservations: character_id Number, world Number, expires Number),
    table!(scripts: name Text, version Number, source Text),
    table!(plugin_rules: map Text, world Number, name Text, enabled Flag, script_version Number,
        problem Text),
    table!(rules_revision: revision Number).internal(),
    table!(store_identity: store_id Number).internal(),
    table!(dbmgrs: node Number).internal(),
    table!(discarded_instances: map Text, instance Text).internal(),
    table!(erasures: hash Number, account Number, erased_at Number).internal(),
    table!(new_guests: account Number, created_at Number).internal(),
    table!(unused_scripts: name Text, version Number, noted_at Number).internal(),
    table!(name_skeletons: hash Number, account Number, character_id Number).internal(),
    table!(names_without_skeletons: owner Number, is_account Flag, name Text).internal(),
];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dbmgr::store::{sql_store::Database, sqlite::SqliteDatabase};

    /// A copy of the store would lose any column that is not listed.
    #[tokio::test]
    async fn every_column_that_the_migrations_make_is_listed() {
        let listed = TABLES.iter().map(|table| {
            let columns = table.columns.iter().map(|column| column.0.to_owned());
            (table.name.to_owned(), columns.collect())
        });
        let listed: ColumnsByTable = listed.collect();
        let folder = tempfile::TempDir::new().unwrap();
        let database = SqliteDatabase::target(&folder.path().join("db")).unwrap();
        let (mut session, mut made) = (database.begin().await.unwrap(), ColumnsByTable::new());
        for version in 1..=VERSION {
            session.migrate(version).await.unwrap();
            for (table, columns) in session.columns().await.unwrap() {
                made.entry(table).or_default().extend(columns);
            }
        }
        made.retain(|table, _| !["sqlite_sequence", "_sqlx_migrations"].contains(&&**table));
        for uncopied in ["score_counts", "score_changes", "commit_parts"] {
            made.remove(uncopied).unwrap();
        }
        assert_eq!(listed, made);
    }
}
