//! One tick's movement in a direction, along the surface.

use super::{NavMesh, geometry::Vec2, parts::Place};
use crate::terrain::{Point, advance};

/// A longer step is taken in parts, so that it cannot go round the end of a wall.
const LONGEST_SLIDE: f64 = 0.5;
const WALL_GAP: f64 = 1.0 / 512.0;
const LONGEST_STEP: f64 = 8192.0;
/// A step may be this many times its length before it is shortened.
const SLACK: f64 = 1.001;

impl NavMesh {
    pub(in crate::terrain) fn steer_through(
        &self,
        position: Point,
        direction: Point,
        distance: f32,
        mut visit: impl FnMut(Point),
    ) -> Point {
        let Some(mut place) = self.locate(position) else {
            let landed = advance(position, self.link_end(position).as_slice(), distance).position;
            visit(landed);
            return landed;
        };
        let length = Point::default().precise_distance(direction);
        if !(direction.is_finite() && length > 0.0 && distance > 0.0) {
            return position;
        }
        let (dx, dz) = (
            f64::from(direction.x) / length,
            f64::from(direction.z) / length,
        );
        let distance = f64::from(distance).min(LONGEST_STEP);
        let slides = (distance / LONGEST_SLIDE).ceil();
        let (stride, mut end) = (distance / slides, position);
        for _ in 0..slides as u32 {
            let ahead = |by: f64| Vec2::new(place.at.x + dx * by, place.at.z + dz * by);
            let mut next = self.slide(place, ahead(stride));
            let rise = next.y - place.y;
            let covered = (place.at.squared_distance(next.at) + rise * rise).sqrt();
            // Speed is along the surface, as on a path.
            if covered > stride * SLACK {
                next = self.slide(place, ahead(stride * stride / covered));
            }
            if next.point() == place.point() {
                break;
            }
            (place, end) = (next, next.point());
            visit(end);
        }
        end
    }

    /// The place nearest to `to` that a walker gets to through the openings close by.
    fn slide(&self, from: Place, to: Vec2) -> Place {
        let mut best = (from.cell, to.nearest_in(&self.piece(from.cell).outline));
        if best.1 == to {
            return self.place(from.cell, to);
        }
        let (middle, reach) = (from.at.toward(to, 0.5), from.at.distance(to) * SLACK);
        let (mut cells, mut done) = (vec![from.cell], 0);
        while let Some(&cell) = cells.get(done) {
            done += 1;
            let at = to.nearest_in(&self.piece(cell).outline);
            if to.distance(at) < to.distance(best.1) && from.at.distance(at) <= reach {
                best = (cell, at);
            }
            self.openings(cell, |it| {
                let distance = middle.distance(middle.nearest_on(it.right, it.left));
                if distance <= reach / 2.0 && !cells.contains(&it.into) {
                    cells.push(it.into);
                }
            });
        }
        // Short of the wall, where it cannot be taken for a walker on the other side.
        let back = if best.1 == to {
            0.0
        } else {
            WALL_GAP / from.at.distance(to)
        };
        let at = Vec2::new(
            best.1.x - (to.x - from.at.x) * back,
            best.1.z - (to.z - from.at.z) * back,
        );
        self.place(best.0, at.nearest_in(&self.piece(best.0).outline))
    }
}
