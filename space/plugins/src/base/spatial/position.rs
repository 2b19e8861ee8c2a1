use bevy_ecs::{lifecycle::HookContext, prelude::*, world::DeferredWorld};
use evershard_protocol::terrain::Point;
use glam::{EulerRot, Quat, Vec3};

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

/// How an entity is turned in space: a unit quaternion. Clients get it with its position, for five
/// more bytes. Movement leaves it alone, and turns only the [`Facing`].
#[derive(Component, Clone, Copy, Debug, PartialEq)]
#[require(Position)]
#[component(on_remove = touch_position)]
#[allow(missing_docs)]
pub struct Orientation {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub w: f32,
}

impl Default for Orientation {
    fn default() -> Self {
        Self::from([0.0, 0.0, 0.0, 1.0])
    }
}

impl Orientation {
    /// Of something whose nose is along x and whose top is along y, in radians: `yaw` as a
    /// [`Facing`]'s, `pitch` to lift the nose, and `roll` about the nose, to lower the side at z.
    pub fn from_angles(yaw: f32, pitch: f32, roll: f32) -> Self {
        Quat::from_euler(EulerRot::YZX, -yaw, pitch, roll)
            .to_array()
            .into()
    }

    /// Its yaw, pitch and roll.
    pub fn angles(self) -> [f32; 3] {
        let (yaw, pitch, roll) = Quat::from_array(self.into()).to_euler(EulerRot::YZX);
        [-yaw, pitch, roll]
    }

    /// A direction of the entity's own, in the world.
    pub fn rotate(self, Point { x, y, z }: Point) -> Point {
        let Vec3 { x, y, z } = Quat::from_array(self.into()) * Vec3::new(x, y, z);
        Point::xyz(x, y, z)
    }
}

impl From<[f32; 4]> for Orientation {
    fn from([x, y, z, w]: [f32; 4]) -> Self {
        Self { x, y, z, w }
    }
}

impl From<Orientation> for [f32; 4] {
    fn from(Orientation { x, y, z, w }: Orientation) -> Self {
        [x, y, z, w]
    }
}

/// Goes straight through the air to a goal or along a path, and steers up and down too. The solids
/// and `Blocks` of a 3D map stop it; on a flat map it passes over the walls.
///
/// When this is removed, the entity is put on the floor beneath it.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[require(Position)]
#[component(on_add = touch_position, on_remove = touch_position)]
pub struct Flying;

/// These are sent and saved with the position, and nothing else would show that one came or went.
fn touch_position(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    if let Some(mut position) = world.get_mut::<Position>(entity) {
        position.set_changed();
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
