//! Rays against the map, its obstacles and entities' bodies.

use bevy_ecs::system::SystemParam;
use evershard_kernel::prelude::*;
use glam::{Vec3, Vec3Swizzles};

#[cfg(doc)]
use super::Blocks;
use super::{Blocker, Boxes, Position};

/// Where a ray stops.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    /// The place.
    pub point: Point,
    /// From the start of the ray.
    pub distance: f32,
    /// One unit out of the surface.
    pub normal: Point,
    /// Whose [`Hitbox`] it is, or on a 3D map whose [`Blocks`]. `None` for the map itself, and for a ghost.
    pub entity: Option<Entity>,
}

/// Asks what is between two points: the map's solids or walls, and [`Blocks`].
///
/// A `Position` is at an entity's feet, so add the height of its eyes. On a flat map, walls are of
/// any height.
#[derive(SystemParam)]
pub struct Sight<'w> {
    info: Res<'w, WorldInfo>,
    boxes: Res<'w, Boxes>,
}

impl Sight<'_> {
    /// Whether nothing is in the way.
    pub fn is_clear(&self, from: Point, to: Point) -> bool {
        self.ray(from, to).is_none()
    }

    /// The first thing that is in the way. A point that is not finite is in the way itself.
    pub fn ray(&self, from: Point, to: Point) -> Option<Hit> {
        cast(&self.info, &self.boxes, None, from, to)
    }

    pub(crate) fn ray_ignoring(&self, own: Entity, from: Point, to: Point) -> Option<Hit> {
        cast(&self.info, &self.boxes, Some(own), from, to)
    }
}

pub(crate) fn vector(Point { x, y, z }: Point) -> Vec3 {
    Vec3::new(x, y, z)
}

pub(crate) fn point(Vec3 { x, y, z }: Vec3) -> Point {
    Point::xyz(x, y, z)
}

/// [`Sight::ray`], for code that is no system.
pub(crate) fn cast(
    info: &WorldInfo,
    boxes: &Boxes,
    ignored: Option<Entity>,
    from: Point,
    to: Point,
) -> Option<Hit> {
    let ray = Segment::new(from, to);
    if !ray.length.is_finite() {
        return Some(Hit {
            point: from,
            distance: 0.0,
            normal: Point::default(),
            entity: None,
        });
    }
    let Some(mesh) = &info.map().mesh else {
        return ray.on_grid(info);
    };
    let level = info
        .map()
        .solids
        .as_ref()
        .and_then(|solids| solids.ray(from, to));
    let level = level.map(|it| ray.hit(it.distance, vector(it.normal), None));
    let obstacles = boxes
        .near(from, to)
        .filter(|it| Some(it.0) != ignored.map(Blocker::Entity));
    let obstacles = obstacles.filter_map(|(blocker, obstacle)| {
        let (centre, half) = (vector(obstacle.centre), vector(obstacle.size).abs() / 2.0);
        // One without a height stands as high as a walker.
        let lid = if half.y == 0.0 {
            mesh.data().agent_height
        } else {
            0.0
        };
        ray.on_box(
            centre - half,
            centre + half + Vec3::Y * lid,
            blocker.entity(),
        )
    });
    nearest(level.into_iter().chain(obstacles))
}

pub(crate) fn nearest(hits: impl Iterator<Item = Hit>) -> Option<Hit> {
    hits.min_by(|one, other| one.distance.total_cmp(&other.distance))
}

/// The body that a shot can hit: an upright cylinder that stands on the entity's `Position`.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
#[require(Position)]
pub struct Hitbox {
    /// Half its width.
    pub radius: f32,
    /// From its feet to its top.
    pub height: f32,
}

/// A ray with an end.
pub(crate) struct Segment {
    start: Vec3,
    direction: Vec3,
    length: f32,
}

impl Segment {
    pub fn new(from: Point, to: Point) -> Self {
        let offset = vector(to) - vector(from);
        Self {
            start: vector(from),
            direction: offset.normalize_or_zero(),
            length: offset.length(),
        }
    }

    fn at(&self, distance: f32) -> Vec3 {
        self.start + self.direction * distance
    }

    fn hit(&self, distance: f32, normal: Vec3, entity: Option<Entity>) -> Hit {
        Hit {
            point: point(self.at(distance)),
            distance,
            normal: point(normal),
            entity,
        }
    }

    /// Halves the way until it has the end of what is clear, so that it agrees with walking.
    fn on_grid(&self, info: &WorldInfo) -> Option<Hit> {
        let is_clear =
            |distance| (info.terrain()).is_clear(point(self.start), point(self.at(distance)));
        let (mut clear, mut blocked) = (0.0, self.length);
        if is_clear(blocked) {
            return None;
        }
        for _ in 0..f32::MANTISSA_DIGITS {
            let middle = f32::midpoint(clear, blocked);
            *if is_clear(middle) {
                &mut clear
            } else {
                &mut blocked
            } = middle;
        }
        let across = (self.at(clear) - self.at(clear).round()).abs();
        let axis = if across.x < across.z && self.direction.x != 0.0 || self.direction.z == 0.0 {
            Vec3::X
        } else {
            Vec3::Z
        };
        Some(self.hit(clear, -axis * self.direction.signum(), None))
    }

    /// The distances between which it is within a range on one axis.
    fn within(&self, axis: usize, low: f32, high: f32) -> Option<Span> {
        let (start, speed) = (self.start[axis], self.direction[axis]);
        let normal = -Vec3::AXES[axis] * speed.signum();
        if speed == 0.0 {
            return (low..=high).contains(&start).then_some(Span::ENDLESS);
        }
        let (one, other) = ((low - start) / speed, (high - start) / speed);
        (one + other).is_finite().then(|| Span {
            enters: one.min(other),
            leaves: one.max(other),
            normal,
        })
    }

    fn on_box(&self, low: Vec3, high: Vec3, entity: Option<Entity>) -> Option<Hit> {
        let along = |axis| self.within(axis, low[axis], high[axis]);
        self.entering(&[along(0)?, along(1)?, along(2)?], entity)
    }

    pub fn on_body(&self, feet: Position, body: Hitbox, entity: Option<Entity>) -> Option<Hit> {
        let (offset, heading) = (
            (self.start - vector(feet.point())).xz(),
            self.direction.xz(),
        );
        let (squared_radius, squared_speed) = (body.radius * body.radius, heading.length_squared());
        let round = if squared_speed == 0.0 {
            (offset.length_squared() <= squared_radius).then_some(Span::ENDLESS)?
        } else {
            let closest = -offset.dot(heading) / squared_speed;
            let spare = squared_radius - (offset + heading * closest).length_squared();
            let half = (spare >= 0.0).then(|| (spare / squared_speed).sqrt())?;
            let out = (offset + heading * (closest - half)).normalize_or_zero();
            Span {
                enters: closest - half,
                leaves: closest + half,
                normal: out.extend(0.0).xzy(),
            }
        };
        self.entering(
            &[round, self.within(1, feet.y, feet.y + body.height)?],
            entity,
        )
    }

    /// Where it is first within all of them.
    fn entering(&self, spans: &[Span], entity: Option<Entity>) -> Option<Hit> {
        let last = spans
            .iter()
            .max_by(|one, other| one.enters.total_cmp(&other.enters))?;
        let leaves = spans
            .iter()
            .fold(self.length, |least, it| least.min(it.leaves));
        let enters = last.enters.max(0.0);
        (enters <= leaves).then(|| self.hit(enters, last.normal, entity))
    }
}

/// A stretch of a ray, with the normal of the surface where it begins.
struct Span {
    enters: f32,
    leaves: f32,
    normal: Vec3,
}

impl Span {
    const ENDLESS: Self = Self {
        enters: f32::MIN,
        leaves: f32::MAX,
        normal: Vec3::Y,
    };
}
