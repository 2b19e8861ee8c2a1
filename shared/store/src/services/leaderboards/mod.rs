//! Scores, and the ranks that they give.

mod memory;
pub mod rules;
pub mod tables;

use std::time::Duration;

use async_trait::async_trait;
use evershard_protocol::{
    ids::CharacterId,
    proto::{accounts::StoredCharacter, store::Ledger},
};
use futures_util::FutureExt;

use self::tables::LeaderboardTables;
use super::service::{Service, WorldLedger};
use crate::{CallKind, Result, handler::Handler};

pub(super) struct Leaderboards;

#[async_trait]
impl<T: LeaderboardTables + ?Sized + 'static> Service<T> for Leaderboards {
    fn calls(&self) -> Vec<Handler<T>> {
        vec![CallKind::Search.on(|tx: &mut T, call, _| rules::read(tx, call).boxed())]
    }

    fn characters(&self, ledger: &Ledger) -> Vec<u64> {
        ledger.scores.iter().map(|it| it.character).collect()
    }

    async fn apply(&self, tx: &mut T, ledgers: &[WorldLedger<'_>], now: Duration) -> Result<()> {
        let mut scores = Vec::new();
        for world in ledgers {
            let all = world.ledger.scores.iter();
            scores.extend(all.filter(|it| world.account_of(it.character).is_some()));
        }
        rules::count(tx, &scores, now).await
    }

    fn needs_maintenance(&self, ledger: &Ledger) -> bool {
        !ledger.scores.is_empty()
    }

    async fn maintain(&self, tx: &mut T, limit: usize) -> Result<usize> {
        tx.count_score_changes(limit).await
    }

    async fn export(&self, tx: &mut T, character: &mut StoredCharacter) -> Result<()> {
        character.scores = tx.scores_of(CharacterId(character.id)).await?;
        Ok(())
    }
}
