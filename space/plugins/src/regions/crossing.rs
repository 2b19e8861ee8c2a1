//! Decides which entities cross, and when.
//!
//! Whatever is saved leaves in a commit of the whole region. So it waits for the one that comes every
//! second, unless it is getting far. A border then adds no saves, however many cross it.

use std::collections::{BTreeMap, BTreeSet};

use bevy_ecs::archetype::ArchetypeId;
use evershard_protocol::regions::Region;
use tracing::warn;

use super::{
    answers::OpenRequests,
    carried,
    departures::{self, Departing},
    links::Links,
    transfers::Transfers,
    walls::{Outside, Stray},
};
use crate::prelude::*;

/// A character that leaves while the store is away would stand between two regions until it is back.
/// So the store has to have answered within this many ticks.
const RECENT_TICKS: u64 = 4;

/// What is known of the entities that have a given set of components.
#[derive(Default)]
pub(super) struct Kinds {
    generation: u64,
    by_archetype: BTreeMap<ArchetypeId, Kind>,
    warned_of: BTreeSet<String>,
}

#[derive(Clone)]
struct Kind {
    /// A component of the game's that would be lost in a crossing.
    left_behind: Option<String>,
    may_be_saved: bool,
}

pub(super) fn begin(world: &mut World, mut kinds: Local<Kinds>) {
    let Borders { own, grid, .. } = *world.resource();
    let info = world.resource::<WorldInfo>();
    let (tick, longest_wait) = (info.tick(), u64::from(info.tick_hz()) + RECENT_TICKS);
    let mut outside = std::mem::take(&mut world.resource_mut::<Outside>().0);
    world.resource_mut::<Transfers>().due.clear();
    let (mut characters, mut any_is_urgent) = (Vec::new(), false);
    outside.retain(|&entity, Stray { due_since, .. }| {
        let Some(point) = world.get::<Position>(entity).map(|it| it.point()) else {
            return false;
        };
        let (to, depth) = (grid.region_at(point), own.distance(point));
        if to == own || depth <= Borders::CROSSING_DEPTH {
            *due_since = None;
            return to != own;
        }
        let is_urgent =
            depth > Borders::URGENT_DEPTH || tick - *due_since.get_or_insert(tick) > longest_wait;
        if world.get::<Character>(entity).is_some() {
            kinds.check_character(world, entity);
            if !world.resource::<OpenRequests>().hold(entity, depth)
                && let Some(departure) = departure_of(world, entity, to)
            {
                characters.push(departure);
                any_is_urgent |= is_urgent;
            }
        } else if world.get::<ChildOf>(entity).is_none() && leader_of(world, entity).is_none() {
            kinds.send_entity(world, entity, to, is_urgent);
        }
        true
    });
    world.resource_mut::<Outside>().0 = outside;
    if !characters.is_empty() {
        send_characters(world, characters, any_is_urgent);
    }
}

/// The departure of a character that is free to go, to a region that can take it.
fn departure_of(world: &mut World, entity: Entity, to: Region) -> Option<(CharacterId, Departure)> {
    let character = world.entity(entity);
    let is_free = character.contains::<Online>()
        && !character.contains::<Travelling>()
        && !world.resource::<Departing>().contains(entity);
    let id = character.get::<Character>().filter(|_| is_free)?.id();
    let route = world.resource_scope(|world, mut links: Mut<Links>| {
        links
            .route_to(world.resource(), world.resource(), to)
            .cloned()
    })?;
    Some((id, Departure::seamless(route)))
}

/// They all leave in one save: the next regular one, or the one that an urgent departure forces.
fn send_characters(world: &mut World, due: Vec<(CharacterId, Departure)>, is_urgent: bool) {
    let info = world.resource::<WorldInfo>();
    let second = u64::from(info.tick_hz());
    // One that is sent in this tick leaves at the end of the next.
    let wait = match is_urgent {
        true => 0,
        false => (SaveSchedule::ticks_until_regular(info) + second - 1) % second,
    };
    let (sent_at, answered) = (
        info.tick() + wait,
        world.resource::<Transfers>().last_answer,
    );
    if answered.is_none_or(|at| sent_at - at > RECENT_TICKS) {
        world.resource_mut::<SaveSchedule>().wants_answer |= wait < RECENT_TICKS;
    } else if wait == 0 {
        let mut departures = world.resource_mut::<Departures>();
        (due.into_iter()).for_each(|(id, departure)| departures.push(id, departure));
    }
}

impl Kinds {
    /// A character has to cross all the same, since its client sees only so far past the border.
    fn check_character(&mut self, world: &World, character: Entity) {
        if let Some(component) = self.of(world, character).left_behind {
            self.warn_of(component, "a character loses it at a border");
        }
    }

    fn send_entity(&mut self, world: &mut World, root: Entity, to: Region, is_urgent: bool) {
        let (group, mut may_be_saved) = (departures::with_descendants(world, root), false);
        for &member in &group {
            let (kind, entity) = (self.of(world, member), world.entity(member));
            let mut declared = world.resource::<Declarations>().iter::<IsSavedForItself>();
            let lost = kind
                .left_behind
                .filter(|_| !declared.any(|it| it.0(world, member)));
            let rule = || carried::has_rule(entity, world).then(|| "Audience::Rule".to_owned());
            if let Some(component) = lost.or_else(rule) {
                return self.warn_of(component, "its entity stays with its region");
            }
            if entity.contains::<Character>() || entity.contains::<Anchored>() {
                return;
            }
            may_be_saved |= entity.contains::<Sections>()
                || (kind.may_be_saved && !entity.contains::<Transient>());
        }
        if !may_be_saved {
            return departures::send_unsaved(world, &group, to);
        }
        let is_saved = group.iter().any(|&it| world.get::<Sections>(it).is_some());
        world.resource_mut::<SaveSchedule>().wanted |= is_urgent && is_saved;
        world.resource_mut::<Transfers>().due.push((root, to));
    }

    fn of(&mut self, world: &World, entity: Entity) -> Kind {
        let (generation, entity) = (
            world.resource::<Declarations>().generation(),
            world.entity(entity),
        );
        if std::mem::replace(&mut self.generation, generation) != generation {
            self.by_archetype.clear();
        }
        let work_out = || {
            let ids = entity.archetype().iter_components();
            let components = Vec::from_iter(ids.filter_map(|id| world.components().get_info(id)));
            let carried = Vec::from_iter(registry::editors(world).map(|it| Some(it.type_id)));
            let lost = (components.iter())
                .find(|it| registry::is_games(it) && !carried.contains(&it.type_id()));
            let sections = SectionType::active(world);
            Kind {
                left_behind: lost.map(|it| it.name().to_string()),
                may_be_saved: components
                    .iter()
                    .any(|it| sections.iter().any(|section| section.may_save(it))),
            }
        };
        (self.by_archetype.entry(entity.archetype().id()))
            .or_insert_with(work_out)
            .clone()
    }

    fn warn_of(&mut self, component: String, effect: &str) {
        if !self.warned_of.contains(&component) {
            warn!(
                component,
                "a component cannot cross, so {effect}; persist, replicate or carry it"
            );
            self.warned_of.insert(component);
        }
    }
}
