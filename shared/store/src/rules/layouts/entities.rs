//! Moves each saved entity to the instance that has its place, and a child with its parent.

use std::collections::{BTreeMap, BTreeSet};

use evershard_protocol::{
    accounts::POSITION_SECTION,
    proto::{
        layout::{Area, FormerWorlds, LayoutChange, SavedNames, SavedParent},
        store::{EntitySections, SavedPlaces, Section, Transfer},
    },
    regions::{Region, RegionGrid, TRANSFERS_PREFIX, sections::*},
    terrain::Point,
};
use prost::Message;

use super::{
    resources,
    stored::{decode, main_instance, read_one, read_whole, section, write},
};
use crate::{Result, StoreError, Tables, records::*};

const PAGE_BYTES: u64 = 64 << 10;
/// On a child, during a change: the position of its topmost parent.
const ROOT_POSITION: &str = "evershard.root-position";

/// A change that is under way.
pub struct Change<'a> {
    pub map: &'a str,
    /// The new layout's.
    pub regions: Option<RegionGrid>,
    pub former: FormerWorlds,
    pub progress: LayoutChange,
}

impl Change<'_> {
    pub fn key(&self, instance: String) -> InstanceKey {
        let map = self.map.to_owned();
        InstanceKey { map, instance }
    }

    /// Returns whether that was the instance's last page.
    pub async fn note_page(&mut self, tx: &mut dyn Tables, key: &InstanceKey) -> Result<bool> {
        let page = read_whole(tx, key, self.progress.next_entity, PAGE_BYTES).await?;
        let Some(last) = page.keys().next_back() else {
            self.note_area(key);
            return Ok(true);
        };
        self.progress.next_entity = last + 1;
        let mut changes = EntityChanges::default();
        for (&id, sections) in &page {
            if id == 0 {
                let names = decode::<SavedNames>(sections, CHARACTER_SECTIONS).unwrap_or_default();
                add_names(&mut self.former.character_sections, &names.names);
            } else if let Some(position) = root_position(tx, key, sections).await? {
                write(&mut changes, key, id, section(ROOT_POSITION, 1, &position));
            }
        }
        tx.change_entities(&changes).await?;
        Ok(false)
    }

    fn note_area(&mut self, key: &InstanceKey) {
        let whole = self.regions.map(|grid| grid.corners());
        let square = Region::of_instance(&key.instance).map(Region::corners);
        let areas = &mut self.former.areas;
        if let Some((low, high)) = square.or(whole)
            && !areas.iter().any(|it| it.contains(low) && it.contains(high))
        {
            areas.push(Area {
                low_x: low.x,
                low_z: low.z,
                high_x: high.x,
                high_z: high.z,
            });
        }
    }

    /// Returns whether no entity was left.
    pub async fn move_page(&mut self, tx: &mut dyn Tables, key: &InstanceKey) -> Result<bool> {
        let page = read_whole(tx, key, 1, PAGE_BYTES).await?;
        let receiver = key.instance.strip_prefix(TRANSFERS_PREFIX);
        let square = Region::of_instance(receiver.unwrap_or(&key.instance));
        let (mut changes, mut moved) = (EntityChanges::default(), BTreeMap::new());
        for (entity, sections) in page {
            changes.despawned.insert((key.clone(), entity));
            let group = match receiver {
                Some(_) => unpack(&sections)?,
                None => vec![EntitySections { entity, sections }],
            };
            let root = group.first().map_or(&[][..], |it| &it.sections);
            let position = decode(root, ROOT_POSITION).or_else(|| decode(root, POSITION_SECTION));
            let to = self.key(self.destination(position, square));
            for EntitySections {
                entity,
                mut sections,
            } in group
            {
                sections.retain(|it| ![ROOT_POSITION, CROSSING].contains(&it.name.as_str()));
                add_names(
                    &mut self.former.sections,
                    sections.iter().map(|it| &it.name),
                );
                (sections.into_iter()).for_each(|it| write(&mut changes, &to, entity, it));
                moved.insert(entity, to.clone());
            }
        }
        tx.change_entities(&changes).await?;
        resources::share_script_keys(tx, key, &moved).await?;
        Ok(changes.despawned.is_empty())
    }

    /// An entity without a position stays near where it was.
    fn destination(&self, position: Option<SavedPlaces>, square: Option<Region>) -> String {
        let place = position.and_then(|it| it.public);
        let point = place.map(|it| Point::new(it.x, it.z));
        let centre = |(low, high): (Point, Point)| {
            Point::new(low.x.midpoint(high.x), low.z.midpoint(high.z))
        };
        match self
            .regions
            .zip(point.or(square.map(Region::corners).map(centre)))
        {
            Some((grid, point)) => grid.region_at(point).instance(),
            None => main_instance(self.regions),
        }
    }
}

fn add_names<'a>(known: &mut Vec<String>, names: impl IntoIterator<Item = &'a String>) {
    for name in names {
        if !known.contains(name) {
            known.push(name.clone());
        }
    }
}

fn unpack(sections: &[Section]) -> Result<Vec<EntitySections>> {
    let transfer = sections.first().map(|it| Transfer::decode(it.data.clone()));
    let damaged = |error| StoreError(format!("a transfer is damaged: {error}"));
    Ok(transfer
        .transpose()
        .map_err(damaged)?
        .unwrap_or_default()
        .entities)
}

/// `None` unless its parent is stored in the same instance. A character is not.
async fn root_position(
    tx: &mut dyn Tables,
    key: &InstanceKey,
    child: &[Section],
) -> Result<Option<SavedPlaces>> {
    let (mut root, mut seen) = (None::<Vec<Section>>, BTreeSet::new());
    while let Some(SavedParent { id }) = decode(root.as_deref().unwrap_or(child), PARENT)
        && seen.insert(id)
        && let parent = read_one(tx, key, id).await?
        && !parent.is_empty()
    {
        root = Some(parent);
    }
    Ok(root.map(|it| decode(&it, POSITION_SECTION).unwrap_or_default()))
}
