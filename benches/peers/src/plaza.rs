//! The workload of `evershard bench plaza`: entities that walk from one random waypoint to the next.

use anyhow::ensure;
use fastrand::Rng;

const AREA_PER_ENTITY: f32 = 78.5;
/// 4 m/s at 20 Hz.
const STRIDE: f32 = 0.2;
const VISIBLE: usize = 100;
/// How many clients' views the radius is fitted to.
const SAMPLE: usize = 1000;
/// How much further away an entity leaves a view than it enters it.
const VIEW_MARGIN: f32 = 4.0;
const TICKS_BETWEEN_RANGE_CHECKS: usize = 4;
/// How far two walkers part between two checks of range.
const RANGE_SLACK: f32 = 2.0;
/// The most that a client may be off, in metres and in radians.
const TOLERANCE: f32 = 0.02;

#[derive(Clone, Copy, Debug, Default)]
pub struct Point {
    pub x: f32,
    pub z: f32,
}

impl Point {
    fn random(side: f32, random: &mut Rng) -> Self {
        let [x, z] = [(); 2].map(|()| random.f32() * side);
        Self { x, z }
    }

    #[inline]
    pub fn distance_squared(self, other: Self) -> f32 {
        (self.x - other.x).powi(2) + (self.z - other.z).powi(2)
    }

    #[inline]
    fn distance(self, other: Self) -> f32 {
        self.distance_squared(other).sqrt()
    }

    #[inline]
    fn towards(self, other: Self, share: f32) -> Self {
        Self {
            x: self.x + (other.x - self.x) * share,
            z: self.z + (other.z - self.z) * share,
        }
    }

    fn bearing(self, other: Self) -> f32 {
        (other.z - self.z).atan2(other.x - self.x)
    }
}

/// What is replicated, along with a height that stays 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pose {
    pub at: Point,
    pub yaw: f32,
}

#[derive(Clone, Copy)]
pub struct Walker {
    pub pose: Pose,
    waypoint: Point,
}

impl Walker {
    /// A place and a waypoint as they are after a long time, when walkers crowd the middle.
    fn under_way(side: f32, random: &mut Rng) -> Self {
        loop {
            let [from, waypoint] = [(); 2].map(|()| Point::random(side, random));
            // A walker is more likely to be on a long leg.
            if random.f32() * side * std::f32::consts::SQRT_2 < from.distance(waypoint) {
                let (at, yaw) = (from.towards(waypoint, random.f32()), from.bearing(waypoint));
                let pose = Pose { at, yaw };
                return Self { pose, waypoint };
            }
        }
    }

    #[inline]
    pub fn step(&mut self, side: f32, random: &mut Rng) {
        let left = self.pose.at.distance(self.waypoint);
        if left > STRIDE {
            self.pose.at = self.pose.at.towards(self.waypoint, STRIDE / left);
        } else {
            self.pose.at = std::mem::replace(&mut self.waypoint, Point::random(side, random));
            self.pose.yaw = self.pose.at.bearing(self.waypoint);
        }
    }
}

#[derive(Clone)]
pub struct Plaza {
    pub side: f32,
    /// The clients' come first.
    pub starts: Vec<Walker>,
    pub clients: usize,
    /// An entity comes into view within this distance.
    pub near: f32,
    /// It leaves beyond this one.
    pub far: f32,
}

impl Plaza {
    pub fn new(entities: usize, clients: usize) -> Self {
        let side = (entities as f32 * AREA_PER_ENTITY).sqrt();
        let mut random = Rng::with_seed(1);
        let starts: Vec<_> = (0..entities)
            .map(|_| Walker::under_way(side, &mut random))
            .collect();
        let reach = fit_reach(&starts[..SAMPLE.min(clients)], &starts, side);
        Self {
            side,
            starts,
            clients,
            near: reach - VIEW_MARGIN / 2.0,
            far: reach + VIEW_MARGIN / 2.0,
        }
    }

    /// Whether this is the client's turn to have its interest refreshed.
    #[inline]
    pub fn checks_range(client: usize, tick: usize) -> bool {
        tick == 0 || (client + tick).is_multiple_of(TICKS_BETWEEN_RANGE_CHECKS)
    }

    /// Compares the first client's view with the truth. Both are by entity.
    pub fn check_view(&self, truth: &[Pose], view: &[Option<Pose>]) -> anyhow::Result<()> {
        for (entity, (actual, seen)) in truth.iter().zip(view).enumerate() {
            let distance = actual.at.distance(truth[0].at);
            let Some(seen) = seen else {
                ensure!(distance > self.near - RANGE_SLACK, "{entity} is missing");
                continue;
            };
            ensure!(distance < self.far + RANGE_SLACK, "{entity} is too far");
            ensure!(
                seen.at.distance(actual.at) <= TOLERANCE
                    && (seen.yaw - actual.yaw).cos() >= TOLERANCE.cos(),
                "{entity} is seen as {seen:?}, and is {actual:?}"
            );
        }
        Ok(())
    }
}

/// The radius within which the viewers have [`VISIBLE`] entities on average.
fn fit_reach(viewers: &[Walker], all: &[Walker], side: f32) -> f32 {
    let (mut short, mut long) = (0.0, side * 2.0);
    for _ in 0..16 {
        let reach = f32::midpoint(short, long);
        let seen_by = |viewer: &Walker| {
            let is_seen = |other: &&Walker| other.pose.at.distance(viewer.pose.at) <= reach;
            all.iter().filter(is_seen).count()
        };
        match viewers.iter().map(seen_by).sum::<usize>() < VISIBLE * viewers.len() {
            true => short = reach,
            false => long = reach,
        }
    }
    long
}
