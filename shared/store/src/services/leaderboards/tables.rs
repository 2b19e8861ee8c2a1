use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use evershard_protocol::{
    ids::CharacterId,
    proto::store::{Ranking, Score},
};

use crate::{Result, tables::CharacterTables};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Board {
    pub name: String,
    pub ranking: Ranking,
}

pub type ScoreKey = (CharacterId, Board);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reached {
    pub score: i64,
    /// In milliseconds of Unix time.
    pub at: u64,
}

#[derive(Clone, Debug)]
pub struct ScoreRecord {
    pub character: CharacterId,
    pub name: String,
    pub reached: Reached,
}

impl ScoreRecord {
    /// What a leaderboard is sorted by, best first.
    pub fn order(&self, ranking: Ranking) -> (i64, u64, CharacterId) {
        let sort_key = ranking.sort_key(self.reached.score);
        (sort_key, self.reached.at, self.character)
    }
}

/// Which rows of a leaderboard to read.
#[derive(Clone, Copy, Debug)]
pub enum BoardRange<'a> {
    Top,
    /// Those after this row, the nearest first.
    Below(&'a ScoreRecord),
    /// Those before this row, the nearest first.
    Above(&'a ScoreRecord),
}

/// The scores of leaderboards.
#[async_trait]
pub trait LeaderboardTables: CharacterTables {
    /// Those of the scores that exist.
    async fn scores(&mut self, keys: &BTreeSet<ScoreKey>) -> Result<BTreeMap<ScoreKey, Reached>>;
    /// A character's scores, by board.
    async fn scores_of(&mut self, id: CharacterId) -> Result<Vec<Score>>;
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
