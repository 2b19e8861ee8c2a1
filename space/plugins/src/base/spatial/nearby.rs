use std::sync::OnceLock;

use evershard_kernel::prelude::*;

use super::{Cells, Position};

const CELL_SIZE: f32 = 8.0;

/// Finds entities by where they were when this tick's `PreUpdate` began.
#[derive(Default)]
pub struct Nearby {
    places: Vec<(Point, Entity)>,
    /// Made by the first question, so that a tick without any pays little.
    cells: OnceLock<Cells<Entity>>,
}

table_resource!(Nearby);

impl Nearby {
    /// Every entity at most `radius` from `centre`, with its place.
    pub fn within(&self, centre: Point, radius: f32) -> impl Iterator<Item = (Entity, Point)> + '_ {
        let cells = self.cells.get_or_init(|| {
            let mut cells = Cells::default();
            cells.rebuild(CELL_SIZE, self.places.iter().copied());
            cells
        });
        (cells.within(centre, radius)).map(|(point, entity)| (entity, point))
    }
}

fn index(
    mut nearby: ResMut<Nearby>,
    all: Query<(Entity, &Position)>,
    moved: Query<(), Changed<Position>>,
    mut removed: RemovedComponents<Position>,
) {
    if removed.read().count() > 0 || !moved.is_empty() {
        let Nearby { places, cells } = &mut *nearby;
        cells.take();
        places.clear();
        (all.iter()).for_each(|(entity, position)| places.push((position.point(), entity)));
    }
}

pub(super) fn add(app: &mut App) {
    app.init_resource::<Nearby>().add_systems(PreUpdate, index);
}
