//! The ways in which an operator can start a role wrongly.

use evershard_assets::maps::{Area, MapObject, Maps};

use super::{Fault, Machine, infrastructure::active_faults::ActiveFaults};
use crate::MapKind;

#[derive(Clone, Copy, PartialEq)]
pub enum Misconfiguration {
    OtherAssets,
    OtherStore,
}

impl Misconfiguration {
    pub fn of(machine: Machine, faults: &ActiveFaults) -> Option<Self> {
        let (fault, misconfiguration) = match machine {
            Machine::Space(_) | Machine::Appmgr(_) => {
                (Fault::OtherAssets(machine), Self::OtherAssets)
            }
            Machine::Dbmgr(_) => (Fault::OtherStore(machine), Self::OtherStore),
            _ => return None,
        };
        faults.has(&fault).then_some(misconfiguration)
    }
}

/// Leaves out one map that is not the start, and edits the others.
pub fn other_maps(maps: &Maps) -> Maps {
    let mut maps: Vec<_> = maps.iter().map(|map| (**map).clone()).collect();
    // A dungeon if there is one, since its state is the easiest to lose.
    let dungeon = maps
        .iter()
        .rposition(|map| map.row.kind == MapKind::Dungeon);
    if let Some(last) = dungeon.or_else(|| maps.iter().rposition(|map| !map.row.start)) {
        maps.remove(last);
    }
    for map in &mut maps {
        (map.objects).push(MapObject::new("evershard.edit", Area::default()));
    }
    Maps::new(maps).expect("the start map and every spawn are as they were")
}
