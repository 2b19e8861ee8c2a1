//! Reading and writing rows in ways that several tables share.

use std::collections::BTreeMap;

use evershard_protocol::proto::store::{Letter, Section};
use evershard_store::Result;

pub use crate::dbmgr::store::{session::Session, values::Row};

/// Selects the worlds that are actors, in the words of the index that finds them.
pub const IS_ACTOR: &str = "substr(map, 1, 6) = 'actor:'";

/// Reads each row, under the id in its `id` column.
pub fn by_id<K: Ord, V>(
    rows: &[Row],
    id: fn(u64) -> K,
    read: fn(&Row) -> Result<V>,
) -> Result<BTreeMap<K, V>> {
    let entry = |row: &Row| Ok((id(row.number("id")?), read(row)?));
    rows.iter().map(entry).collect()
}

/// The same, where several rows may have one id.
pub fn grouped<K: Ord, V>(
    rows: &[Row],
    id: fn(u64) -> K,
    read: fn(&Row) -> Result<V>,
) -> Result<BTreeMap<K, Vec<V>>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        let group = found.entry(id(row.number("id")?)).or_default();
        group.push(read(row)?);
    }
    Ok(found)
}

pub fn count(row: &Row) -> Result<u32> {
    Ok(row.number("found")? as u32)
}

pub fn section(row: &Row) -> Result<Section> {
    Ok(Section {
        name: row.text("name")?,
        version: row.number("version")? as u32,
        data: row.bytes("data")?,
    })
}

/// The columns that characters' and actors' letters share.
pub fn letter_without_recipient(row: &Row) -> Result<Letter> {
    Ok(Letter {
        id: row.number("id")?,
        correspondent: row.number("correspondent")?,
        correspondent_name: row.text("correspondent_name")?,
        correspondent_actor: row.text("correspondent_actor")?,
        returned: row.number("returned")? as i32,
        kind: row.text("kind")?,
        payload: row.bytes("payload")?,
        sent_at: row.number("sent_at")?,
        ..Letter::default()
    })
}

/// The rows that a batch of changes writes.
pub fn written<K, V>(changes: &BTreeMap<K, Option<V>>) -> impl Iterator<Item = (&K, &V)> {
    (changes.iter()).filter_map(|(key, row)| Some((key, row.as_ref()?)))
}

/// The keys that a batch of changes deletes.
pub fn deleted<K, V>(changes: &BTreeMap<K, Option<V>>) -> impl Iterator<Item = &K> {
    (changes.iter()).filter_map(|(key, row)| row.is_none().then_some(key))
}
