//! A piece of the mesh, before it is joined to the others.

use glam::{IVec2, IVec3, Vec2};

use super::cells::Cells;
use crate::maps::level::scene::Triangle;

/// A square of the level, in cells.
#[derive(Clone, Copy, Debug)]
pub(super) struct Square {
    pub corner: IVec2,
    pub side: i32,
}

impl Square {
    /// Its corners in metres, with the border round it.
    pub fn surroundings(self, cells: &Cells) -> (Vec2, Vec2) {
        let metres = |cell: IVec2| cell.as_vec2() * cells.side;
        (
            metres(self.corner - cells.border()),
            metres(self.corner + self.side + cells.border()),
        )
    }
}

pub(super) struct Polygon {
    pub corners: Vec<u32>,
    /// The ground within it, in metres, unless that is flat.
    pub surface: Vec<Triangle>,
}

/// The part of the mesh that is in one square.
pub(super) struct Patch {
    pub square: Square,
    pub vertices: Vec<IVec3>,
    pub polygons: Vec<Polygon>,
}
