//! How a character's stay in a world begins, and what it keeps when that world is reloaded.

use evershard_kernel::prelude::*;
use prost::Message;

use super::{
    Arrived, Party, TeleportError, Teleported, Travelling,
    arrival::{self, Arrival},
};
use crate::base::{Facing, Position, SectionType, Speed};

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

/// Places a character that is entering, and ends the teleport, if any, that has brought it.
/// `with` is inserted in the same step.
pub(crate) fn arrive(
    entity: &mut EntityWorldMut,
    with: impl Bundle,
    arrival: &[u8],
    reloaded: bool,
) {
    let info = entity.resource::<WorldInfo>();
    let (map, here, is_dungeon) = (info.map().clone(), info.id().0, info.is_dungeon());
    let arrival = Arrival::decode(arrival)
        .ok()
        .filter(|_| !arrival.is_empty());
    let asked = arrival.as_ref().filter(|it| it.map == map.row.name);
    let point = asked.and_then(|it| map.terrain().nearest_free(it.point?.into()));
    let (position, at_given_point) = (Position::from(point.unwrap_or(map.spawn)), point.is_some());
    let placed = (with, position, Facing::default(), Speed::default());
    match !reloaded || at_given_point {
        true => entity.insert((placed, Arrived { at_given_point })),
        false => entity.insert(placed),
    };
    if let Some(arrival) = arrival {
        // Any copy of a public map will do.
        let is_as_good = (!is_dungeon || arrival.world == 0) && arrival.map == map.row.name;
        let is_diverted = arrival.world != here && !is_as_good;
        end_teleport(
            entity,
            arrival.map,
            is_diverted.then_some(TeleportError::Diverted),
        );
    }
    // This cannot wait for the section to be restored, since the client may be back before then.
    let stored = entity.get::<Sections>().and_then(|it| it.get(SECTION));
    let stay = stored.and_then(|stored| Stay::decode(&*stored.data).ok());
    if let Some(map) = stay
        .filter(|it| reloaded && it.world == here)
        .and_then(|it| it.travelling_to)
    {
        end_teleport(entity, map, Some(TeleportError::Interrupted));
    }
}

fn end_teleport(entity: &mut EntityWorldMut, map: String, error: Option<TeleportError>) {
    let (id, result) = (entity.id(), error.clone().map_or(Ok(()), Err));
    entity.insert(Teleported {
        error,
        is_unreported: true,
    });
    entity.world_scope(|world| arrival::end(world, id, map, result));
}

fn save(
    info: Res<WorldInfo>,
    mut characters: Query<(Entity, &mut Sections), With<Character>>,
    all: Query<(Option<&Speed>, Option<&Party>, Option<&Travelling>)>,
) {
    for (entity, mut sections) in &mut characters {
        let (speed, party, travelling) = all.get(entity).unwrap_or_default();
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
    SectionType::custom(SECTION, restore, || save).declare(app);
}
