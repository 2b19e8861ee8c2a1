use std::fmt;

use crate::proto::builtin::MoveTo3d;

/// A place, or a direction along the ground. One tile is one unit, and so is a metre.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Point {
    /// Runs right.
    pub x: f32,
    /// Height, which only a 3D map heeds.
    pub y: f32,
    /// Runs down the map.
    pub z: f32,
}

impl fmt::Debug for Point {
    /// Without a height of 0, since recordings keep a hash of this text.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut point = f.debug_struct("Point");
        point.field("x", &self.x);
        if self.y != 0.0 {
            point.field("y", &self.y);
        }
        point.field("z", &self.z).finish()
    }
}

impl From<MoveTo3d> for Point {
    fn from(MoveTo3d { x, y, z }: MoveTo3d) -> Self {
        Self { x, y, z }
    }
}

impl From<Point> for MoveTo3d {
    fn from(Point { x, y, z }: Point) -> Self {
        Self { x, y, z }
    }
}

impl Point {
    /// The point at `x`, `z`, with a height of 0.
    pub const fn new(x: f32, z: f32) -> Self {
        Self { x, y: 0.0, z }
    }

    /// The point at `x`, `z`, with a height of `y`.
    pub const fn xyz(x: f32, y: f32, z: f32) -> Self {
        Self { x, y, z }
    }

    /// The point above or below it that has this height.
    #[must_use]
    pub const fn with_height(self, y: f32) -> Self {
        Self { y, ..self }
    }

    /// The centre of tile (i, j).
    pub fn tile_centre(i: i32, j: i32) -> Self {
        Self::new(i as f32 + 0.5, j as f32 + 0.5)
    }

    /// The tile that holds this point.
    pub fn tile(self) -> (i32, i32) {
        (self.x.floor() as i32, self.z.floor() as i32)
    }

    /// The straight distance to `other`, as seen from above.
    pub fn distance(self, other: Point) -> f32 {
        self.precise_distance(other) as f32
    }

    /// The straight distance to `other`, height included.
    pub fn distance_3d(self, other: Point) -> f32 {
        self.precise_distance_3d(other) as f32
    }

    /// Whether no coordinate is NaN or infinite.
    pub fn is_finite(self) -> bool {
        self.x.is_finite() && self.y.is_finite() && self.z.is_finite()
    }

    // Sums are done in f64, where the square of an f32 neither overflows nor vanishes.
    pub(super) fn offset_to(self, other: Point) -> (f64, f64) {
        (
            f64::from(other.x) - f64::from(self.x),
            f64::from(other.z) - f64::from(self.z),
        )
    }

    pub(super) fn precise_distance(self, other: Point) -> f64 {
        let (dx, dz) = self.offset_to(other);
        (dx * dx + dz * dz).sqrt()
    }

    pub(super) fn precise_distance_3d(self, other: Point) -> f64 {
        let ((dx, dz), dy) = (
            self.offset_to(other),
            f64::from(other.y) - f64::from(self.y),
        );
        (dx * dx + dz * dz + dy * dy).sqrt()
    }

    /// The point a `fraction` of the way to `other`. Rounding never takes it out of the box that
    /// the two span, which is what keeps a walker out of the walls beside that box.
    pub(super) fn toward(self, other: Point, fraction: f64) -> Point {
        let between = |from: f32, to: f32| {
            let exact = f64::from(from) + (f64::from(to) - f64::from(from)) * fraction;
            (exact as f32).max(from.min(to)).min(from.max(to))
        };
        let y = if self.y == other.y {
            self.y
        } else {
            between(self.y, other.y)
        };
        Point::xyz(between(self.x, other.x), y, between(self.z, other.z))
    }

    /// The nearest point that the tile holds.
    pub(super) fn clamped_into(self, (i, j): (i32, i32)) -> Point {
        let clamp = |value: f32, low: i32| value.clamp(low as f32, ((low + 1) as f32).next_down());
        Point::new(clamp(self.x, i), clamp(self.z, j))
    }
}
