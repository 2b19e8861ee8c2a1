//! The store's tables, in SQL that both databases speak.
//!
//! No statement selects `*` from a table: a prepared statement must outlive a column that a newer
//! dbmgr adds. Background deletes lock their rows in order first, so that two dbmgrs cannot
//! deadlock. They use no joins, because their tables are usually empty when PostgreSQL takes its
//! statistics, and it would plan for that.

mod accounts;
mod actors;
mod characters;
mod identity;
mod leaderboards;
mod mail;
mod mailboxes;
mod matches;
mod operators;
mod personal_data;
mod plugins;
mod ranks;
mod rows;
mod storage;
mod worlds;

use async_trait::async_trait;
use evershard_store::{Result, Tables, Transaction};

use super::session::Session;

impl Tables for Box<dyn Session> {}

#[async_trait]
impl Transaction for Box<dyn Session> {
    fn tables(&mut self) -> &mut dyn Tables {
        self
    }

    async fn commit(self: Box<Self>) -> Result<()> {
        Session::commit(*self).await
    }
}
