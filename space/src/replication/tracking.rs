//! Decides when an entity's motion has to be sent: only when clients, following the last one,
//! would have it in the wrong place.

use std::f32::consts::{PI, TAU};

use bevy_ecs::prelude::*;
use evershard_shared::{
    terrain::{Grid, Point},
    wire::motion::{COURSE_TICKS, Course, Motion, PRECISION, Pose, SHARED_WAYPOINTS},
};

use super::{
    ReplicationSettings,
    records::{MOTION, Records},
};
use crate::{
    basics::{Facing, Position, Speed, WorldInfo, cells::squared_distance},
    movement::{Path, Steering},
};

/// How far a client's copy may drift, in units and in radians.
const DRIFT: f32 = 2.0 * PRECISION;
const YAW_DRIFT: f32 = 0.05;
/// An entity that moves further than this in a tick is looked for by everyone at once.
const JUMP: f32 = 4.0;

/// An entity with a course, as clients have it.
pub(super) struct Ghost {
    /// Decoded from the bytes that they got.
    motion: Motion,
    sent_tick: u64,
}

impl Ghost {
    /// Whether it is still where the entity is. Call it every tick.
    fn keeps_up(&mut self, pose: Pose, tick: u64, grid: &Grid) -> bool {
        let expected = self
            .motion
            .pose_after((tick - self.motion.tick) as f32, grid);
        if let Course::Steer(_) = self.motion.course {
            // The same steps as from the start, without taking them all again.
            (self.motion.pose, self.motion.tick) = (expected, tick);
        }
        tick - self.sent_tick < COURSE_TICKS
            && squared_distance(expected.point(), pose.point()) <= DRIFT * DRIFT
            && (expected.y - pose.y).abs() <= DRIFT
            && ((expected.yaw - pose.yaw + PI).rem_euclid(TAU) - PI).abs() <= YAW_DRIFT
    }
}

pub(super) fn track(
    info: Res<WorldInfo>,
    settings: Res<ReplicationSettings>,
    placed: Query<(
        Entity,
        Ref<Position>,
        Option<Ref<Facing>>,
        Option<Ref<Path>>,
        Option<Ref<Steering>>,
        Option<&Speed>,
    )>,
    mut unplaced: RemovedComponents<Position>,
    mut records: ResMut<Records>,
    mut scratch: Local<Vec<u8>>,
) {
    let (tick, grid) = (info.tick(), &info.map().grid);
    for entity in unplaced.read().filter(|&entity| !placed.contains(entity)) {
        if let Some(index) = records
            .find(entity)
            .filter(|&index| !records.pulses[index as usize].gone)
        {
            place(&mut records, index, None);
            publish(&mut records, index, None, &mut scratch);
        }
    }
    for (entity, position, facing, path, steering, speed) in &placed {
        let Some(index) = records.find(entity) else {
            continue;
        };
        let moved = position.is_changed();
        // Those who start to see it must not be told where it was before.
        let unsettled = records.pulses[index as usize].unsettled;
        let ghost = &mut records.records[index as usize].ghost;
        if !(moved || unsettled || ghost.is_some() || facing.as_ref().is_some_and(Ref::is_changed))
        {
            continue;
        }
        let pose = Pose {
            x: position.x,
            y: position.y,
            z: position.z,
            yaw: facing.map_or(0.0, |facing| facing.yaw),
        };
        let speed = speed.map_or(0.0, |speed| speed.0) / info.tick_hz() as f32;
        // A path that nothing advances is no course.
        let under_way = settings.share_paths
            && moved
            && speed.is_finite()
            && (path.is_some() || steering.is_some());
        let redirected = path.as_ref().is_some_and(Ref::is_changed)
            || steering.as_ref().is_some_and(Ref::is_changed);
        let foreseen = under_way
            && !redirected
            && !unsettled
            && ghost
                .as_mut()
                .is_some_and(|ghost| ghost.keeps_up(pose, tick, grid));
        place(&mut records, index, Some(pose.point()));
        if !foreseen {
            let course = match (path, steering) {
                (Some(path), _) if under_way => Course::Path(
                    path.remaining()
                        .iter()
                        .take(SHARED_WAYPOINTS)
                        .copied()
                        .collect(),
                ),
                (_, Some(steering)) if under_way && steering.0.is_finite() => {
                    Course::Steer(steering.0)
                }
                _ => Course::Unknown,
            };
            publish(
                &mut records,
                index,
                Some(&Motion {
                    tick,
                    pose,
                    course,
                    speed,
                }),
                &mut scratch,
            );
        }
    }
    records.new.clear();
    records.settle(settings.view_radius / 2.0);
}

fn place(records: &mut Records, index: u32, point: Option<Point>) {
    let before = std::mem::replace(&mut records.pulses[index as usize].point, point);
    records.moved |= before != point;
    if before
        .zip(point)
        .is_none_or(|(before, point)| squared_distance(before, point) > JUMP * JUMP)
    {
        records.unsettle(index);
    }
}

fn publish(records: &mut Records, index: u32, motion: Option<&Motion>, bytes: &mut Vec<u8>) {
    let (record, pulse) = (
        &mut records.records[index as usize],
        &mut records.pulses[index as usize],
    );
    bytes.clear();
    Motion::encode(motion, bytes);
    record.ghost = motion
        .filter(|motion| motion.course != Course::Unknown)
        .and_then(|motion| {
            let as_sent = Motion::decode(&mut bytes.as_slice(), motion.tick).ok()??;
            Some(Ghost {
                motion: as_sent,
                sent_tick: motion.tick,
            })
        });
    pulse.under_way = record.ghost.is_some();
    if record.motion != *bytes {
        record.motion.clone_from(bytes);
        pulse.motion_len = bytes.len() as u8;
        pulse.changed |= MOTION;
    }
}
