//! Reads and writes layouts and whole entities.

use std::collections::BTreeMap;

use evershard_protocol::{
    proto::store::{Section, SectionKey},
    regions::{Region, RegionGrid},
};
use prost::Message;

use crate::{Result, StoreError, Tables, records::*};

/// A layout is stored as the sections of an instance of this map, named after its own.
const LAYOUTS: &str = "layout:";
const SECTION: &str = "layout";
pub const LAYOUT: u64 = 0;
pub const FORMER_WORLDS: u64 = 1;
pub const FIRST_COPY: &str = "0";

type Entities = BTreeMap<u64, Vec<Section>>;

pub fn is_part_of(regions: Option<RegionGrid>, instance: &str) -> bool {
    match regions {
        Some(grid) => Region::of_instance(instance).is_some_and(|it| grid.contains(it)),
        None => instance.parse::<u64>().is_ok(),
    }
}

/// The instance that has a map's spawn.
pub fn main_instance(regions: Option<RegionGrid>) -> String {
    let spawn = regions.and_then(|grid| grid.spawn);
    spawn.map_or(FIRST_COPY.into(), Region::instance)
}

fn layout_key(map: &str) -> InstanceKey {
    InstanceKey {
        map: LAYOUTS.into(),
        instance: map.to_owned(),
    }
}

pub async fn get<M: Message + Default>(
    tx: &mut dyn Tables,
    map: &str,
    row: u64,
) -> Result<Option<M>> {
    let sections = read_one(tx, &layout_key(map), row).await?;
    let message = sections.first().map(|it| M::decode(it.data.clone()));
    let damaged = |error| StoreError(format!("the layout of {map:?} is damaged: {error}"));
    message.transpose().map_err(damaged)
}

pub async fn put(tx: &mut dyn Tables, map: &str, row: u64, message: &impl Message) -> Result<()> {
    let mut changes = EntityChanges::default();
    write(
        &mut changes,
        &layout_key(map),
        row,
        section(SECTION, 1, message),
    );
    tx.change_entities(&changes).await
}

pub fn section(name: &str, version: u32, message: &impl Message) -> Section {
    Section {
        name: name.into(),
        version,
        data: message.encode_to_vec().into(),
    }
}

pub fn write(changes: &mut EntityChanges, key: &InstanceKey, entity: u64, section: Section) {
    let place = ((key.clone(), entity), section.name.clone());
    changes.sections.insert(place, Some(section));
}

/// A section that cannot be read counts as absent. It still moves with its entity.
pub fn decode<M: Message + Default>(sections: &[Section], name: &str) -> Option<M> {
    let section = sections.iter().find(|it| it.name == name)?;
    M::decode(section.data.clone()).ok()
}

pub async fn read_one(tx: &mut dyn Tables, key: &InstanceKey, id: u64) -> Result<Vec<Section>> {
    let mut page = read_whole(tx, key, id, 1 << 10).await?;
    Ok(page.remove(&id).unwrap_or_default())
}

/// About `bytes` of entities from `first` on, each with all its sections. It is empty only if
/// there are none.
pub async fn read_whole(
    tx: &mut dyn Tables,
    key: &InstanceKey,
    first: u64,
    bytes: u64,
) -> Result<Entities> {
    let mut entities = Entities::new();
    let mut after = SectionKey {
        entity: first,
        name: String::new(),
    };
    loop {
        let page = tx.entity_page(key, Some(&after), bytes).await?;
        for (entity, sections) in page.sections {
            entities.entry(entity).or_default().extend(sections);
        }
        match page.more_after {
            None => return Ok(entities),
            Some(last) if entities.len() == 1 => after = last,
            Some(last) => {
                entities.remove(&last.entity);
                return Ok(entities);
            }
        }
    }
}
