//! Teleports those who have walked into a portal.

use evershard_kernel::prelude::*;

use super::{Arrived, Destination, Footprint};
use crate::base::{Position, WorldControl};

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
        if let Some(portal) = footprint.entered.take().map(|index| &map.portals[index]) {
            let own_spawn = (portal.dest_map == map.row.name).then_some(map.spawn);
            let destination = Destination::map(&portal.dest_map);
            let destination = match portal.dest.or(own_spawn) {
                Some(point) => destination.at(point),
                None => destination,
            };
            control.teleport(entity, destination);
        }
    }
}

pub(super) fn add(app: &mut App) {
    app.add_systems(PreUpdate, note_arrivals)
        .add_systems(PostUpdate, walk_into_portals);
}
