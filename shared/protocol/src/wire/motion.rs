//! Where an entity is and where it is going: the most frequent thing on the wire.
//!
//! ```text
//! 253    u8, if it flies
//! 254    u8 and then u32 LE, if it has an orientation: see `orientation`
//! flags  u8, unless none is set: 240, + 1 wide, + 2 has height, + 4 walks a path, + 8 steers.
//!        255 means that it has no position, and ends the record.
//! yaw    u8 below 240, in 1/240 turns
//! x, z   u16 LE each, or if wide, zigzag varints; in 1/64 units
//! y      zigzag varint, in 1/64 units; if it has height
//! if it walks or steers:
//!   since  varint: the tick of x and z
//!   speed  f32 LE, in units a tick
//! if it walks:  count u8, then each waypoint as two zigzag varints, from the point before.
//!               With 128 added to the count, each has a third, for y.
//! if it steers: the direction as two f32 LE
//! ```

use std::f32::consts::TAU;

use super::{WireError, orientation::PackedOrientation, varint};
use crate::terrain::{Point, Terrain, advance};

/// Positions travel as whole multiples of this, which is 1.6 cm if a unit is a metre.
pub const PRECISION: f32 = 1.0 / 64.0;
/// A record holds at most this much of a path; the rest follows in later records.
pub const SHARED_WAYPOINTS: usize = 8;
/// A world renews a course at least this often, which bounds the work of following one.
pub const COURSE_TICKS: u64 = 100;

/// A first byte from here on holds flags, which spares the commonest record a byte for them.
const YAW_STEPS: u8 = 240;
const WIDE: u8 = 1;
const HEIGHT: u8 = 2;
const WALKS: u8 = 4;
const STEERS: u8 = 8;
/// Added to the count of waypoints, unless all are at the height of the pose.
const CLIMBS: u8 = 128;
/// These come before the flags. As flags, they would both walk and steer.
const FLIES: u8 = 253;
const ORIENTED: u8 = 254;
const NOWHERE: u8 = 255;

/// A place and a heading.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pose {
    /// To the right.
    pub x: f32,
    /// Height.
    pub y: f32,
    /// Down the map.
    pub z: f32,
    /// Radians from the x axis towards the z axis, from 0 to a full turn.
    pub yaw: f32,
    /// How it is turned in space, if the game says.
    pub orientation: Option<PackedOrientation>,
    /// Whether it goes through the air, and not along the ground.
    pub flying: bool,
}

impl Pose {
    /// Its place.
    #[inline]
    pub fn point(&self) -> Point {
        Point::xyz(self.x, self.y, self.z)
    }

    /// The whole record of a motion without a course, if this pose needs no flags.
    #[inline]
    #[doc(hidden)]
    pub fn plain_record(&self) -> Option<[u8; 5]> {
        let [x0, x1] = u16::try_from(quantise(self.x)).ok()?.to_le_bytes();
        let [z0, z1] = u16::try_from(quantise(self.z)).ok()?.to_le_bytes();
        (quantise(self.y) == 0 && !self.flying && self.orientation.is_none())
            .then(|| [self.yaw_byte(), x0, x1, z0, z1])
    }

    #[inline]
    fn yaw_byte(&self) -> u8 {
        nearest(self.yaw * (f32::from(YAW_STEPS) / TAU)).rem_euclid(YAW_STEPS.into()) as u8
    }

    /// Moved to `point` and turned towards `direction` unless that is zero.
    #[doc(hidden)]
    pub fn moved(self, point: Point, direction: Point) -> Self {
        Self {
            x: point.x,
            y: point.y,
            z: point.z,
            yaw: yaw_of(direction).unwrap_or(self.yaw),
            ..self
        }
    }
}

/// The yaw of a direction, unless it is zero.
pub fn yaw_of(direction: Point) -> Option<f32> {
    (direction.with_height(0.0) != Point::default())
        .then(|| direction.z.atan2(direction.x).rem_euclid(TAU))
}

/// How an entity goes on from its pose.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Course {
    /// It stands, or moves in a way that cannot be foreseen.
    #[default]
    Unknown,
    /// It walks these waypoints and stops.
    Path(Vec<Point>),
    /// It moves in this direction, sliding along walls.
    Steer(Point),
}

/// A pose at one tick, and the course from there.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Motion {
    /// The tick of `pose`.
    pub tick: u64,
    /// Where it was then.
    pub pose: Pose,
    /// How it goes on.
    pub course: Course,
    /// Units a tick.
    pub speed: f32,
}

impl Motion {
    /// Where the course leads by `ticks` after this motion's own tick.
    pub fn pose_after(&self, ticks: f32, terrain: &Terrain) -> Pose {
        let start = self.pose.point();
        match &self.course {
            Course::Unknown => self.pose,
            Course::Path(waypoints) => {
                let step = advance(start, waypoints, self.speed * ticks);
                let leg = step.reached.min(waypoints.len().saturating_sub(1));
                let from = leg.checked_sub(1).map_or(start, |before| waypoints[before]);
                let to = waypoints.get(leg).copied().unwrap_or(from);
                self.pose
                    .moved(step.position, Point::new(to.x - from.x, to.z - from.z))
            }
            Course::Steer(direction) => {
                // Tick by tick, as the world does it: sliding depends on the size of the step.
                let (mut point, mut left) = (start, ticks.min(2.0 * COURSE_TICKS as f32));
                while left > 0.0 {
                    point = terrain.steer(point, *direction, self.speed * left.min(1.0));
                    left -= 1.0;
                }
                self.pose.moved(point, *direction)
            }
        }
    }

    /// Makes it the same motion for someone who counts this many more ticks. If it would then begin
    /// before their first, it begins there, that much further on.
    #[doc(hidden)]
    #[inline]
    pub fn shift(&mut self, ticks: i64, terrain: &Terrain) {
        let tick = (self.tick as i64).saturating_add(ticks);
        self.tick = tick.max(0) as u64;
        if tick < 0 {
            let (start, early) = (self.pose.point(), tick.unsigned_abs() as f32);
            self.pose = self.pose_after(early, terrain);
            if let Course::Path(waypoints) = &mut self.course {
                waypoints.drain(..advance(start, waypoints, self.speed * early).reached);
            }
        }
    }

    /// Appends the record of `motion`, or of having no position.
    #[doc(hidden)]
    pub fn encode(motion: Option<&Self>, out: &mut Vec<u8>) {
        let Some(motion) = motion else {
            return out.push(NOWHERE);
        };
        let pose = motion.pose;
        if pose.flying {
            out.push(FLIES);
        }
        if let Some(PackedOrientation(bits)) = pose.orientation {
            out.push(ORIENTED);
            out.extend(bits.to_le_bytes());
        }
        let (x, y, z) = (quantise(pose.x), quantise(pose.y), quantise(pose.z));
        let narrow = u16::try_from(x).ok().zip(u16::try_from(z).ok());
        let course = match motion.course {
            Course::Unknown => 0,
            Course::Path(_) => WALKS,
            Course::Steer(_) => STEERS,
        };
        let flags = course | (WIDE * u8::from(narrow.is_none())) | (HEIGHT * u8::from(y != 0));
        if flags != 0 {
            out.push(YAW_STEPS + flags);
        }
        out.push(pose.yaw_byte());
        match narrow {
            Some((x, z)) => out.extend((u32::from(x) | u32::from(z) << 16).to_le_bytes()),
            None => [x, z]
                .into_iter()
                .for_each(|axis| varint::put_signed(out, axis)),
        }
        if y != 0 {
            varint::put_signed(out, y);
        }
        if course != 0 {
            varint::put(out, motion.tick);
            out.extend(motion.speed.to_le_bytes());
        }
        match &motion.course {
            Course::Unknown => {}
            Course::Path(waypoints) => {
                let waypoints = &waypoints[..waypoints.len().min(SHARED_WAYPOINTS)];
                let climbs = waypoints.iter().any(|it| quantise(it.y) != y);
                out.push(waypoints.len() as u8 | (CLIMBS * u8::from(climbs)));
                let mut before = (x, z, y);
                for waypoint in waypoints {
                    let next = (
                        quantise(waypoint.x),
                        quantise(waypoint.z),
                        quantise(waypoint.y),
                    );
                    varint::put_signed(out, next.0.wrapping_sub(before.0));
                    varint::put_signed(out, next.1.wrapping_sub(before.1));
                    if climbs {
                        varint::put_signed(out, next.2.wrapping_sub(before.2));
                    }
                    before = next;
                }
            }
            Course::Steer(direction) => {
                out.extend(direction.x.to_le_bytes());
                out.extend(direction.z.to_le_bytes());
            }
        }
    }

    /// Reads one record, from a packet of `tick`.
    #[doc(hidden)]
    pub fn decode(input: &mut &[u8], tick: u64) -> Result<Option<Self>, WireError> {
        let mut first = varint::take_array(input)?;
        let flying = first == [FLIES];
        if flying {
            first = varint::take_array(input)?;
        }
        let mut orientation = None;
        if first == [ORIENTED] {
            orientation = Some(PackedOrientation(u32::from_le_bytes(varint::take_array(
                input,
            )?)));
            first = varint::take_array(input)?;
        }
        let (flags, [yaw]) = match first {
            [NOWHERE] => return Ok(None),
            [first] if first >= YAW_STEPS => (first - YAW_STEPS, varint::take_array(input)?),
            yaw => (0, yaw),
        };
        let mut axis = || match flags & WIDE {
            0 => varint::take_array(input).map(|bytes| i32::from(u16::from_le_bytes(bytes))),
            _ => varint::take_signed(input),
        };
        let (x, z) = (axis()?, axis()?);
        let y = if flags & HEIGHT != 0 {
            varint::take_signed(input)?
        } else {
            0
        };
        let mut motion = Self {
            tick,
            pose: Pose {
                x: restore(x),
                y: restore(y),
                z: restore(z),
                yaw: f32::from(yaw) / f32::from(YAW_STEPS) * TAU,
                orientation,
                flying,
            },
            ..Self::default()
        };
        if flags & (WALKS | STEERS) != 0 {
            motion.tick = varint::take(input)?;
            motion.speed = take_float(input)?;
        }
        if flags & WALKS != 0 {
            let [count] = varint::take_array(input)?;
            let mut at = (x, z, y);
            let waypoints = (0..count & !CLIMBS).map(|_| {
                at.0 = at.0.wrapping_add(varint::take_signed(input)?);
                at.1 = at.1.wrapping_add(varint::take_signed(input)?);
                if count & CLIMBS != 0 {
                    at.2 = at.2.wrapping_add(varint::take_signed(input)?);
                }
                Ok(Point::xyz(restore(at.0), restore(at.2), restore(at.1)))
            });
            motion.course = Course::Path(waypoints.collect::<Result<_, WireError>>()?);
        } else if flags & STEERS != 0 {
            motion.course = Course::Steer(Point::new(take_float(input)?, take_float(input)?));
        }
        Ok(Some(motion))
    }
}

#[inline]
fn quantise(units: f32) -> i32 {
    nearest(units / PRECISION)
}

/// `round` is a call into the C library on most targets.
#[inline]
fn nearest(value: f32) -> i32 {
    (f64::from(value) + 0.5_f64.copysign(value.into())) as i32
}

fn restore(steps: i32) -> f32 {
    steps as f32 * PRECISION
}

fn take_float(input: &mut &[u8]) -> Result<f32, WireError> {
    let float = f32::from_le_bytes(varint::take_array(input)?);
    float
        .is_finite()
        .then_some(float)
        .ok_or_else(|| WireError("a number is not finite".into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round_trip(motion: &Motion) -> (Motion, usize) {
        let mut bytes = Vec::new();
        Motion::encode(Some(motion), &mut bytes);
        let mut input = bytes.as_slice();
        let decoded = Motion::decode(&mut input, motion.tick).unwrap().unwrap();
        assert!(input.is_empty());
        (decoded, bytes.len())
    }

    fn at(x: f32, y: f32, z: f32) -> Motion {
        let yaw = TAU / 4.0;
        Motion {
            tick: 9,
            pose: Pose {
                x,
                y,
                z,
                yaw,
                ..Pose::default()
            },
            ..Motion::default()
        }
    }

    #[test]
    fn a_pose_on_the_ground_takes_five_bytes_and_tile_centres_are_exact() {
        let motion = at(4.5, 0.0, 1000.5);
        let mut bytes = Vec::new();
        Motion::encode(Some(&motion), &mut bytes);
        assert_eq!(motion.pose.plain_record().unwrap(), *bytes);
        assert_eq!(round_trip(&motion), (motion, 5));
        assert_eq!(at(4.5, 0.1, 4.5).pose.plain_record(), None);
        assert_eq!(at(-0.1, 0.0, 4.5).pose.plain_record(), None);
    }

    #[test]
    fn any_place_comes_back_within_half_a_step() {
        for (x, y, z) in [
            (-0.3, 2.7, 5.01),
            (99_999.9, -40.2, -99_999.9),
            (1023.999, 0.004, 0.0),
        ] {
            let pose = round_trip(&at(x, y, z)).0.pose;
            for (got, sent) in [(pose.x, x), (pose.y, y), (pose.z, z)] {
                assert!((got - sent).abs() <= PRECISION / 2.0, "{got} for {sent}");
            }
        }
    }

    #[test]
    fn a_shared_path_is_followed_round_its_corner_to_its_end() {
        let course = Course::Path(vec![Point::new(2.0, 0.0), Point::new(2.0, 3.0)]);
        let (motion, _) = round_trip(&Motion {
            course,
            speed: 0.5,
            ..at(0.0, 0.0, 0.0)
        });
        let grid = crate::terrain::Grid::open_plane().into();
        let after = |ticks| {
            let Pose { x, y, z, yaw, .. } = motion.pose_after(ticks, &grid);
            [x, y, z, yaw]
        };
        assert_eq!(after(2.0), [1.0, 0.0, 0.0, 0.0]);
        assert_eq!(after(6.0), [2.0, 0.0, 1.0, TAU / 4.0]);
        assert_eq!(motion.pose_after(99.0, &grid).point(), Point::new(2.0, 3.0));
    }
}
