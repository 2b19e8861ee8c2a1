//! What a character has for one stay in a world, and keeps when that world is reloaded.

use bevy_app::App;
use bevy_ecs::prelude::*;
use prost::Message;

use super::{
    Character, Party, Speed, TeleportError, WorldInfo, arrival,
    travel::{Arrived, Travelling},
};
use crate::{
    persistence::{SectionType, declare_section},
    world::sections::Sections,
};

const SECTION: &str = "evershard.stay";

#[derive(Clone, PartialEq, Message)]
struct Stay {
    #[prost(uint64, tag = "1")]
    world: u64,
    #[prost(float, optional, tag = "2")]
    speed: Option<f32>,
    #[prost(string, optional, tag = "3")]
    party: Option<String>,
    /// The map of a teleport that is under way.
    #[prost(string, optional, tag = "4")]
    travelling_to: Option<String>,
}

fn restore(entity: &mut EntityWorldMut, stay: Stay) {
    if entity.contains::<Arrived>() || stay.world != entity.resource::<WorldInfo>().id().0 {
        return;
    }
    if let Some(speed) = stay.speed {
        entity.insert(Speed(speed));
    }
    if let Some(party) = stay.party {
        entity.insert(Party(party));
    }
}

/// Fails the teleport that a reloaded character was waiting for. It cannot wait for the section to
/// be restored, since its client may be back before then.
pub(crate) fn end_interrupted_teleport(world: &mut World, entity: Entity) {
    let stored = world.get::<Sections>(entity).and_then(|it| it.get(SECTION));
    let stay = stored.and_then(|stored| Stay::decode(&*stored.data).ok());
    let here = stay.filter(|stay| stay.world == world.resource::<WorldInfo>().id().0);
    if let Some(map) = here.and_then(|stay| stay.travelling_to) {
        arrival::end_on_entry(world, entity, map, Err(TeleportError::Interrupted));
    }
}

fn save(
    info: Res<WorldInfo>,
    mut characters: Query<
        (
            &mut Sections,
            Option<&Speed>,
            Option<&Party>,
            Option<&Travelling>,
        ),
        With<Character>,
    >,
) {
    for (mut sections, speed, party, travelling) in &mut characters {
        let speed = speed.filter(|speed| **speed != Speed::default());
        if speed.is_none() && party.is_none() && travelling.is_none() {
            sections.remove(SECTION);
            continue;
        }
        let stay = Stay {
            world: info.id().0,
            speed: speed.map(|speed| speed.0),
            party: party.map(|party| party.0.clone()),
            travelling_to: travelling.map(|travelling| travelling.map.clone()),
        };
        sections.write(SECTION, 1, stay.encode_to_vec());
    }
}

pub(super) fn add(app: &mut App) {
    declare_section(app, SectionType::custom(SECTION, restore, || save));
}
