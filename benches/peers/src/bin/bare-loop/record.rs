//! An entity in 9 bytes: its id, x, y and z in 16 bits each, and its yaw in 8.

use std::f32::consts::TAU;

use peers::{Point, Pose};

const STEPS_PER_METRE: f32 = 50.0;
const STEPS_PER_RADIAN: f32 = 256.0 / TAU;
pub const LONGEST_SIDE: f32 = u16::MAX as f32 / STEPS_PER_METRE;

pub type Record = [u8; 9];

pub fn encode(entity: u16, Pose { at, yaw }: Pose) -> Record {
    let steps = |metres: f32| (metres * STEPS_PER_METRE + 0.5) as u16;
    let [[a, b], [c, d], [e, f], [g, h]] =
        [entity, steps(at.x), steps(0.0), steps(at.z)].map(u16::to_le_bytes);
    let yaw = ((yaw + TAU) * STEPS_PER_RADIAN + 0.5) as u32 as u8;
    [a, b, c, d, e, f, g, h, yaw]
}

pub fn decode(record: &Record) -> (u16, Pose) {
    let field = |index: usize| u16::from_le_bytes([record[2 * index], record[2 * index + 1]]);
    let [x, z] = [1, 3].map(|index| f32::from(field(index)) / STEPS_PER_METRE);
    let (at, yaw) = (Point { x, z }, f32::from(record[8]) / STEPS_PER_RADIAN);
    (field(0), Pose { at, yaw })
}
