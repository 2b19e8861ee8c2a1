//! The statements that read and delete a world a page at a time.

use std::collections::{BTreeMap, BTreeSet};

use evershard_protocol::{ids::CharacterId, pages::ROW_BYTES, proto::store::SectionKey};
use evershard_store::{
    Result,
    records::{EntityPage, InstanceKey},
};

use super::{Row, SqlTransaction, Value, rows};

/// It weighs the sections first, which reads none of their data, and then reads those that fit.
pub async fn entities(
    tx: &mut SqlTransaction,
    key: &InstanceKey,
    after: Option<&SectionKey>,
    bytes: u64,
) -> Result<EntityPage> {
    let bytes = bytes.min(i64::MAX as u64);
    let (mut place, mut follows) = (Vec::from(values![&key.map, &key.instance]), "");
    if let Some(SectionKey { entity, name }) = after {
        follows = "AND (entity, name) > (?, ?)";
        place.extend(values![*entity, name]);
    }
    let next = format!(
        "FROM entity_sections WHERE map = ? AND instance = ? {follows} ORDER BY entity, name LIMIT ?"
    );
    let sql = format!(
        "SELECT count(*) AS seen, count(CASE WHEN earlier < ? THEN 1 END) AS fitting FROM (
             SELECT sum(weight) OVER (ORDER BY entity, name ROWS UNBOUNDED PRECEDING) - weight
                 AS earlier
             FROM (SELECT entity, name, length(data) + {ROW_BYTES} AS weight {next}) AS weighed
         ) AS summed"
    );
    // One more than can fit, to learn whether more follow.
    let most = bytes.div_ceil(ROW_BYTES) + 1;
    let values = [&values![bytes], &place[..], &values![most]].concat();
    let counts = |row: &Row| Ok((row.number("seen")?, row.number("fitting")?));
    let (seen, fitting) = tx.one(&sql, &values, counts).await?.unwrap_or_default();

    let sql = format!("SELECT entity AS owner, name, version, data {next}");
    place.extend(values![fitting]);
    let found = tx.0.run(&sql, &place).await?;
    let more_after = match found.last().filter(|_| seen > fitting) {
        None => None,
        Some(last) => Some(SectionKey {
            entity: last.number("owner")?,
            name: last.text("name")?,
        }),
    };
    Ok(EntityPage {
        sections: rows::sections(&found, u64::from)?,
        more_after,
    })
}

pub async fn delete_entities(
    tx: &mut SqlTransaction,
    InstanceKey { map, instance }: &InstanceKey,
    limit: usize,
) -> Result<bool> {
    let sql = "SELECT entity FROM entity_sections WHERE map = ? AND instance = ?
               ORDER BY entity LIMIT 1 OFFSET ?";
    let values = values![map, instance, limit as u64];
    let last = tx.one(sql, &values, |row| row.number("entity")).await?;
    let sql = "DELETE FROM entity_sections WHERE map = ? AND instance = ? AND entity <= ?";
    let values = values![map, instance, last.unwrap_or(i64::MAX as u64)];
    tx.execute(sql, &values).await?;
    Ok(last.is_none())
}

pub async fn character_weights(
    tx: &mut SqlTransaction,
    characters: &BTreeSet<CharacterId>,
) -> Result<BTreeMap<CharacterId, u64>> {
    let sum = format!("SELECT coalesce(sum(length(data) + {ROW_BYTES}), 0)");
    let sql = format!(
        "SELECT id, CAST(({sum} FROM character_sections WHERE character_id = characters.id)
             + ({sum} FROM account_entries WHERE account = characters.account) AS BIGINT) AS weight
         FROM characters WHERE id IN ({{rows}})"
    );
    let found = tx.batch(&sql, characters, |id| values![id.0]).await?;
    rows::by_id(&found, CharacterId, |row| row.number("weight"))
}
