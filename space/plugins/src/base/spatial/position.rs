use bevy_ecs::prelude::*;
use evershard_protocol::terrain::Point;

/// No coordinate, speed or angle that is set through the registry is further from zero.
pub(crate) const MAX_MAGNITUDE: f64 = 1e6;

/// Where an entity is, in tiles. Clients get it with whatever else they see of the entity.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    /// To the right.
    pub x: f32,
    /// Height. Movement sets it on a 3D map, and leaves it alone on others.
    pub y: f32,
    /// Down the map.
    pub z: f32,
}

impl Position {
    /// A place on the ground.
    pub const fn new(x: f32, z: f32) -> Self {
        Self { x, y: 0.0, z }
    }

    /// As a point.
    pub const fn point(self) -> Point {
        Point::xyz(self.x, self.y, self.z)
    }

    /// The distance along the ground.
    pub fn distance(self, other: Self) -> f32 {
        self.point().distance(other.point())
    }
}

impl From<Point> for Position {
    fn from(Point { x, y, z }: Point) -> Self {
        Self { x, y, z }
    }
}

/// Which way an entity points. Movement turns it the way that it goes.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq)]
pub struct Facing {
    /// Radians from the x axis towards the z axis.
    pub yaw: f32,
}

impl Facing {
    /// One unit in that direction.
    pub fn direction(self) -> Point {
        Point::new(self.yaw.cos(), self.yaw.sin())
    }
}

/// How fast an entity moves, in tiles a second. The default is 6.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
pub struct Speed(pub f32);

impl Default for Speed {
    fn default() -> Self {
        Self(6.0)
    }
}
