//! Teleports those who have walked into a portal.

use evershard_kernel::prelude::*;

use super::{Arrived, Destination, Footprint, arrival};
use crate::base::{Attempt, Position, Vetoes, WorldControl};

/// After saved positions are restored, so that standing on a portal is not walking into it.
fn note_arrivals(
    mut commands: Commands,
    new: Query<(Entity, &Position), (With<Character>, Without<Footprint>)>,
) {
    for (entity, position) in &new {
        let footprint = Footprint::new(position.point());
        (commands.entity(entity).insert(footprint)).remove::<Arrived>();
    }
}

type Moved = Or<(Changed<Position>, Changed<Footprint>)>;

fn walk_into_portals(
    info: Res<WorldInfo>,
    mut control: ResMut<WorldControl>,
    mut moved: Query<(Entity, &Position, &mut Footprint), Moved>,
) {
    let map = info.map();
    for (entity, position, mut footprint) in &mut moved {
        footprint.move_to(map, position.point());
        if let Some(index) = footprint.entered.take() {
            let teleport = move |world: &mut World, entity| take_portal(world, entity, index);
            control.queue_teleport(entity, Box::new(teleport), None);
        }
    }
}

fn take_portal(world: &mut World, entity: Entity, index: usize) {
    let map = world.resource::<WorldInfo>().map().clone();
    let portal = &map.portals[index];
    let vetoes = Vetoes::of(world, Attempt::Portal);
    if let Some(why) = vetoes.and_then(|it| it.ask(world, entity, Some(portal))) {
        return arrival::fail(world, entity, portal.dest_map.clone(), why);
    }
    let own_spawn = (portal.dest_map == map.row.name).then_some(map.spawn);
    let destination = Destination::map(&portal.dest_map);
    let destination = match portal.dest.or(own_spawn) {
        Some(point) => destination.at(point),
        None => destination,
    };
    destination.begin(world, &[entity]);
}

pub(super) fn add(app: &mut App) {
    app.add_systems(PreUpdate, note_arrivals)
        .add_systems(PostUpdate, walk_into_portals);
}
