use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use evershard_protocol::{ids::CharacterId, proto::store::Score};

use super::tables::*;
use crate::{
    Result,
    memory::{rows::Rows, service_tables::Key, table::Table},
};

impl Key for ScoreKey {
    fn character(&self) -> Option<CharacterId> {
        Some(self.0)
    }
}

fn table(rows: &mut Rows) -> &mut Table<ScoreKey, Reached> {
    rows.services.table()
}

#[async_trait]
impl LeaderboardTables for Rows {
    async fn scores(&mut self, keys: &BTreeSet<ScoreKey>) -> Result<BTreeMap<ScoreKey, Reached>> {
        Ok(table(self).select(keys, |reached| *reached))
    }

    async fn scores_of(&mut self, id: CharacterId) -> Result<Vec<Score>> {
        let own = table(self).iter().filter(|((owner, _), _)| *owner == id);
        let scores = own.map(|((_, board), reached)| Score {
            board: board.name.clone(),
            ranking: board.ranking.into(),
            character: id.0,
            value: reached.score,
        });
        Ok(scores.collect())
    }

    async fn put_scores(&mut self, scores: &BTreeMap<ScoreKey, Reached>) -> Result<()> {
        for (key, &score) in scores {
            table(self).set(key.clone(), Some(score));
        }
        Ok(())
    }

    async fn board(
        &mut self,
        board: &Board,
        range: BoardRange<'_>,
        limit: usize,
    ) -> Result<Vec<ScoreRecord>> {
        let scores = table(self).iter().filter(|((_, it), _)| it == board);
        let scores = Vec::from_iter(scores.map(|(key, reached)| (key.0, *reached)));
        let rows = scores.into_iter().map(|(character, reached)| ScoreRecord {
            character,
            name: self.characters[&character].name.clone(),
            reached,
        });
        let mut rows: Vec<_> = rows.collect();
        let order = |row: &ScoreRecord| row.order(board.ranking);
        rows.sort_by_key(order);
        match range {
            BoardRange::Top => {}
            BoardRange::Below(start) => rows.retain(|row| order(row) > order(start)),
            BoardRange::Above(start) => {
                rows.retain(|row| order(row) < order(start));
                rows.reverse();
            }
        }
        rows.truncate(limit);
        Ok(rows)
    }

    async fn better_scores(&mut self, board: &Board, score: i64) -> Result<u64> {
        let key = |score| board.ranking.sort_key(score);
        let scores = table(self).iter().filter(|((_, it), _)| it == board);
        Ok(scores.filter(|(_, it)| key(it.score) < key(score)).count() as u64)
    }

    /// This store keeps no counts.
    async fn count_score_changes(&mut self, _: usize) -> Result<usize> {
        Ok(0)
    }
}
