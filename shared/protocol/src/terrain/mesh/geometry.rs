//! Plane geometry, as seen from above.

use crate::terrain::Point;

/// A cross product nearer to zero than this is rounding error.
const COLLINEAR: f64 = 1e-9;

/// A point without its height.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Vec2 {
    pub x: f64,
    pub z: f64,
}

impl From<Point> for Vec2 {
    fn from(point: Point) -> Self {
        Self::new(point.x.into(), point.z.into())
    }
}

impl Vec2 {
    pub const fn new(x: f64, z: f64) -> Self {
        Self { x, z }
    }

    pub fn at_height(self, y: f64) -> Point {
        Point::xyz(self.x as f32, y as f32, self.z as f32)
    }

    pub fn squared_distance(self, other: Self) -> f64 {
        let (dx, dz) = (other.x - self.x, other.z - self.z);
        dx * dx + dz * dz
    }

    pub fn distance(self, other: Self) -> f64 {
        self.squared_distance(other).sqrt()
    }

    pub fn toward(self, other: Self, fraction: f64) -> Self {
        Self::new(
            self.x + (other.x - self.x) * fraction,
            self.z + (other.z - self.z) * fraction,
        )
    }

    /// How far along the line from `a` to `b` it is: 0 at `a`, and 1 at `b`.
    pub fn fraction_along(self, a: Self, b: Self) -> f64 {
        let squared = a.squared_distance(b);
        let dot = (self.x - a.x) * (b.x - a.x) + (self.z - a.z) * (b.z - a.z);
        if squared > 0.0 { dot / squared } else { 0.0 }
    }

    pub fn nearest_on(self, a: Self, b: Self) -> Self {
        a.toward(b, self.fraction_along(a, b).clamp(0.0, 1.0))
    }

    /// The nearest point of a convex outline or of its inside.
    pub fn nearest_in(self, outline: &[Self]) -> Self {
        let mut best = (f64::INFINITY, self);
        for (a, b) in edges(outline).filter(|&(a, b)| side(a, b, self) < 0.0) {
            let point = self.nearest_on(a, b);
            let squared = self.squared_distance(point);
            if squared < best.0 {
                best = (squared, point);
            }
        }
        best.1
    }
}

/// Twice the triangle's area: positive if `point` is left of the line from `a` to `b`. An outline
/// has its inside on the left of each edge.
pub(super) fn side(a: Vec2, b: Vec2, point: Vec2) -> f64 {
    let cross = (b.x - a.x) * (point.z - a.z) - (b.z - a.z) * (point.x - a.x);
    if cross.abs() < COLLINEAR { 0.0 } else { cross }
}

/// Each corner with the next.
pub(super) fn edges<T: Copy>(corners: &[T]) -> impl Iterator<Item = (T, T)> {
    let next = corners.iter().skip(1).chain(corners.first());
    corners.iter().copied().zip(next.copied())
}

/// Negative if the outline has its inside on the right.
pub(super) fn area(outline: &[Vec2]) -> f64 {
    let doubled: f64 = edges(outline).map(|(a, b)| side(outline[0], a, b)).sum();
    doubled / 2.0
}

/// The fraction of the way from `from` to `to` at which it crosses the segment from `a` to `b`.
pub(super) fn crossing(from: Vec2, to: Vec2, a: Vec2, b: Vec2) -> Option<f64> {
    if side(from, to, a) * side(from, to, b) > 0.0 {
        return None;
    }
    let (before, after) = (side(a, b, from), side(a, b, to));
    (before * after < 0.0).then(|| before / (before - after))
}

/// The fraction of the way from `from` to `to` at which it is nearest to the segment from `a` to
/// `b`, and how near that is.
pub(super) fn approach(from: Vec2, to: Vec2, a: Vec2, b: Vec2) -> (f64, f64) {
    if let Some(fraction) = crossing(from, to, a, b) {
        return (fraction, 0.0);
    }
    let abreast = |end: Vec2| end.fraction_along(from, to).clamp(0.0, 1.0);
    let mut best = (0.0, f64::INFINITY);
    for fraction in [0.0, 1.0, abreast(a), abreast(b)] {
        let point = from.toward(to, fraction);
        let squared = point.squared_distance(point.nearest_on(a, b));
        if squared < best.1 {
            best = (fraction, squared);
        }
    }
    (best.0, best.1.sqrt())
}

/// The part of a convex outline where the linear function `depth` is not negative.
pub(super) fn clip(outline: &[Vec2], depth: impl Fn(Vec2) -> f64) -> Vec<Vec2> {
    let mut kept = Vec::new();
    for (a, b) in edges(outline) {
        let (at_a, at_b) = (depth(a), depth(b));
        if at_a >= 0.0 {
            kept.push(a);
        }
        if at_a * at_b < 0.0 {
            kept.push(a.toward(b, at_a / (at_a - at_b)));
        }
    }
    kept
}

/// An upright rectangle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Rect {
    pub low: Vec2,
    pub high: Vec2,
}

impl Rect {
    pub fn around(points: impl IntoIterator<Item = Vec2>) -> Self {
        let (mut low, mut high) = (Vec2::new(f64::MAX, f64::MAX), Vec2::new(f64::MIN, f64::MIN));
        for Vec2 { x, z } in points {
            low = Vec2::new(low.x.min(x), low.z.min(z));
            high = Vec2::new(high.x.max(x), high.z.max(z));
        }
        Self { low, high }
    }

    pub fn near(point: Vec2, reach: f64) -> Self {
        let (low, high) = (point, point);
        Self { low, high }.grown(reach)
    }

    pub fn grown(self, by: f64) -> Self {
        Self {
            low: Vec2::new(self.low.x - by, self.low.z - by),
            high: Vec2::new(self.high.x + by, self.high.z + by),
        }
    }

    pub fn touches(&self, other: &Self) -> bool {
        self.low.x <= other.high.x
            && other.low.x <= self.high.x
            && self.low.z <= other.high.z
            && other.low.z <= self.high.z
    }

    /// How far inside one of its four sides a point is.
    pub fn depth(&self, side: usize, point: Vec2) -> f64 {
        match side {
            0 => point.x - self.low.x,
            1 => self.high.x - point.x,
            2 => point.z - self.low.z,
            _ => self.high.z - point.z,
        }
    }

    /// The part of a convex outline that is inside it.
    pub fn clip(&self, outline: &[Vec2]) -> Vec<Vec2> {
        (0..4).fold(outline.to_vec(), |kept, side| {
            clip(&kept, |point| self.depth(side, point))
        })
    }
}
