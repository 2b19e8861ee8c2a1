use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use evershard_protocol::{
    ids::CharacterId,
    proto::store::{Ranking, Score},
};
use evershard_store::{Result, StoreError, services::leaderboards::tables::*};

use super::{ranks, rows::*};

#[async_trait]
impl LeaderboardTables for Box<dyn Session> {
    async fn scores(&mut self, keys: &BTreeSet<ScoreKey>) -> Result<BTreeMap<ScoreKey, Reached>> {
        let sql = "SELECT character_id, board, ranking, score, reached_at FROM scores
                   WHERE (character_id, board, ranking) IN (SELECT * FROM ({rows}) AS batch)";
        let rows = (keys.iter()).map(|(id, board)| values![id, &board.name, board.ranking as u32]);
        let entry = |row: &Row| {
            let ranking = Ranking::try_from(row.number("ranking")? as i32);
            let ranking = ranking.map_err(|error| StoreError(error.to_string()))?;
            let (id, name) = (row.number("character_id")?, row.text("board")?);
            Ok(((CharacterId(id), Board { name, ranking }), reached(row)?))
        };
        self.batch(sql, rows).await?.iter().map(entry).collect()
    }

    async fn scores_of(&mut self, id: CharacterId) -> Result<Vec<Score>> {
        let sql = "SELECT board, ranking, score FROM scores WHERE character_id = ?
                   ORDER BY board, ranking";
        let score = |row: &Row| {
            Ok(Score {
                board: row.text("board")?,
                ranking: row.number("ranking")? as i32,
                character: id.0,
                value: row.number("score")? as i64,
            })
        };
        self.run(sql, &values![id])
            .await?
            .iter()
            .map(score)
            .collect()
    }

    async fn put_scores(&mut self, scores: &BTreeMap<ScoreKey, Reached>) -> Result<()> {
        let sql = "INSERT INTO scores (character_id, board, ranking, score, sort_key, reached_at)
                   {rows} ON CONFLICT (character_id, board, ranking) DO UPDATE SET
                   score = excluded.score, sort_key = excluded.sort_key,
                   reached_at = excluded.reached_at";
        let rows = scores.iter().map(|((id, Board { name, ranking }), new)| {
            let sort_key = ranking.sort_key(new.score);
            values![id, name, *ranking as u32, new.score, sort_key, new.at]
        });
        self.batch(sql, rows).await.map(drop)
    }

    async fn board(
        &mut self,
        board: &Board,
        range: BoardRange<'_>,
        limit: usize,
    ) -> Result<Vec<ScoreRecord>> {
        let (start, order) = match range {
            BoardRange::Top => (None, "ASC"),
            BoardRange::Below(row) => (Some((row, ">")), "ASC"),
            BoardRange::Above(row) => (Some((row, "<")), "DESC"),
        };
        let mut values = Vec::from(values![&board.name, board.ranking as u32]);
        let mut condition = String::new();
        if let Some((row, follows)) = start {
            let (sort_key, reached_at, character) = row.order(board.ranking);
            condition = format!("AND (sort_key, reached_at, character_id) {follows} (?, ?, ?)");
            values.extend(values![sort_key, reached_at, character]);
        }
        values.extend(values![limit]);
        let sql = format!(
            "SELECT id, name, score, reached_at FROM scores JOIN characters ON id = character_id
             WHERE board = ? AND ranking = ? {condition}
             ORDER BY sort_key {order}, reached_at {order}, character_id {order} LIMIT ?"
        );
        let record = |row: &Row| {
            Ok(ScoreRecord {
                character: CharacterId(row.number("id")?),
                name: row.text("name")?,
                reached: reached(row)?,
            })
        };
        let found = self.run(&sql, &values).await?;
        found.iter().map(record).collect()
    }

    async fn better_scores(&mut self, board: &Board, score: i64) -> Result<u64> {
        ranks::better_scores(self, board, score).await
    }

    async fn count_score_changes(&mut self, limit: usize) -> Result<usize> {
        ranks::count_changes(self, limit).await
    }
}

fn reached(row: &Row) -> Result<Reached> {
    Ok(Reached {
        score: row.number("score")? as i64,
        at: row.number("reached_at")?,
    })
}
