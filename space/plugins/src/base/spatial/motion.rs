//! What an entity is told to do. The `movement` plugin does it.

use bevy_ecs::prelude::*;
use evershard_protocol::terrain::{PathError, Point};

use super::{Facing, Position, Speed};

/// Asks for a route to a point. It becomes a [`Path`], within the tick unless many are asking.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
#[require(Position, Facing, Speed)]
pub struct Goal(pub Point);

/// Waypoints to walk in straight lines. It is removed on arrival, or if it would cross a wall or
/// an obstacle. One that was found for a [`Goal`] is then planned again.
#[derive(Component, Clone, Debug, PartialEq)]
#[require(Position, Facing, Speed)]
pub struct Path {
    waypoints: Vec<Point>,
    pub(crate) next: usize,
    /// Where the entity was left. If it is anywhere else, the path has to be checked from there.
    pub(crate) checked_from: Option<Point>,
    /// It was found for a [`Goal`], so any other way to its end will do.
    pub(crate) is_route: bool,
}

impl Path {
    /// From wherever the entity is, through these points.
    pub fn new(waypoints: impl IntoIterator<Item = Point>) -> Self {
        Self {
            waypoints: waypoints.into_iter().collect(),
            next: 0,
            checked_from: None,
            is_route: false,
        }
    }

    /// The waypoints that are still ahead.
    pub fn remaining(&self) -> &[Point] {
        &self.waypoints[self.next..]
    }

    pub(crate) fn checked(from: Point, waypoints: Vec<Point>, is_route: bool) -> Self {
        Self {
            waypoints,
            next: 0,
            checked_from: Some(from),
            is_route,
        }
    }
}

/// A direction to keep moving in, sliding along walls. A [`Path`] takes precedence.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
#[require(Position, Facing, Speed)]
pub struct Steering(pub Point);

/// An entity's [`Goal`] or [`Path`] has come to an end by itself.
#[derive(Message, Clone, Copy, Debug, PartialEq)]
pub struct WalkEnded {
    /// Who walked.
    pub entity: Entity,
    /// `Ok` on arrival.
    pub result: Result<(), PathError>,
}

/// The systems that move entities.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stepping;

/// What an entity was doing when it had to stand, to go on with unless it is told otherwise.
#[derive(Component)]
#[component(storage = "SparseSet")]
pub(crate) struct Interrupted {
    pub path: Option<Path>,
    pub steering: Option<Steering>,
    /// Where its next step would have led.
    pub towards: Point,
}

pub(crate) type Moving = (Goal, Path, Steering, Interrupted);

/// Makes an entity stand.
pub(crate) fn halt(entity: &mut EntityWorldMut) {
    entity.remove::<Moving>();
}
