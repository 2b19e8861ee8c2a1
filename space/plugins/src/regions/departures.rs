//! Packs the entities that cross, and takes them out of the world.

use std::{collections::BTreeSet, mem::replace};

use evershard_protocol::{
    proto::store::{self, EntitySections, Transfer},
    regions::Region,
};
use prost::Message;

use super::{
    answers::OpenRequests,
    carried::{Carried, Crossing, SECTION},
    links::Links,
    walls::Outside,
};
use crate::prelude::*;

/// The characters that cross at the end of this tick.
#[derive(Default)]
pub(super) struct Departing(BTreeSet<Entity>);

table_resource!(Departing);

impl Departing {
    pub fn contains(&self, character: Entity) -> bool {
        self.0.contains(&character)
    }
}

pub(super) fn note_leaving(mut leaving: OnDemandReader<Leaving>, mut departing: ResMut<Departing>) {
    for Leaving { entity, cause } in leaving.read() {
        match cause {
            LeaveCause::Crossed => departing.0.insert(*entity),
            _ => departing.0.remove(entity),
        };
    }
}

/// A teleport, a kick or a request in a character's last tick here would be lost with it, so it stays.
pub(super) fn recall(
    characters: Query<(&Character, Has<Travelling>)>,
    (requests, borders, mut outside): (Res<OpenRequests>, Res<Borders>, ResMut<Outside>),
    (mut departing, mut departures): (ResMut<Departing>, ResMut<Departures>),
) {
    departing.0.retain(|&entity| {
        let Ok((character, is_travelling)) = characters.get(entity) else {
            return false;
        };
        // Only once, or a client could force a save with every other call.
        let awaits = outside.0.get_mut(&entity).is_some_and(|it| {
            requests.hold(entity, borders.own.distance(it.point))
                && !replace(&mut it.was_recalled, true)
        });
        let stays = awaits || is_travelling || departures.has_other_than_seamless(character.id());
        if stays {
            departures.recall(character.id());
        }
        !stays
    });
}

/// Its release writes the section.
pub(super) fn pack_character(world: &mut World, character: Entity) {
    if !world.resource_mut::<Departing>().0.remove(&character) {
        return;
    }
    let followers = world.get::<Followers>(character).map(|all| all.to_vec());
    let mut followers = followers.unwrap_or_default();
    followers.retain(|&it| leader_of(world, it).is_some());
    let crossing = Crossing {
        heard: world.resource::<Borders>().heard(),
        followers: followers.into_iter().map(|it| depart(world, it)).collect(),
        ..Crossing::of(world.resource(), Carried::default())
    };
    let crossing = Crossing {
        entity: depart(world, character),
        ..crossing
    };
    if let Some(mut sections) = world.get_mut::<Sections>(character) {
        sections.write(SECTION, 1, crossing.encode_to_vec());
    }
}

/// An entity crosses with its children, and theirs. Each comes after its parent.
pub(super) fn with_descendants(world: &World, root: Entity) -> Vec<Entity> {
    let (mut all, mut next) = (vec![root], 0);
    while let Some(&parent) = all.get(next) {
        all.extend(world.get::<Children>(parent).into_iter().flatten());
        next += 1;
    }
    all
}

/// They stay unless the neighbour can take them. As in a crash, they are lost if it then does not.
pub(super) fn send_unsaved(world: &mut World, group: &[Entity], to: Region) {
    if (world.resource::<Links>()).is_open(world.resource(), world.resource(), to) {
        let transfer = pack_group(world, group, to);
        (world.resource_mut::<Links>().report_to(to).into_iter())
            .for_each(|it| it.unsaved.push(transfer.clone()));
    }
}

/// The sections of those that are saved must be up to date.
pub(super) fn pack_group(world: &mut World, group: &[Entity], to: Region) -> Transfer {
    let pack = |&entity: &Entity| {
        let carried = depart(world, entity);
        let mut sections = world.get(entity).map(Sections::all).unwrap_or_default();
        let entity = carried.id;
        sections.push(store::Section {
            name: SECTION.into(),
            version: 1,
            data: Crossing::of(world.resource(), carried)
                .encode_to_vec()
                .into(),
        });
        EntitySections { entity, sections }
    };
    let entities = group.iter().map(pack).collect();
    world.despawn(group[0]);
    Transfer {
        instance: to.instance(),
        entities,
    }
}

fn depart(world: &mut World, entity: Entity) -> Carried {
    let id = identify(world, entity);
    world.resource_mut::<Borders>().departed.push(id);
    Carried::of(world, entity)
}
