//! What a change of layout does with the sections of the worlds themselves, which are entity 0's.
//!
//! A resource may hold value, so none is copied and none deleted. Those of the world with the spawn
//! go to the next such world. The others stay under their instances, unused.

use std::collections::BTreeMap;

use evershard_protocol::{
    proto::{
        layout::{FormerWorlds, SavedNames, SavedScriptKeys},
        store::Section,
    },
    regions::sections::*,
};

use super::stored::{decode, read_one, section, write};
use crate::{Result, Tables, records::*};

/// Leaves a world what it must know of the former ones, once after each change.
pub async fn tell_of(tx: &mut dyn Tables, key: &InstanceKey, former: FormerWorlds) -> Result<()> {
    if former.areas.is_empty() {
        return Ok(());
    }
    let own = read_one(tx, key, 0).await?;
    if (own.iter()).any(|it| it.name == FORMER_WORLDS && it.version == former.generation) {
        return Ok(());
    }
    let mut changes = EntityChanges::default();
    write(
        &mut changes,
        key,
        0,
        section(FORMER_WORLDS, former.generation, &former),
    );
    let names = former.character_sections;
    write(
        &mut changes,
        key,
        0,
        merge(&own, section(CHARACTER_SECTIONS, 1, &SavedNames { names })),
    );
    tx.change_entities(&changes).await
}

/// Tells a script in each entity's new world the key that it had spawned that entity under.
pub async fn share_script_keys(
    tx: &mut dyn Tables,
    from: &InstanceKey,
    moved: &BTreeMap<u64, InstanceKey>,
) -> Result<()> {
    let own = read_one(tx, from, 0).await?;
    for script in own.iter().filter(|it| it.name.starts_with(SCRIPT_PREFIX)) {
        let keys: SavedScriptKeys = decode(&own, &script.name).unwrap_or_default();
        let mut by_world = BTreeMap::<_, SavedScriptKeys>::new();
        for (name, id) in keys.entities {
            if let Some(to) = moved.get(&id) {
                by_world.entry(to).or_default().entities.insert(name, id);
            }
        }
        for (to, keys) in by_world {
            let (mut changes, known) = (EntityChanges::default(), read_one(tx, to, 0).await?);
            let keys = section(&script.name, script.version, &keys);
            write(&mut changes, to, 0, merge(&known, keys));
            tx.change_entities(&changes).await?;
        }
    }
    Ok(())
}

/// Gives one world's resources to another. Any that the other had go to the first in exchange.
pub async fn hand_down(tx: &mut dyn Tables, from: &InstanceKey, to: &InstanceKey) -> Result<()> {
    if from == to {
        return Ok(());
    }
    let (given, held) = (read_one(tx, from, 0).await?, read_one(tx, to, 0).await?);
    let mut changes = EntityChanges::default();
    for section in given.into_iter().filter(|it| it.name != FORMER_WORLDS) {
        let is_script = section.name.starts_with(SCRIPT_PREFIX);
        let displaced = (held.iter()).find(|it| it.name == section.name && !is_script);
        let place = ((from.clone(), 0), section.name.clone());
        changes.sections.insert(place, displaced.cloned());
        let section = match is_script {
            true => merge(&held, section),
            false => section,
        };
        write(&mut changes, to, 0, section);
    }
    tx.change_entities(&changes).await
}

/// Protobuf messages that follow each other read as one, in which the later's entries win.
fn merge(known: &[Section], new: Section) -> Section {
    let old = known.iter().find(|it| it.name == new.name);
    let data = [old.map_or(&[][..], |it| &it.data), &new.data].concat();
    Section {
        data: data.into(),
        ..new
    }
}
