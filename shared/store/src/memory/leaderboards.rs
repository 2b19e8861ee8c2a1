use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;

use super::rows::Rows;
use crate::{Result, records::*, tables::LeaderboardTables};

#[async_trait]
impl LeaderboardTables for Rows {
    async fn scores(&mut self, keys: &BTreeSet<ScoreKey>) -> Result<BTreeMap<ScoreKey, Reached>> {
        Ok(self.scores.select(keys, |reached| *reached))
    }

    async fn put_scores(&mut self, scores: &BTreeMap<ScoreKey, Reached>) -> Result<()> {
        for (key, &score) in scores {
            self.scores.set(key.clone(), Some(score));
        }
        Ok(())
    }

    async fn board(
        &mut self,
        board: &Board,
        range: BoardRange<'_>,
        limit: usize,
    ) -> Result<Vec<ScoreRecord>> {
        let scores = self.scores.iter().filter(|((_, it), _)| it == board);
        let rows = scores.map(|(&(character, _), &reached)| ScoreRecord {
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
        let scores = self.scores.iter().filter(|((_, it), _)| it == board);
        Ok(scores.filter(|(_, it)| key(it.score) < key(score)).count() as u64)
    }

    /// This store keeps no counts.
    async fn count_score_changes(&mut self, _: usize) -> Result<usize> {
        Ok(0)
    }
}
