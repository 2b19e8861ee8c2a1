//! A world's row, from opening through each takeover to closing.

use bytes::Bytes;
use evershard_protocol::{ids::*, proto::store::*};

use super::{claims::LockedAccounts, layouts::opening, maintenance, pages, plugins};
use crate::{Result, Tables, records::*};

pub async fn list(tx: &mut dyn Tables, request: ListWorlds) -> Result<WorldList> {
    let one = WorldIds::from([WorldId(request.world)]);
    let key = InstanceKey {
        map: request.map.clone(),
        instance: request.instance,
    };
    let filter = match (request.world, request.map.as_str()) {
        (0, "") => WorldFilter::ExceptActors,
        (0, _) if !key.instance.is_empty() => WorldFilter::WithKey(&key),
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

pub async fn open(tx: &mut dyn Tables, request: OpenWorld) -> Result<WorldFound> {
    let key = InstanceKey {
        map: request.map.clone(),
        instance: request.instance.clone(),
    };
    let filter = WorldFilter::WithKey(&key);
    if let Some((_, world)) = tx.open_worlds(filter).await?.pop_first() {
        return found(tx, world).await;
    }
    if !opening::admit(tx, &key, &request).await? {
        return Ok(WorldFound::default());
    }
    // It goes round again only if another dbmgr opens and closes this key in between.
    loop {
        tx.insert_world(&request).await?;
        if let Some((_, world)) = tx.open_worlds(filter).await?.pop_first() {
            tx.inherit_plugin_rules(&world).await?;
            return found(tx, world).await;
        }
    }
}

pub async fn place(tx: &mut dyn Tables, request: PlaceWorld) -> Result<WorldFound> {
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

/// A closed dungeon with the same key may have left sections. They are deleted first, a batch to a
/// transaction, and this returns `None` until they are gone.
pub async fn load(tx: &mut dyn Tables, request: LoadWorld) -> Result<Option<WorldLoaded>> {
    let world = lock_open(tx, request.world).await?;
    let Some(mut world) = world.filter(|world| world.space.0 == request.space) else {
        return Ok(Some(WorldLoaded::default()));
    };
    let (held, locked) = lock_held(tx, world.id).await?;
    if !maintenance::clear_discarded(tx, &world.key).await? {
        return Ok(None);
    }
    raise_epoch(tx, &mut world).await?;
    let weights = tx.character_weights(&held).await?;
    let whole = pages::fitting(held.clone(), &weights, request.page_bytes).collect();
    let characters = locked.describe(tx, &held, &whole).await?;
    let page = pages::entities(tx, &world.key, None, request.page_bytes).await?;
    Ok(Some(WorldLoaded {
        entities: page.entities,
        more_after: page.more_after,
        characters: characters.into_values().collect(),
        plugins: Some(plugins::applying(tx, &RuleScope::of_world(&world)).await?),
        world: Some(row(world, held.len() as u32)),
        now: 0,
    }))
}

pub async fn close(tx: &mut dyn Tables, request: CloseWorld) -> Result<WorldFound> {
    let Some(mut world) = lock_open(tx, request.world).await? else {
        return Ok(WorldFound::default());
    };
    if world.epoch.0 != request.expected_epoch {
        return found(tx, world).await;
    }
    world.open = false;
    raise_epoch(tx, &mut world).await?;
    let (held, mut locked) = lock_held(tx, world.id).await?;
    for character in held {
        let release = Release {
            character: character.0,
            ..Release::default()
        };
        locked.release(world.id, &release);
    }
    locked.save(tx).await?;
    if world.terms.is_some() {
        tx.delete_reservations_in(world.id).await?;
    }
    if world.dungeon && !request.keep_state {
        tx.insert_discarded(&world.key).await?;
        maintenance::clear_discarded(tx, &world.key).await?;
        tx.delete_plugin_rules(&RuleScope::of_world(&world), None)
            .await?;
    } else {
        tx.delete_problem_rules(&world).await?;
    }
    if world.key.actor().is_some() {
        tx.delete_closed_world(world.id).await?;
    }
    Ok(WorldFound::default())
}

async fn lock_open(tx: &mut dyn Tables, world: u64) -> Result<Option<WorldRecord>> {
    let world = tx.lock_world(WorldId(world)).await?;
    Ok(world.filter(|world| world.open))
}

async fn raise_epoch(tx: &mut dyn Tables, world: &mut WorldRecord) -> Result<()> {
    world.epoch = Epoch(world.epoch.0 + 1);
    world.seq = 0;
    world.verdicts = Bytes::new();
    tx.delete_commit_parts(world.id).await?;
    tx.update_world(world).await
}

/// The characters that a locked world holds, with their accounts locked too.
async fn lock_held(tx: &mut dyn Tables, world: WorldId) -> Result<(CharacterIds, LockedAccounts)> {
    let held = tx.characters(CharacterFilter::HeldBy(world)).await?;
    let accounts = held.values().map(|character| character.account).collect();
    let locked = LockedAccounts::lock(tx, &accounts, &[]).await?;
    Ok((held.into_keys().collect(), locked))
}

async fn found(tx: &mut dyn Tables, world: WorldRecord) -> Result<WorldFound> {
    let held = tx.held_counts(&WorldIds::from([world.id])).await?;
    Ok(WorldFound {
        world: Some(row(world, held.into_values().sum())),
    })
}

pub(super) fn row(world: WorldRecord, held: u32) -> WorldRow {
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
