//! Decides when an entity's motion has to be sent: only when clients, following the last one,
//! would have it in the wrong place.

use std::f32::consts::{PI, TAU};

use bevy_ecs::query::QueryData;
use evershard_protocol::{
    terrain::{Obstacle, Terrain},
    wire::{
        motion::{COURSE_TICKS, Course, Motion, PRECISION, Pose, SHARED_WAYPOINTS},
        orientation::PackedOrientation,
    },
};

use super::{
    hot::{GONE, UNDER_WAY, UNSETTLED},
    records::{Extrapolated, Records},
};
use crate::prelude::*;

/// How far a client's copy may drift, in units and in radians.
const DRIFT: f32 = 2.0 * PRECISION;
const YAW_DRIFT: f32 = 0.05;

impl Extrapolated {
    /// Whether it is still where the entity is. Call it every tick.
    fn keeps_up(&mut self, pose: Pose, tick: u64, walls: &Terrain) -> bool {
        let expected = self.pose_at(tick, walls);
        tick.saturating_sub(self.sent_tick) < COURSE_TICKS
            && squared_distance(expected.point(), pose.point()) <= DRIFT * DRIFT
            && (expected.orientation, expected.flying) == (pose.orientation, pose.flying)
            && (expected.y - pose.y).abs() <= DRIFT
            && ((expected.yaw - pose.yaw + PI).rem_euclid(TAU) - PI).abs() <= YAW_DRIFT
    }
}

#[derive(QueryData)]
pub(super) struct Placed {
    entity: Entity,
    position: Ref<'static, Position>,
    facing: Option<Ref<'static, Facing>>,
    orientation: Option<Ref<'static, Orientation>>,
    flying: Has<Flying>,
    path: Option<Ref<'static, Path>>,
    steering: Option<Ref<'static, Steering>>,
    speed: Option<&'static Speed>,
}

struct Tracker<'a> {
    info: &'a WorldInfo,
    /// The terrain without obstacles.
    walls: &'a Terrain,
    share_paths: bool,
    /// Those that appeared in this tick.
    new_obstacles: Vec<Obstacle>,
    records: &'a mut Records,
}

pub(super) fn track(
    info: Res<WorldInfo>,
    settings: Res<ReplicationSettings>,
    moved: Query<Placed, Or<(Changed<Position>, Changed<Facing>, Changed<Orientation>)>>,
    (placed, new_obstacles): (Query<Placed>, Query<&Blocks, Changed<Blocks>>),
    mut unplaced: RemovedComponents<Position>,
    mut records: ResMut<Records>,
    mut walls: Local<Option<Terrain>>,
) {
    let mut tracker = Tracker {
        info: &info,
        walls: walls.get_or_insert_with(|| info.map().terrain()),
        share_paths: settings.share_paths,
        new_obstacles: new_obstacles.iter().map(Blocks::obstacle).collect(),
        records: &mut records,
    };
    for entity in unplaced.read().filter(|&entity| !placed.contains(entity)) {
        let index = tracker.records.find(entity);
        if let Some(index) = index.filter(|&index| !tracker.records.hot.is(index, GONE)) {
            tracker.records.place(index, None);
            tracker.records.publish(index, None);
        }
    }
    moved.iter().for_each(|entity| tracker.follow(&entity));
    // Those who start to see one must not be told where it was before, and a course has to end.
    for index in 0..tracker.records.records.len() as u32 {
        let Records { hot, records, .. } = &*tracker.records;
        if hot.is(index, UNSETTLED | UNDER_WAY)
            && !hot.is_ghost[index as usize]
            && !hot.was_placed_this_tick(index)
            && let Ok(entity) = placed.get(records[index as usize].entity)
            && !entity.position.is_changed()
            && !entity.facing.as_ref().is_some_and(Ref::is_changed)
            && !entity.orientation.as_ref().is_some_and(Ref::is_changed)
        {
            tracker.follow(&entity);
        }
    }
    records.new.clear();
    records.settle(settings.view_radius / 2.0);
}

impl Tracker<'_> {
    #[inline]
    fn follow(&mut self, placed: &PlacedItem) {
        let Some(index) = self.records.find(placed.entity) else {
            return;
        };
        let Position { x, y, z } = *placed.position;
        let yaw = placed.facing.as_ref().map_or(0.0, |facing| facing.yaw);
        let orientation =
            (placed.orientation.as_deref()).map(|&it| PackedOrientation::new(it.into()));
        let pose = Pose {
            x,
            y,
            z,
            yaw,
            orientation,
            flying: placed.flying,
        };
        self.records.place(index, Some(pose.point()));
        // A path that nothing advances is no course. Nor is steering in the air, which clients cannot follow.
        let under_way = self.share_paths
            && placed.position.is_changed()
            && (placed.path.is_some() || (placed.steering.is_some() && !pose.flying));
        match pose.plain_record() {
            Some(record) if !under_way && !self.records.hot.is(index, UNDER_WAY) => {
                self.records.set_motion(index, &record);
            }
            _ => self.follow_course(index, placed, pose, under_way),
        }
    }

    fn follow_course(&mut self, index: u32, placed: &PlacedItem, pose: Pose, under_way: bool) {
        let (tick, walls) = (self.info.tick(), self.walls);
        let speed = placed.speed.map_or(0.0, |speed| speed.0) / self.info.tick_hz() as f32;
        let steering = placed.steering.as_ref().filter(|_| placed.path.is_none());
        let under_way = under_way
            && speed.is_finite()
            && !steering.is_some_and(|it| self.meets_obstacle(pose.point(), it.0, speed));
        let redirected = placed.path.as_ref().is_some_and(Ref::is_changed)
            || placed.steering.as_ref().is_some_and(Ref::is_changed)
            || (steering.is_some() && self.may_have_crossed_new_obstacle(pose.point(), speed));
        if under_way
            && !redirected
            && !self.records.hot.is(index, UNSETTLED)
            && let Some(extrapolated) = &mut self.records.records[index as usize].extrapolated
            && extrapolated.keeps_up(pose, tick, walls)
        {
            return;
        }
        let course = match (&placed.path, &placed.steering) {
            (Some(path), _) if under_way => {
                let shared = path.remaining().iter().take(SHARED_WAYPOINTS);
                Course::Path(
                    shared
                        .map(|&it| walls.with_footing(pose.point(), it))
                        .collect(),
                )
            }
            (_, Some(steering)) if under_way && steering.0.is_finite() => Course::Steer(steering.0),
            _ => Course::Unknown,
        };
        let motion = Motion {
            tick,
            pose,
            course,
            speed,
        };
        self.records.publish(index, Some(&motion));
    }

    /// Clients follow a course by the map's walls alone, since they cannot know when an obstacle was
    /// where. So a steered entity has no course while its next step would meet one.
    fn meets_obstacle(&self, from: Point, direction: Point, speed: f32) -> bool {
        let next = |terrain: &Terrain| terrain.steer(from, direction, speed);
        let terrain = self.info.terrain();
        terrain.has_obstacle_within(from, speed)
            && next(terrain).distance(next(self.walls)) > PRECISION / 4.0
    }

    /// A client predicts its own character from the start of its course, with the obstacles that are
    /// there now. So the course has to start afresh when a door closes behind it.
    fn may_have_crossed_new_obstacle(&self, Point { x, z, .. }: Point, speed: f32) -> bool {
        let reach = speed * COURSE_TICKS as f32;
        let corners = [-reach, reach].map(|by| Point::new(x + by, z + by));
        (self.new_obstacles.iter()).any(|&it| self.walls.is_near(it, corners[0], corners[1]))
    }
}
