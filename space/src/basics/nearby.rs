use bevy_app::{App, PreUpdate};
use bevy_ecs::prelude::*;
use evershard_shared::terrain::Point;

use super::{Position, cells::Cells};

const CELL_SIZE: f32 = 8.0;

/// Finds entities by where they were when this tick's `PreUpdate` began.
#[derive(Resource, Default)]
pub struct Nearby(Cells<Entity>);

impl Nearby {
    /// Every entity at most `radius` from `centre`, with its place.
    pub fn within(&self, centre: Point, radius: f32) -> impl Iterator<Item = (Entity, Point)> + '_ {
        self.0
            .within(centre, radius)
            .map(|(point, entity)| (entity, point))
    }
}

fn index(
    mut nearby: ResMut<Nearby>,
    all: Query<(Entity, &Position)>,
    moved: Query<(), Changed<Position>>,
    mut removed: RemovedComponents<Position>,
) {
    if removed.read().count() > 0 || !moved.is_empty() {
        nearby.0.rebuild(
            CELL_SIZE,
            all.iter()
                .map(|(entity, position)| (position.point(), entity)),
        );
    }
}

pub(super) fn add(app: &mut App) {
    app.init_resource::<Nearby>().add_systems(PreUpdate, index);
}
