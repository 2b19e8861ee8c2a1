//! Selected rows, as records.

use std::collections::BTreeMap;

use evershard_protocol::{
    ids::{AccountId, CharacterId, Epoch, NodeId, WorldId},
    proto::store::{Account, Letter, MatchTerms, PluginRule, Script, Section},
};
use evershard_store::{Result, StoreError, records::*};
use prost::Message;

use super::Row;

fn world_id(row: &Row, column: &str) -> Result<Option<WorldId>> {
    Ok(row.number_or_null(column)?.map(WorldId))
}

/// Reads each row, under the id in its `id` column.
pub fn by_id<K: Ord, V>(
    rows: &[Row],
    id: fn(u64) -> K,
    read: fn(&Row) -> Result<V>,
) -> Result<BTreeMap<K, V>> {
    let entry = |row: &Row| Ok((id(row.number("id")?), read(row)?));
    rows.iter().map(entry).collect()
}

/// Gathers sections under the id in their `owner` column.
pub fn sections<K: Ord>(rows: &[Row], id: fn(u64) -> K) -> Result<BTreeMap<K, Vec<Section>>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        let sections = found.entry(id(row.number("owner")?)).or_default();
        sections.push(Section {
            name: row.text("name")?,
            version: row.number("version")? as u32,
            data: row.bytes("data")?,
        });
    }
    Ok(found)
}

pub fn account(row: &Row) -> Result<Account> {
    Ok(Account {
        id: row.number("id")?,
        password_hash: row.text("password_hash")?,
        ban: row.text_or_null("ban")?,
    })
}

pub fn access(row: &Row) -> Result<Access> {
    Ok(Access {
        entered_login: row.number("entered_login")?,
        ban: row.text_or_null("ban")?,
    })
}

pub fn logins(row: &Row) -> Result<Logins> {
    Ok(Logins {
        issued: row.number("issued_login")?,
        entered: row.number("entered_login")?,
        ended: row.number("ended_login")?,
    })
}

pub fn ownership(row: &Row) -> Result<Ownership> {
    Ok(Ownership {
        account: AccountId(row.number("account")?),
        holder: world_id(row, "holder")?,
    })
}

pub fn character(row: &Row) -> Result<CharacterRecord> {
    Ok(CharacterRecord {
        id: CharacterId(row.number("id")?),
        account: AccountId(row.number("account")?),
        name: row.text("name")?,
        summary: row.bytes("summary")?,
        creation: row.bytes_or_null("creation")?,
        place: Place {
            holder: world_id(row, "holder")?,
            destination: world_id(row, "destination")?,
            last_dungeon: world_id(row, "last_dungeon")?,
            last_public_map: row.text("last_public_map")?,
            arrival: row.bytes("arrival")?,
        },
    })
}

pub fn world(row: &Row) -> Result<WorldRecord> {
    let id = WorldId(row.number("id")?);
    let terms = row.bytes_or_null("terms")?.map(MatchTerms::decode);
    let damaged = |error| StoreError(format!("world {id} has damaged terms: {error}"));
    Ok(WorldRecord {
        id,
        terms: terms.transpose().map_err(damaged)?,
        key: InstanceKey {
            map: row.text("map")?,
            instance: row.text("instance")?,
        },
        dungeon: row.flag("dungeon")?,
        open: row.flag("open")?,
        space: NodeId(row.number("space")?),
        epoch: Epoch(row.number("epoch")?),
        seq: row.number("seq")?,
        verdicts: row.bytes("verdicts")?,
        map_hash: row.number("map_hash")?,
    })
}

pub fn letter(row: &Row) -> Result<Letter> {
    Ok(Letter {
        id: row.number("id")?,
        recipient: row.number("recipient")?,
        correspondent: row.number("correspondent")?,
        correspondent_name: row.text("correspondent_name")?,
        returned: row.number("returned")? as i32,
        kind: row.text("kind")?,
        payload: row.bytes("payload")?,
        sent_at: row.number("sent_at")?,
        granted: row.flag("granted")?,
    })
}

pub fn reached(row: &Row) -> Result<Reached> {
    Ok(Reached {
        score: row.number("score")? as i64,
        at: row.number("reached_at")?,
    })
}

pub fn script(row: &Row) -> Result<Script> {
    Ok(Script {
        version: row.number("version")? as u32,
        source: row.text("source")?,
    })
}

pub fn plugin_rule(row: &Row) -> Result<PluginRule> {
    let version = row.number_or_null("version")?;
    Ok(PluginRule {
        name: row.text("name")?,
        enabled: row.flag("enabled")?,
        script: version.map(|_| script(row)).transpose()?,
        problem: row.text("problem")?,
    })
}
