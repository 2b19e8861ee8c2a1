//! Selected rows, as records. Unsigned numbers are stored by their bits.

use std::collections::BTreeMap;

use bytes::Bytes;
use evershard_shared::{
    ids::{AccountId, CharacterId, Epoch, NodeId, WorldId},
    proto::store::{PluginRule, Script, Section},
};
use sqlx::{Row, sqlite::SqliteRow};

use crate::dbmgr::store::{Result, records::*};

pub fn number(row: &SqliteRow, column: &str) -> Result<u64> {
    Ok(row.try_get::<i64, _>(column)? as u64)
}

fn world_id(row: &SqliteRow, column: &str) -> Result<Option<WorldId>> {
    let id: Option<i64> = row.try_get(column)?;
    Ok(id.map(|id| WorldId(id as u64)))
}

fn bytes(row: &SqliteRow, column: &str) -> Result<Bytes> {
    Ok(row.try_get::<Vec<u8>, _>(column)?.into())
}

/// Reads each row, under the id in its `id` column.
pub fn by_id<K: Ord, V>(
    rows: &[SqliteRow],
    id: fn(u64) -> K,
    read: fn(&SqliteRow) -> Result<V>,
) -> Result<BTreeMap<K, V>> {
    let entry = |row| Ok((id(number(row, "id")?), read(row)?));
    rows.iter().map(entry).collect()
}

/// Gathers sections under the id in their `owner` column.
pub fn sections<K: Ord>(rows: &[SqliteRow], id: fn(u64) -> K) -> Result<BTreeMap<K, Vec<Section>>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        let sections = found.entry(id(number(row, "owner")?)).or_default();
        sections.push(Section {
            name: row.try_get("name")?,
            version: row.try_get("version")?,
            data: bytes(row, "data")?,
        });
    }
    Ok(found)
}

pub fn logins(row: &SqliteRow) -> Result<Logins> {
    Ok(Logins {
        issued: number(row, "issued_login")?,
        entered: number(row, "entered_login")?,
    })
}

pub fn ownership(row: &SqliteRow) -> Result<Ownership> {
    Ok(Ownership {
        account: AccountId(number(row, "account")?),
        holder: world_id(row, "holder")?,
    })
}

pub fn character(row: &SqliteRow) -> Result<CharacterRecord> {
    let creation: Option<Vec<u8>> = row.try_get("creation")?;
    Ok(CharacterRecord {
        id: CharacterId(number(row, "id")?),
        account: AccountId(number(row, "account")?),
        name: row.try_get("name")?,
        summary: bytes(row, "summary")?,
        creation: creation.map(Bytes::from),
        place: Place {
            holder: world_id(row, "holder")?,
            destination: world_id(row, "destination")?,
            last_dungeon: world_id(row, "last_dungeon")?,
            last_public_map: row.try_get("last_public_map")?,
            arrival: bytes(row, "arrival")?,
        },
    })
}

pub fn world(row: &SqliteRow) -> Result<WorldRecord> {
    Ok(WorldRecord {
        id: WorldId(number(row, "id")?),
        key: InstanceKey {
            map: row.try_get("map")?,
            instance: row.try_get("instance")?,
        },
        dungeon: row.try_get("dungeon")?,
        open: row.try_get("open")?,
        space: NodeId(number(row, "space")?),
        epoch: Epoch(number(row, "epoch")?),
        seq: number(row, "seq")?,
        verdicts: bytes(row, "verdicts")?,
    })
}

pub fn script(row: &SqliteRow) -> Result<Script> {
    Ok(Script {
        version: row.try_get("version")?,
        source: row.try_get("source")?,
    })
}

pub fn plugin_rule(row: &SqliteRow) -> Result<PluginRule> {
    let version: Option<u32> = row.try_get("version")?;
    Ok(PluginRule {
        name: row.try_get("name")?,
        enabled: row.try_get("enabled")?,
        script: version.map(|_| script(row)).transpose()?,
        problem: row.try_get("problem")?,
    })
}
