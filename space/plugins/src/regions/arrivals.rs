//! Entities that have come across: what they carry is put back, and they make up the ticks that they
//! spent between two regions.

use std::{mem::take, time::Duration};

use bevy_ecs::{change_detection::Tick, system::SystemChangeTick};
use evershard_protocol::{proto::store::EntitySections, terrain::advance};
use prost::Message;

use super::{
    carried::{Carried, Crossing, SECTION},
    links::Links,
};
use crate::prelude::*;

/// A character that takes longer has logged in anew, and brings only what is saved.
const LONGEST_CROSSING: Duration = Duration::from_secs(30);
/// Its ghost has stood after this long, so no more is made up.
const LONGEST_CATCH_UP: Duration = Duration::from_millis(500);
/// How long a newcomer may be sent a call that it has heard already.
const NEWCOMER_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Arrivals {
    /// Those that wait for their sections to be restored.
    waiting: Vec<Arrival>,
    /// When this tick's `Startup` systems were still to run.
    before_startup: Tick,
}

table_resource!(Arrivals);

struct Arrival {
    entity: Entity,
    crossing: Crossing,
    /// How many of its steps are due, with this tick's.
    missed: u64,
}

impl Arrivals {
    /// The tick of the region that a character has just come from, for this moment.
    pub fn former_tick(&self, character: Entity) -> Option<u64> {
        let arrival = self
            .waiting
            .iter()
            .rev()
            .find(|it| it.entity == character)?;
        Some(arrival.crossing.tick + arrival.missed)
    }
}

/// Any world takes the section off, since the character may have been sent elsewhere after all.
pub(super) fn receive_character(character: &mut EntityWorldMut) -> Option<()> {
    let mut sections = character.get_mut::<Sections>()?;
    let data = sections.get(SECTION)?.data.clone();
    sections.remove(SECTION);
    let (crossing, info) = (
        Crossing::decode(data).ok()?,
        character.resource::<WorldInfo>(),
    );
    let is_recent = info.clock.peek() <= crossing.time + LONGEST_CROSSING.as_millis() as u64;
    if is_recent && info.region().is_some() && crossing.map == info.row.map {
        let entity = character.id();
        character.world_scope(|world| expect(world, entity, crossing));
    }
    Some(())
}

pub(super) fn receive_group(world: &mut World, entities: Vec<EntitySections>) {
    for EntitySections {
        entity: id,
        mut sections,
    } in entities
    {
        let crossing = sections.extract_if(.., |it| it.name == SECTION).next();
        let entity = spawn_as(world, id);
        if !sections.is_empty() {
            let mut sections = Sections::loaded(&sections);
            sections.mark_unsaved();
            world.entity_mut(entity).insert((sections, Unrestored));
        }
        if let Some(Ok(crossing)) = crossing.map(|it| Crossing::decode(it.data)) {
            expect(world, entity, crossing);
        }
    }
}

fn spawn_as(world: &mut World, id: u64) -> Entity {
    let is_taken = find_entity(world, id).is_some();
    let entity = world.spawn_empty().id();
    match is_taken {
        true => _ = identify(world, entity),
        false => _ = world.entity_mut(entity).insert(Identified(StableId { id })),
    }
    entity
}

fn expect(world: &mut World, entity: Entity, crossing: Crossing) {
    let (info, borders) = (world.resource::<WorldInfo>(), world.resource::<Borders>());
    let is_current =
        (world.resource::<Links>()).is_current(crossing.from, (crossing.world, crossing.epoch));
    let neighbour = borders
        .index_of(crossing.from)
        .map(|it| &borders.neighbours[it]);
    let missed = match neighbour.filter(|it| is_current && !it.is_away(info)) {
        // So it goes on from just where its ghost is.
        Some(it) => (info.tick() as i64 - it.tick_offset - crossing.tick as i64).max(0) as u64,
        None => info.ticks_in(Duration::from_millis(
            info.clock.peek().saturating_sub(crossing.time),
        )),
    };
    (world.resource_mut::<Arrivals>().waiting).push(Arrival {
        entity,
        crossing,
        missed,
    });
}

pub(super) fn settle(world: &mut World) {
    let info = world.resource::<WorldInfo>();
    let (tick, kept) = (info.tick(), info.ticks_in(NEWCOMER_TIME));
    let mut borders = world.resource_mut::<Borders>();
    borders.newcomers.retain(|it| tick - it.arrived <= kept);
    // Without `replication`, nothing else takes them.
    if !world.contains_resource::<GhostTable>() {
        world.resource_mut::<Borders>().departed.clear();
    }
    for arrival in take(&mut world.resource_mut::<Arrivals>().waiting) {
        let Ok(entity) = world.get_entity(arrival.entity) else {
            continue;
        };
        if entity.contains::<Unrestored>() && is_saving(world) {
            world.resource_mut::<Arrivals>().waiting.push(arrival);
            continue;
        }
        let Arrival {
            entity,
            crossing,
            missed,
        } = arrival;
        put_back(world, entity, crossing.entity, missed);
        let Some(character) = world.get(entity).map(Character::id) else {
            continue;
        };
        for carried in crossing.followers {
            let follower = find_entity(world, carried.id).or_else(|| {
                let unsaved = carried
                    .built_ins
                    .transient
                    .then(|| spawn_as(world, carried.id))?;
                Some(
                    world
                        .entity_mut(unsaved)
                        .insert((Transient, Follows(entity)))
                        .id(),
                )
            });
            follower.inspect(|&it| put_back(world, it, carried, missed));
        }
        let mut heard = crossing.heard;
        heard.push(HeardUpTo {
            region: crossing.from,
            tick: crossing.tick,
        });
        (world.resource_mut::<Borders>().newcomers).push(Newcomer {
            character,
            arrived: tick,
            missed,
            heard,
        });
    }
}

fn put_back(world: &mut World, entity: Entity, carried: Carried, missed: u64) {
    let parent = carried.parent.and_then(|id| find_entity(world, id));
    let mut entity = world.entity_mut(entity);
    parent.inspect(|&it| _ = entity.insert_if_new(ChildOf(it)));
    carried.put_on(&mut entity);
    if entity.contains::<Character>() {
        let here = entity.get::<Position>().copied().unwrap_or_default();
        entity
            .remove::<Arrived>()
            .insert(Footprint::new(here.point()));
        // Nobody is left to end it.
        if !entity.contains::<Online>() {
            entity.remove::<Steering>();
        }
    }
    catch_up(&mut entity, missed.saturating_sub(1));
}

/// Takes the steps that `movement` would have.
fn catch_up(entity: &mut EntityWorldMut, steps: u64) -> Option<()> {
    let info = entity.resource::<WorldInfo>();
    let (terrain, steps) = (info.terrain(), steps.min(info.ticks_in(LONGEST_CATCH_UP)));
    let (position, flies) = (
        entity.get::<Position>()?.point(),
        entity.contains::<Flying>(),
    );
    let step = entity
        .get::<Speed>()
        .filter(|it| it.0 > 0.0 && it.0.is_finite())?
        .0
        / info.tick_hz() as f32;
    // Only `movement` knows what a flyer can hit.
    if flies {
        return None;
    }
    let Some(path) = entity.get::<Path>() else {
        let direction = entity.get::<Steering>()?.0;
        let end = (0..steps).fold(position, |at, _| terrain.steer(at, direction, step));
        entity.insert(Position::from(end));
        return Some(());
    };
    let from = terrain.footing(position);
    let Ok(waypoints) = terrain.check_path(from, path.remaining()) else {
        // This region has an obstacle that the last did not know of.
        let end = path.remaining().last().copied().filter(|_| path.is_route)?;
        entity.insert(Goal(end));
        return Some(());
    };
    let advanced = advance(from, &waypoints, step * steps as f32);
    let end = Position::from(terrain.with_footing(position, advanced.position));
    let mut path = Path::checked(advanced.position, waypoints, path.is_route);
    path.next = advanced.reached;
    entity.insert((end, path));
    Some(())
}

pub(super) fn note_startup(mut arrivals: ResMut<Arrivals>, now: SystemChangeTick) {
    arrivals.before_startup = now.this_run();
}

/// Every region runs `Startup`, so what one spawns in another's square is spawned there too.
pub(super) fn discard_strays(
    new: Query<(Entity, Ref<Position>), (Added<Position>, Without<Sections>, Without<ChildOf>)>,
    (arrivals, borders, now): (Res<Arrivals>, Res<Borders>, SystemChangeTick),
    mut commands: Commands,
) {
    for (entity, position) in &new {
        let is_of_startup = position
            .added()
            .is_newer_than(arrivals.before_startup, now.this_run());
        if is_of_startup && borders.grid.region_at(position.point()) != borders.own {
            commands.entity(entity).despawn();
        }
    }
}

/// The same for a script, whose `on.start` runs in the first `Update` after its plugin was added.
pub(super) fn discard_scripts_strays(
    new: Query<(Entity, &Position), (Added<Anchored>, Without<Sections>, Without<Follows>)>,
    (declarations, borders): (Res<Declarations>, Res<Borders>),
    mut generation: Local<u64>,
    mut commands: Commands,
) {
    if std::mem::replace(&mut *generation, declarations.generation()) != *generation {
        for (entity, position) in &new {
            if borders.grid.region_at(position.point()) != borders.own {
                commands.entity(entity).despawn();
            }
        }
    }
}
