//! Notices that a character has walked into a portal, however far it goes in one tick.

use bevy_ecs::prelude::*;
use evershard_assets::maps::Map;
use evershard_protocol::terrain::Point;

/// A character whose `Position` was set to somewhere further than this was put there.
const LONGEST_STEP: f32 = 8.0;

/// Follows a character through a tick.
#[derive(Component)]
pub(crate) struct Footprint {
    at: Point,
    /// The index of the first portal that it has walked into.
    pub(super) entered: Option<usize>,
}

impl Footprint {
    pub fn new(at: Point) -> Self {
        Self { at, entered: None }
    }

    /// Catches up with a position that was set directly, by gameplay or by a client's authority.
    pub fn move_to(&mut self, map: &Map, to: Point) {
        let distance = match map.mesh {
            Some(_) => self.at.distance_3d(to),
            None => self.at.distance(to),
        };
        if distance <= LONGEST_STEP {
            self.walk_to(map, to);
        } else {
            *self = Self::new(to);
        }
    }

    /// Follows a straight leg of any length.
    pub fn walk_to(&mut self, map: &Map, to: Point) {
        let from = std::mem::replace(&mut self.at, to);
        if !map.portals.is_empty() && self.entered.is_none() {
            self.entered = map.portal_entered(from, to);
        }
    }
}
