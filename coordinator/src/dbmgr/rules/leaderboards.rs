//! Scores, and the ranks that they give.

use std::collections::BTreeSet;

use evershard_shared::{
    ids::CharacterId,
    proto::{
        services::{Standing, Standings},
        store::{Ranking, ReadStandings, Score},
    },
    services::{MAX_STANDINGS, rows_before},
};

use crate::dbmgr::store::{
    Result, Transaction,
    records::{CharacterFilter, Heading, ScoreRecord},
};

/// The worlds that hold these characters are locked, so nobody else changes their scores.
pub async fn count(tx: &mut dyn Transaction, scores: &[&Score]) -> Result<()> {
    let key = |score: &Score| (CharacterId(score.character), score.board.clone());
    let keys = scores.iter().map(|score| key(score)).collect();
    let before = tx.services().scores(&keys).await?;
    let mut after = before.clone();
    for score in scores {
        let combine = |old: &mut i64| *old = score.ranking().combine(*old, score.value);
        let entry = after.entry(key(score));
        entry.and_modify(combine).or_insert(score.value);
    }
    after.retain(|key, score| before.get(key) != Some(score));
    tx.services().put_scores(&after).await
}

pub async fn read(tx: &mut dyn Transaction, request: ReadStandings) -> Result<Standings> {
    let (board, count) = (&request.board, request.count.min(MAX_STANDINGS) as usize);
    let (to_worse, to_better) = match request.ranking() {
        Ranking::Lowest => (Heading::Rising, Heading::Falling),
        Ranking::Highest | Ranking::Sum => (Heading::Falling, Heading::Rising),
    };
    let records = match CharacterId::from_field(request.around) {
        None => tx.services().board(board, to_worse, None, count).await?,
        Some(character) => match own_record(tx, board, character).await? {
            None => Vec::new(),
            Some(own) => {
                let (tables, rung) = (tx.services(), Some((own.score, character)));
                let mut better = tables.board(board, to_better, rung, count).await?;
                let worse = tables.board(board, to_worse, rung, count).await?;
                better.truncate(rows_before(count, better.len(), worse.len()));
                let all = better.into_iter().rev().chain([own]).chain(worse);
                all.take(count).collect()
            }
        },
    };
    Ok(Standings {
        rows: rank(tx, board, to_better, records).await?,
        around_me: request.around != 0,
        board: request.board,
        ..Standings::default()
    })
}

async fn own_record(
    tx: &mut dyn Transaction,
    board: &str,
    character: CharacterId,
) -> Result<Option<ScoreRecord>> {
    let key = BTreeSet::from([(character, board.to_owned())]);
    let score = tx.services().scores(&key).await?.into_values().next();
    let one = BTreeSet::from([character]);
    let record = tx.characters(CharacterFilter::Among(&one)).await?;
    let both = score.zip(record.into_values().next());
    Ok(both.map(|(score, record)| ScoreRecord {
        character,
        name: record.name,
        score,
    }))
}

/// Ranks a run of rows. A rank is one more than the number of better scores.
async fn rank(
    tx: &mut dyn Transaction,
    board: &str,
    to_better: Heading,
    records: Vec<ScoreRecord>,
) -> Result<Vec<Standing>> {
    let Some(&ScoreRecord {
        score, character, ..
    }) = records.first()
    else {
        return Ok(Vec::new());
    };
    let past_every_tie = match to_better {
        Heading::Rising => CharacterId(i64::MAX as u64),
        Heading::Falling => CharacterId(0),
    };
    let tables = tx.services();
    let earlier = (tables.count_scores(board, to_better, (score, character))).await?;
    let better = match earlier {
        0 => 0,
        _ => (tables.count_scores(board, to_better, (score, past_every_tie))).await?,
    };
    let mut last = (score, better + 1);
    let rows = (earlier + 1..).zip(records).map(|(place, record)| {
        if record.score != last.0 {
            last = (record.score, place);
        }
        Standing {
            rank: last.1,
            character: record.character.0,
            name: record.name,
            score: record.score,
        }
    });
    Ok(rows.collect())
}
