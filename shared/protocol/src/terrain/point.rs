/// A place on the ground, or a direction along it. One tile is one unit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    /// Runs right.
    pub x: f32,
    /// Runs down.
    pub z: f32,
}

impl Point {
    /// The point at `x`, `z`.
    pub const fn new(x: f32, z: f32) -> Self {
        Self { x, z }
    }

    /// The centre of tile (i, j).
    pub fn tile_centre(i: i32, j: i32) -> Self {
        Self::new(i as f32 + 0.5, j as f32 + 0.5)
    }

    /// The tile that holds this point.
    pub fn tile(self) -> (i32, i32) {
        (self.x.floor() as i32, self.z.floor() as i32)
    }

    /// The straight distance to `other`.
    pub fn distance(self, other: Point) -> f32 {
        self.precise_distance(other) as f32
    }

    /// Whether neither coordinate is NaN or infinite.
    pub fn is_finite(self) -> bool {
        self.x.is_finite() && self.z.is_finite()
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

    /// The point a `fraction` of the way to `other`. Rounding never takes it out of the box that
    /// the two span, which is what keeps a walker out of the walls beside that box.
    pub(super) fn toward(self, other: Point, fraction: f64) -> Point {
        let between = |from: f32, to: f32| {
            let exact = f64::from(from) + (f64::from(to) - f64::from(from)) * fraction;
            (exact as f32).max(from.min(to)).min(from.max(to))
        };
        Point::new(between(self.x, other.x), between(self.z, other.z))
    }

    /// The nearest point that the tile holds.
    pub(super) fn clamped_into(self, (i, j): (i32, i32)) -> Point {
        let clamp = |value: f32, low: i32| value.clamp(low as f32, ((low + 1) as f32).next_down());
        Point::new(clamp(self.x, i), clamp(self.z, j))
    }
}
