//! Finds the [`Blocks`](super::Blocks) that a ray can meet.

use std::collections::BTreeMap;

use evershard_kernel::prelude::*;
use evershard_protocol::terrain::Obstacle;

/// A box is kept under the cell of its centre, and reaches at most into the next.
const CELL_SIZE: f32 = 16.0;
/// For those that reach further, which every ray looks at.
const LARGE: Cell = (i32::MIN, 0);
/// No level reaches further from the origin, in cells.
const FURTHEST: f32 = 4096.0;

type Cell = (i32, i32);

/// Whose `Blocks` a box is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Blocker {
    Entity(Entity),
    /// By its record.
    Ghost(u32),
}

impl Blocker {
    pub(super) fn entity(self) -> Option<Entity> {
        match self {
            Self::Entity(entity) => Some(entity),
            Self::Ghost(_) => None,
        }
    }
}

/// Every `Blocks` of a 3D map.
#[derive(Default)]
pub(crate) struct Boxes(BTreeMap<Cell, BTreeMap<Blocker, Obstacle>>);

table_resource!(Boxes);

impl Boxes {
    pub(crate) fn add(&mut self, blocker: Blocker, obstacle: Obstacle) {
        (self.0.entry(home(obstacle)).or_default()).insert(blocker, obstacle);
    }

    pub(crate) fn remove(&mut self, blocker: Blocker, obstacle: Obstacle) {
        let cell = home(obstacle);
        let is_last =
            |boxes: &mut BTreeMap<_, _>| boxes.remove(&blocker).is_some() && boxes.is_empty();
        if self.0.get_mut(&cell).is_some_and(is_last) {
            self.0.remove(&cell);
        }
    }

    /// At least those that touch the area which two points span.
    pub(super) fn near(
        &self,
        one: Point,
        other: Point,
    ) -> impl Iterator<Item = (Blocker, Obstacle)> {
        let span = |a: f32, b: f32| (cell_of(a.min(b)) - 1, cell_of(a.max(b)) + 1);
        let ((left, right), (top, bottom)) = (span(one.x, other.x), span(one.z, other.z));
        let next_column = move |from: i32| {
            let (&(column, _), _) = self.0.range((from, i32::MIN)..).next()?;
            (column <= right).then_some(column)
        };
        let columns = std::iter::successors(next_column(left), move |it| next_column(it + 1));
        let cells = columns.flat_map(move |column| self.0.range((column, top)..=(column, bottom)));
        let lists = cells.map(|(_, boxes)| boxes).chain(self.0.get(&LARGE));
        lists.flatten().map(|(&blocker, &it)| (blocker, it))
    }
}

fn cell_of(coordinate: f32) -> i32 {
    (coordinate / CELL_SIZE).clamp(-FURTHEST, FURTHEST).floor() as i32
}

fn home(Obstacle { centre, size }: Obstacle) -> Cell {
    match size.x.abs().max(size.z.abs()) <= 2.0 * CELL_SIZE {
        true => (cell_of(centre.x), cell_of(centre.z)),
        false => LARGE,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ray_is_given_each_box_that_it_touches_and_few_others() {
        let (mut world, mut boxes) = (World::new(), Boxes::default());
        let cube = |x, z, side| Obstacle {
            centre: Point::new(x, z),
            size: Point::xyz(side, 1.0, side),
        };
        let lattice = (-20..20).flat_map(|i| (-20..20).map(move |j| (i as f32, j as f32)));
        let all = lattice.map(|(i, j)| cube(i * 15.9, j * 15.9, 32.0));
        let all = all.chain([cube(900.0, 0.0, 2000.0)]);
        let all = Vec::from_iter(all.map(|it| (Blocker::Entity(world.spawn_empty().id()), it)));
        all.iter().for_each(|&(entity, it)| boxes.add(entity, it));

        let (from, to) = (Point::new(7.0, -40.0), Point::new(-9.0, 3.0));
        let found = BTreeMap::from_iter(boxes.near(from, to));
        let touches = |Obstacle { centre, size }: Obstacle| {
            (centre.x + 1.0).abs() <= 8.0 + size.x / 2.0
                && (centre.z + 18.5).abs() <= 21.5 + size.z / 2.0
        };
        let mut touched = all.iter().filter(|it| touches(it.1));
        assert!(touched.all(|it| found.contains_key(&it.0)) && found.len() < 40);

        (all.iter()).for_each(|&(entity, it)| boxes.remove(entity, it));
        assert!(boxes.0.is_empty());
    }
}
