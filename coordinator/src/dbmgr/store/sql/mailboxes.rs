//! Finds the letters that wait for a world. The cost follows the characters that it holds and the
//! letters that it is brought, and never how many letters there are.

use std::collections::{BTreeMap, BTreeSet};

use evershard_protocol::{
    ids::WorldId,
    proto::store::{Collection, Letter},
    services::LETTERS_AT_ONCE,
};
use evershard_store::{Result, tables::choose_letters};

use super::rows::Session;

pub async fn next_letter_ids(
    tx: &mut Box<dyn Session>,
    world: WorldId,
    wanted: &[Collection],
) -> Result<Vec<u64>> {
    let firsts = first_letters(tx, world, wanted).await?;
    let candidates = following_letters(tx, &firsts).await?;
    let chosen = choose_letters(candidates.values(), wanted);
    Ok(chosen.iter().map(|letter| letter.id).collect())
}

/// A letter with only what [`choose_letters`] looks at.
fn outline(id: u64, recipient: u64, kind: String) -> Letter {
    Letter {
        id,
        recipient,
        kind,
        ..Letter::default()
    }
}

/// Each reader's oldest letter of each kind, for as many readers as one answer has letters. Those
/// who have waited longest come first.
async fn first_letters(
    tx: &mut Box<dyn Session>,
    world: WorldId,
    wanted: &[Collection],
) -> Result<Vec<Letter>> {
    let sql = "SELECT id AS reader, (
                   SELECT id + 0 FROM letters WHERE recipient = characters.id AND kind = ?
                   ORDER BY id + 0 LIMIT 1
               ) AS letter FROM characters WHERE holder = ?";
    let sql = format!("SELECT reader, letter FROM ({sql}) AS firsts WHERE letter IS NOT NULL");
    let mut firsts = BTreeMap::new();
    for Collection { kind, except } in wanted {
        let except: BTreeSet<_> = except.iter().collect();
        for row in tx.run(&sql, &values![kind, world]).await? {
            let (id, reader) = (row.number("letter")?, row.number("reader")?);
            if !except.contains(&reader) {
                firsts.insert(id, outline(id, reader, kind.clone()));
            }
        }
    }
    let mut readers = BTreeSet::new();
    let served = firsts.into_values().filter(|letter| {
        if readers.len() < LETTERS_AT_ONCE {
            readers.insert(letter.recipient);
        }
        readers.contains(&letter.recipient)
    });
    Ok(served.collect())
}

/// Those letters, then the second behind each, and so on, until there are enough to choose from.
async fn following_letters(
    tx: &mut Box<dyn Session>,
    firsts: &[Letter],
) -> Result<BTreeMap<u64, Letter>> {
    // The round that fills the answer has to be read to its end, in every kind.
    let kinds: BTreeSet<_> = firsts.iter().map(|it| &it.kind).collect();
    let enough = kinds.len() * LETTERS_AT_ONCE + kinds.len() * firsts.len().min(LETTERS_AT_ONCE);
    // Both databases recurse breadth first, and only as far as the rows are read.
    let sql = format!(
        "WITH RECURSIVE waiting (letter, reader, wanted) AS (
             SELECT column1, column2, column3 FROM ({{rows}}) AS firsts
             UNION ALL
             SELECT (
                 SELECT id + 0 FROM letters
                 WHERE recipient = reader AND kind = wanted AND id + 0 > letter
                 ORDER BY id + 0 LIMIT 1
             ), reader, wanted FROM waiting WHERE letter IS NOT NULL
         ) SELECT letter, reader, wanted FROM waiting WHERE letter IS NOT NULL LIMIT {enough}"
    );
    let rows = (firsts.iter()).map(|it| values![it.id, it.recipient, &it.kind]);
    let mut letters = BTreeMap::new();
    for row in tx.batch(&sql, rows).await? {
        let id = row.number("letter")?;
        letters.insert(id, outline(id, row.number("reader")?, row.text("wanted")?));
    }
    Ok(letters)
}
