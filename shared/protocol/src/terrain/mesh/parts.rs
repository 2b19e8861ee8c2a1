//! What a walker stands on and passes through.

use super::geometry::{Rect, Vec2};
use crate::terrain::Point;

/// A whole polygon, or a convex piece of one that obstacles or portals have cut.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cell {
    pub polygon: u32,
    pub piece: u32,
}

#[derive(Clone)]
pub(super) struct Piece {
    pub outline: Vec<Vec2>,
    pub bounds: Rect,
    /// The index of the portal that covers it.
    pub portal: Option<u32>,
}

impl Piece {
    pub fn new(outline: Vec<Vec2>, portal: Option<u32>) -> Self {
        Self {
            bounds: Rect::around(outline.iter().copied()),
            outline,
            portal,
        }
    }
}

/// The segment through which a walker gets into a cell, with its ends as the walker sees them.
#[derive(Clone, Copy)]
pub(super) struct Opening {
    pub into: Cell,
    pub right: Vec2,
    pub left: Vec2,
}

/// A point of a cell.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub cell: Cell,
    pub at: Vec2,
    pub y: f64,
}

impl Place {
    pub fn point(self) -> Point {
        self.at.at_height(self.y)
    }
}

/// One direction of a link, with its ends on the mesh.
#[derive(Clone, Copy)]
pub(super) struct Crossing {
    pub from: Place,
    pub to: Place,
}
