//! Exact ranks that cost the same on a board of any size.
//!
//! `score_counts` is a tree over a sort key's eight bytes. A row says how many of a board's scores
//! have `sort_key >> shift` equal to its `prefix`. The scores before a key are the sum, for each
//! byte, of the 255 rows at most that share the bytes above it and are lower in that one.
//!
//! All worlds would wait for the same few rows, so a commit does not write them. Triggers on
//! `scores` only append to `score_changes`, which maintenance moves into the tree. A rank adds the two.

use std::collections::BTreeMap;

use evershard_store::{Result, services::leaderboards::tables::Board};

use super::rows::Session;

const SHIFTS: [u32; 8] = [0, 8, 16, 24, 32, 40, 48, 56];

pub async fn better_scores(tx: &mut Box<dyn Session>, board: &Board, score: i64) -> Result<u64> {
    let (name, ranking) = (&board.name, board.ranking as u32);
    let key = board.ranking.sort_key(score);
    let mut sum = "(SELECT coalesce(sum(delta), 0) FROM score_changes
                    WHERE board = ? AND ranking = ? AND sort_key < ?)"
        .to_owned();
    let mut values = Vec::from(values![name, ranking, key]);
    for shift in SHIFTS {
        let prefix = key >> shift;
        // The top byte has the sign.
        let lowest = if shift == 56 { -128 } else { prefix & !0xFF };
        sum += " + (SELECT coalesce(sum(scores), 0) FROM score_counts
                    WHERE board = ? AND ranking = ? AND shift = ? AND prefix >= ? AND prefix < ?)";
        values.extend(values![name, ranking, shift, lowest, prefix]);
    }
    let sql = format!("SELECT CAST({sum} AS BIGINT) AS found");
    tx.number(&sql, &values, "found").await
}

/// Changes and counts are each locked in order, so that two dbmgrs cannot deadlock.
pub async fn count_changes(tx: &mut Box<dyn Session>, limit: usize) -> Result<usize> {
    let sql = "SELECT id FROM score_changes ORDER BY id LIMIT ? {lock}";
    let ids = tx.ids(sql, &values![limit]).await?;
    let sql = "DELETE FROM score_changes WHERE id IN ({rows})
               RETURNING board, ranking, sort_key, delta";
    let changes = tx.among(sql, ids).await?;
    let mut deltas = BTreeMap::<_, i64>::new();
    for change in &changes {
        let (board, ranking) = (change.text("board")?, change.number("ranking")?);
        let (key, delta) = (change.number("sort_key")? as i64, change.number("delta")?);
        for shift in SHIFTS {
            let node = (board.clone(), ranking, shift, key >> shift);
            *deltas.entry(node).or_default() += delta as i64;
        }
    }
    deltas.retain(|_, delta| *delta != 0);

    let sql = "INSERT INTO score_counts (board, ranking, shift, prefix, scores) {rows}
               ON CONFLICT (board, ranking, shift, prefix)
               DO UPDATE SET scores = score_counts.scores + excluded.scores
               RETURNING board, ranking, shift, prefix, scores";
    let rows = deltas
        .iter()
        .map(|((board, ranking, shift, prefix), delta)| {
            values![board, *ranking, *shift, *prefix, *delta]
        });
    let mut emptied = BTreeMap::<_, Vec<_>>::new();
    for node in tx.batch(sql, rows).await? {
        if node.number("scores")? == 0 {
            let (ranking, shift) = (node.number("ranking")?, node.number("shift")?);
            let prefixes = emptied.entry((node.text("board")?, ranking, shift));
            prefixes
                .or_default()
                .extend(values![node.number("prefix")?]);
        }
    }
    for ((board, ranking, shift), prefixes) in emptied {
        let sql = format!(
            "DELETE FROM score_counts WHERE board = ? AND ranking = ? AND shift = ?
             AND prefix IN ({})",
            vec!["?"; prefixes.len()].join(",")
        );
        let values = [&values![&board, ranking, shift], &prefixes[..]].concat();
        tx.fetch(&sql, &values, prefixes.len() == 1).await?;
    }
    Ok(changes.len())
}
