use std::time::Duration;

use evershard_protocol::{
    ids::CharacterId,
    proto::{
        services::{Standing, Standings},
        store::{Ranking, ReadStandings, Score},
    },
    services::MAX_STANDINGS,
};

use super::tables::*;
use crate::{Result, StoreError, records::CharacterFilter};

/// The worlds that hold these characters are locked, so nobody else changes their scores.
pub async fn count(
    tx: &mut (impl LeaderboardTables + ?Sized),
    scores: &[&Score],
    now: Duration,
) -> Result<()> {
    let key = |it: &&Score| Ok((CharacterId(it.character), board(&it.board, it.ranking)?));
    let keys: Vec<_> = scores.iter().map(key).collect::<Result<_>>()?;
    let before = tx.scores(&keys.iter().cloned().collect()).await?;
    let (mut after, at) = (before.clone(), now.as_millis() as u64);
    for (key, new) in keys.into_iter().zip(scores) {
        let old = after.get(&key).map(|it| it.score);
        let score = old.map_or(new.value, |old| key.1.ranking.combine(old, new.value));
        if old != Some(score) {
            after.insert(key, Reached { score, at });
        }
    }
    after.retain(|key, reached| before.get(key) != Some(reached));
    tx.put_scores(&after).await
}

/// A ranking that only a newer build knows fails the call: a guess would corrupt the board.
fn board(name: &str, ranking: i32) -> Result<Board> {
    let unknown = |_| {
        StoreError(format!(
            "leaderboard {name:?} has ranking {ranking}, which needs a newer dbmgr"
        ))
    };
    Ok(Board {
        name: name.to_owned(),
        ranking: Ranking::try_from(ranking).map_err(unknown)?,
    })
}

pub async fn read(
    tx: &mut (impl LeaderboardTables + ?Sized),
    request: ReadStandings,
) -> Result<Standings> {
    let board = &board(&request.board, request.ranking)?;
    let count = request.count.min(MAX_STANDINGS) as usize;
    let records = match CharacterId::from_field(request.around) {
        None => tx.board(board, BoardRange::Top, count).await?,
        Some(character) => around(tx, board, character, count).await?,
    };
    Ok(Standings {
        rows: rank(tx, board, records).await?,
        around_me: request.around != 0,
        board: request.board,
        ..Default::default()
    })
}

/// A character's own row and those on both sides of it. None if it has no score.
async fn around(
    tx: &mut (impl LeaderboardTables + ?Sized),
    board: &Board,
    character: CharacterId,
    count: usize,
) -> Result<Vec<ScoreRecord>> {
    let scores = tx.scores(&[(character, board.clone())].into()).await?;
    let one = [character].into();
    let records = tx.characters(CharacterFilter::Among(&one)).await?;
    let Some((reached, record)) = scores.into_values().zip(records.into_values()).next() else {
        return Ok(Vec::new());
    };
    let own = ScoreRecord {
        character,
        name: record.name,
        reached,
    };
    let mut better = tx.board(board, BoardRange::Above(&own), count).await?;
    let worse = tx.board(board, BoardRange::Below(&own), count).await?;
    // Its own row is in the middle, unless it is near an end of the board.
    let others = count.saturating_sub(1);
    better.truncate((others / 2).max(others.saturating_sub(worse.len())));
    let all = better.into_iter().rev().chain([own]).chain(worse);
    Ok(all.take(count).collect())
}

/// Ranks a run of rows. A rank is one more than the number of better scores.
async fn rank(
    tx: &mut (impl LeaderboardTables + ?Sized),
    board: &Board,
    records: Vec<ScoreRecord>,
) -> Result<Vec<Standing>> {
    // Ties of the first score may come before the run. Each later score starts within it.
    let mut scores: Vec<_> = records.iter().map(|it| it.reached.score).collect();
    let ties = scores.iter().take_while(|it| **it == scores[0]).count() as u64;
    scores.dedup();
    let mut better = [0; 2];
    for (better, score) in better.iter_mut().zip(scores.iter().copied()) {
        *better = tx.better_scores(board, score).await?;
    }
    let mut last = (scores.first().copied(), better[0] + 1);
    let rows = (0..).zip(records).map(|(index, record): (u64, _)| {
        let score = record.reached.score;
        if Some(score) != last.0 {
            last = (Some(score), better[1] + 1 + index - ties);
        }
        Standing {
            rank: last.1,
            character: record.character.0,
            name: record.name,
            score,
        }
    });
    Ok(rows.collect())
}
