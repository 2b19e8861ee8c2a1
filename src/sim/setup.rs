//! What a role is started with, which an operator can get wrong.

use evershard_assets::maps::{Area, MapObject, Maps};
use evershard_space::GameSpec;

use super::{Fault, Machine, outside::weather::Weather};

#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    Right,
    OtherAssets,
    OtherStore,
}

impl Setup {
    pub fn of(machine: Machine, weather: &Weather) -> Self {
        match machine {
            Machine::Space(_) | Machine::Appmgr(_) if weather.has(&Fault::OtherAssets(machine)) => {
                Self::OtherAssets
            }
            Machine::Dbmgr(_) if weather.has(&Fault::OtherStore(machine)) => Self::OtherStore,
            _ => Self::Right,
        }
    }

    pub fn maps(self, game: &GameSpec) -> Maps {
        if self != Self::OtherAssets {
            return game.maps.clone();
        }
        let mut maps: Vec<_> = game.maps.iter().map(|map| (**map).clone()).collect();
        if let Some(last) = maps.iter().rposition(|map| !map.row.start) {
            maps.remove(last);
        }
        for map in &mut maps {
            map.objects
                .push(MapObject::new("evershard.edit", Area::default()));
        }
        Maps::new(maps).expect("the start map and every spawn are as they were")
    }
}
