//! A ready validator, for a character that its own client moves.

use evershard_protocol::terrain::RouteFinder;
use glam::Vec3;
use parking_lot::Mutex;

use super::{Delegation, Proposal};
use crate::prelude::*;

/// Clocks drift, and engines round.
const SPEED_MARGIN: f32 = 1.05;
/// The seconds of movement that may be saved up, since packets bunch.
const SAVED_SECONDS: f32 = 0.5;
/// A jump carries as far as this many seconds of running. From there on it must lose height.
const JUMP_SECONDS: f32 = 1.5;
const LEAST_FALL_A_METRE: f32 = 0.5;
/// In metres, and in degrees.
const HEIGHT_MARGIN: f32 = 0.25;
const SLOPE_MARGIN: f32 = 5.0;
/// How near a move may take the middle of the body to a wall.
const CLEARANCE: f32 = 0.05;
/// For the way round a corner: a few dozen tiles or polygons.
const ROUTE_BUDGET: u32 = 1000;

/// What a client's own character controller may do, for [`Delegation::controller`].
///
/// Its top speed is the entity's [`Speed`], and its size that of the map's agent.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Controller {
    /// How high its feet get over the ground, in metres. The default is 1.5.
    pub jump_height: f32,
}

impl Default for Controller {
    fn default() -> Self {
        Self { jump_height: 1.5 }
    }
}

impl Controller {
    /// One that jumps this high.
    pub fn jumping(jump_height: f32) -> Self {
        Self { jump_height }
    }
}

impl Delegation {
    /// Lets the primary write `Position`, `Facing` and any `Orientation`, also where they are saved.
    ///
    /// A position is refused, and the client set back, if it is too far for the entity's `Speed`, is
    /// through a wall, a floor or a `Blocks`, or is too high over the ground for one that is not
    /// `Flying`.
    pub fn controller(self, controller: Controller) -> Self {
        let history = Mutex::new(History::default());
        self.saved_component::<Position>(move |write| {
            let mut history = history.lock();
            *history = history.after(write, controller)?;
            Ok(())
        })
        .saved_component::<Facing>(|_| Ok(()))
        .saved_component::<Orientation>(|_| Ok(()))
    }
}

/// What the writes so far allow of the next.
#[derive(Clone, Copy, Default)]
struct History {
    at: Option<Position>,
    /// The seconds of movement that it has used before their time. Some debt is allowed.
    debt: f32,
    /// The height of the ground that it was last within a jump of, and how far and long ago.
    ground: f32,
    air_distance: f32,
    air_seconds: f32,
}

impl History {
    fn after(mut self, write: &Proposal<Position>, controller: Controller) -> Result<Self, String> {
        let (from, to, seconds) = (
            write.old.point(),
            write.new.point(),
            write.elapsed.as_secs_f32(),
        );
        if self.at != Some(*write.old) {
            // The server has put it there.
            (self.ground, self.air_distance, self.air_seconds) = (from.y, 0.0, 0.0);
        }
        self.at = Some(*write.new);
        let Speed(speed) = write.entity.get().copied().unwrap_or_default();
        let speed = speed.max(f32::EPSILON) * SPEED_MARGIN;
        let flies = write.entity.contains::<Flying>();
        let distance = if flies {
            from.distance_3d(to)
        } else {
            from.distance(to)
        };
        let reach = speed * (seconds + SAVED_SECONDS - self.debt);
        if distance > reach.max(0.0) {
            return Err("too fast".into());
        }
        let colliders = Colliders::of(write);
        let Some(way) = colliders
            .way(from, to, flies)
            .filter(|&way| way <= reach.max(distance))
        else {
            return Err("a wall is in the way".into());
        };
        // After a stall, the write that comes first is an old one, and leaves time for the next.
        self.debt = (self.debt + way.max(distance) / speed - seconds).max(-seconds);

        let jump = controller.jump_height + HEIGHT_MARGIN;
        let ground = if flies {
            Some(to.y)
        } else {
            colliders.ground(to, jump)
        };
        if ground.is_some_and(|ground| ground > to.y + colliders.step + HEIGHT_MARGIN) {
            return Err("under the ground".into());
        }
        (self.air_distance, self.air_seconds) =
            (self.air_distance + distance, self.air_seconds + seconds);
        // Ground may rise as it is walked, but no further than a jump above that.
        let climb = if flies {
            f32::INFINITY
        } else {
            distance * colliders.gradient
        };
        let is_too_high = match ground {
            Some(ground) => ground > self.ground + jump + climb,
            None => {
                let fall = (self.air_distance - speed * JUMP_SECONDS).max(0.0) * LEAST_FALL_A_METRE;
                to.y > self.ground + jump - fall
                    || (self.air_seconds > JUMP_SECONDS && to.y >= from.y)
            }
        };
        if let Some(ground) = ground {
            (self.ground, self.air_distance, self.air_seconds) = (ground, 0.0, 0.0);
        }
        match is_too_high {
            true => Err("too high over the ground".into()),
            false => Ok(self),
        }
    }
}

struct Colliders<'a> {
    info: &'a WorldInfo,
    boxes: &'a Boxes,
    own: Entity,
    radius: f32,
    /// The height of the body's middle.
    waist: f32,
    step: f32,
    /// Of the steepest ground.
    gradient: f32,
}

impl<'a> Colliders<'a> {
    fn of(write: &Proposal<'a, Position>) -> Self {
        let (world, info) = (write.world, write.world.resource::<WorldInfo>());
        let agent = info.map().row.agent;
        Self {
            info,
            boxes: world.resource(),
            own: write.entity.id(),
            radius: agent.radius,
            waist: (agent.height / 2.0).max(agent.step_height),
            step: agent.step_height,
            gradient: (agent.max_slope + SLOPE_MARGIN).to_radians().tan(),
        }
    }

    fn ray(&self, from: Vec3, to: Vec3) -> Option<Hit> {
        cast(
            self.info,
            self.boxes,
            Some(self.own),
            point(from),
            point(to),
        )
    }

    /// 0 if the way is straight. Else the length of the way round, since two writes may be on two
    /// sides of a corner.
    fn way(&self, from: Point, to: Point, flies: bool) -> Option<f32> {
        let terrain = self.info.terrain();
        let is_straight = match self.info.map().solids {
            Some(_) => {
                let [from, to] = [from, to].map(|it| vector(it) + Vec3::Y * self.waist);
                self.ray(from, to + (to - from).normalize_or_zero() * CLEARANCE)
                    .is_none()
            }
            None if flies => self.info.map().grid.contains(to),
            None => terrain.is_clear(terrain.snap(from).ok()?, terrain.snap(to).ok()?),
        };
        if is_straight {
            return Some(0.0);
        }
        let mut finder = RouteFinder::default();
        finder.start(terrain, from, to);
        let route = finder.run(terrain, &mut { ROUTE_BUDGET })?.ok()?;
        // A route's ends are moved onto the floor, which must not take them through anything.
        let ends = [(from, *route.points.first()?), (to, *route.points.last()?)];
        let is_direct = |(asked, floor): (Point, Point)| {
            let [asked, floor] = [asked, floor].map(|it| vector(it) + Vec3::Y * self.waist);
            self.ray(asked, floor).is_none()
        };
        ends.into_iter().all(is_direct).then_some(route.length)
    }

    /// The height of ground that can be stood on, at most `depth` beneath the feet.
    fn ground(&self, feet: Point, depth: f32) -> Option<f32> {
        if self.info.map().solids.is_none() {
            let floor = self.info.terrain().snap(feet).ok()?;
            return (feet.y - floor.y <= depth).then_some(floor.y);
        }
        // A body stands on a ledge with only its rim.
        let waist = vector(feet) + Vec3::Y * self.waist;
        let rim = [Vec3::X, Vec3::NEG_X, Vec3::Z, Vec3::NEG_Z].map(|it| it * self.radius * 1.5);
        [Vec3::ZERO].into_iter().chain(rim).find_map(|offset| {
            let hit = self.ray(waist + offset, (waist + offset).with_y(feet.y - depth))?;
            let is_gentle = vector(hit.normal).with_y(0.0).length() <= hit.normal.y * self.gradient;
            is_gentle.then_some(hit.point.y)
        })
    }
}
