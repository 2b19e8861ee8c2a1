use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;

use crate::{Result, records::*};

/// The scores of leaderboards.
#[async_trait]
pub trait LeaderboardTables: Send {
    /// Those of the scores that exist.
    async fn scores(&mut self, keys: &BTreeSet<ScoreKey>) -> Result<BTreeMap<ScoreKey, Reached>>;
    /// Adds or replaces scores.
    async fn put_scores(&mut self, scores: &BTreeMap<ScoreKey, Reached>) -> Result<()>;
    /// The first `limit` rows of a range.
    async fn board(
        &mut self,
        board: &Board,
        range: BoardRange<'_>,
        limit: usize,
    ) -> Result<Vec<ScoreRecord>>;
    /// How many of a board's scores are better than this one.
    async fn better_scores(&mut self, board: &Board, score: i64) -> Result<u64>;
    /// Makes ranks cheaper to read, by counting up to `limit` changed scores, and says how many.
    async fn count_score_changes(&mut self, limit: usize) -> Result<usize>;
}
