//! A world's row, from opening through each takeover to closing.

use std::collections::BTreeSet;

use bytes::Bytes;
use evershard_protocol::{
    ids::{CharacterId, Epoch, NodeId, WorldId},
    proto::store::*,
};

use super::{pages, plugins, roster::Roster, upkeep};
use crate::{
    Result, Transaction,
    records::{CharacterFilter, InstanceKey, RuleScope, WorldFilter, WorldRecord},
};

pub async fn list(tx: &mut dyn Transaction, request: ListWorlds) -> Result<WorldList> {
    let one = BTreeSet::from([WorldId(request.world)]);
    let filter = match (request.world, request.map.as_str()) {
        (0, "") => WorldFilter::All,
        (0, map) => WorldFilter::OfMap(map),
        _ => WorldFilter::Among(&one),
    };
    let mut worlds = tx.open_worlds(filter).await?;
    worlds.retain(|_, world| request.map.is_empty() || world.key.map == request.map);
    let ids = worlds.keys().copied().collect();
    let held = tx.held_counts(&ids).await?;
    let rows = worlds.into_iter();
    let rows = rows.map(|(id, world)| row(world, held.get(&id).copied().unwrap_or(0)));
    Ok(WorldList {
        worlds: rows.collect(),
        rules_revision: tx.rules_revision().await?,
    })
}

pub async fn open(tx: &mut dyn Transaction, request: OpenWorld) -> Result<WorldFound> {
    let key = InstanceKey {
        map: request.map.clone(),
        instance: request.instance.clone(),
    };
    if let Some((_, world)) = tx
        .open_worlds(WorldFilter::WithKey(&key))
        .await?
        .pop_first()
    {
        return found(tx, world).await;
    }
    // It goes round again only if another dbmgr opens and closes this key in between.
    loop {
        tx.insert_world(&request).await?;
        let mut opened = tx.open_worlds(WorldFilter::WithKey(&key)).await?;
        if let Some((_, world)) = opened.pop_first() {
            tx.inherit_plugin_rules(&world).await?;
            return found(tx, world).await;
        }
    }
}

pub async fn place(tx: &mut dyn Transaction, request: PlaceWorld) -> Result<WorldFound> {
    let Some(mut world) = lock_open(tx, request.world).await? else {
        return Ok(WorldFound::default());
    };
    if (world.space.0, world.epoch.0) == (request.expected_space, request.expected_epoch) {
        world.space = NodeId(request.space);
        if request.map_hash != 0 {
            world.map_hash = request.map_hash;
        }
        tx.update_world(&world).await?;
    }
    found(tx, world).await
}

/// `None` if it has only deleted some of what a closed dungeon left under the world's key.
pub async fn load(tx: &mut dyn Transaction, request: LoadWorld) -> Result<Option<WorldLoaded>> {
    let world = lock_open(tx, request.world).await?;
    let Some(mut world) = world.filter(|world| world.space.0 == request.space) else {
        return Ok(Some(WorldLoaded::default()));
    };
    let (held, roster) = lock_held(tx, world.id).await?;
    if !upkeep::clear_discarded(tx, &world.key).await? {
        return Ok(None);
    }
    raise_epoch(tx, &mut world).await?;
    let weights = tx.character_weights(&held).await?;
    let whole = pages::fitting(held.clone(), &weights, request.page_bytes).collect();
    let characters = roster.describe(tx, &held, &whole).await?;
    let page = pages::entities(tx, &world.key, None, request.page_bytes).await?;
    Ok(Some(WorldLoaded {
        entities: page.entities,
        more_after: page.more_after,
        characters: characters.into_values().collect(),
        plugins: Some(plugins::applying(tx, &RuleScope::of_world(&world)).await?),
        world: Some(row(world, held.len() as u32)),
    }))
}

pub async fn close(tx: &mut dyn Transaction, request: CloseWorld) -> Result<WorldFound> {
    let Some(mut world) = lock_open(tx, request.world).await? else {
        return Ok(WorldFound::default());
    };
    if world.epoch.0 != request.expected_epoch {
        return found(tx, world).await;
    }
    world.open = false;
    raise_epoch(tx, &mut world).await?;
    let (held, mut roster) = lock_held(tx, world.id).await?;
    for character in held {
        let release = Release {
            character: character.0,
            ..Release::default()
        };
        roster.release(world.id, &release);
    }
    roster.save(tx).await?;
    if world.terms.is_some() {
        tx.services().delete_reservations_in(world.id).await?;
    }
    if world.dungeon && !request.keep_state {
        tx.upkeep().insert_discarded(&world.key).await?;
        upkeep::clear_discarded(tx, &world.key).await?;
        (tx.delete_plugin_rules(&RuleScope::of_world(&world), None)).await?;
    } else {
        tx.delete_problem_rules(&world).await?;
    }
    Ok(WorldFound::default())
}

async fn lock_open(tx: &mut dyn Transaction, world: u64) -> Result<Option<WorldRecord>> {
    let world = tx.lock_world(WorldId(world)).await?;
    Ok(world.filter(|world| world.open))
}

async fn raise_epoch(tx: &mut dyn Transaction, world: &mut WorldRecord) -> Result<()> {
    world.epoch = Epoch(world.epoch.0 + 1);
    world.seq = 0;
    world.verdicts = Bytes::new();
    tx.delete_commit_parts(world.id).await?;
    tx.update_world(world).await
}

/// The characters that a locked world holds, with their accounts locked too.
async fn lock_held(
    tx: &mut dyn Transaction,
    world: WorldId,
) -> Result<(BTreeSet<CharacterId>, Roster)> {
    let held = tx.characters(CharacterFilter::HeldBy(world)).await?;
    let accounts = held.values().map(|character| character.account).collect();
    let roster = Roster::lock(tx, &accounts, &[]).await?;
    Ok((held.into_keys().collect(), roster))
}

async fn found(tx: &mut dyn Transaction, world: WorldRecord) -> Result<WorldFound> {
    let held = tx.held_counts(&BTreeSet::from([world.id])).await?;
    Ok(WorldFound {
        world: Some(row(world, held.into_values().sum())),
    })
}

fn row(world: WorldRecord, held: u32) -> WorldRow {
    WorldRow {
        id: world.id.0,
        map: world.key.map,
        dungeon: world.dungeon,
        instance: world.key.instance,
        epoch: world.epoch.0,
        space: world.space.0,
        held,
        terms: world.terms,
        seq: world.seq,
        map_hash: world.map_hash,
    }
}
