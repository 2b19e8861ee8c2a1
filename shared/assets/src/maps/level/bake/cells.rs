//! The lattice that a level is baked on.

use glam::{IVec3, Vec3};

use crate::Agent;

/// The side of a tile, in cells.
pub(super) const TILE: i32 = 128;
/// A cell's sides are multiples of this, as places on the wire are, so a vertex is exact in both.
const UNIT: f32 = 1.0 / 64.0;

/// A cell's size, and the agent's measures in cells.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cells {
    pub side: f32,
    pub height: f32,
    pub radius: u16,
    pub headroom: u16,
    pub step: u16,
    /// How much the steepest slope rises from one cell to the next.
    pub rise: u16,
    /// A triangle can be walked if its normal's y is at least this.
    pub min_normal: f32,
}

impl Cells {
    pub fn new(agent: &Agent) -> Self {
        let at_least = |length: f32| (length / UNIT).ceil() * UNIT;
        let side = at_least(agent.radius / 3.0);
        // Recast counts headroom in a byte.
        let height = at_least((side / 4.0).max(agent.height / 250.0));
        // Rounded, since the cosine's last bit differs between machines. A slope at the limit passes.
        let min_normal = (agent.max_slope.to_radians().cos() * 4096.0 - 0.5).floor() / 4096.0;
        let gradient = (1.0 - min_normal * min_normal).sqrt() / min_normal;
        let count = |length: f32| (length / height).ceil() as u16;
        Self {
            side,
            height,
            radius: (agent.radius / side).ceil() as u16,
            headroom: count(agent.height),
            step: count(agent.step_height).max(count(side * gradient) + 1),
            rise: count(side * gradient) + 1,
            min_normal,
        }
    }

    /// How far beyond a tile its triangles matter.
    pub fn border(&self) -> i32 {
        i32::from(self.radius) + 3
    }

    pub fn is_walkable(&self, &[a, b, c]: &[Vec3; 3]) -> bool {
        (b - a).cross(c - a).normalize_or_zero().y >= self.min_normal
    }

    pub fn to_metres(self, cell: IVec3) -> Vec3 {
        cell.as_vec3() * Vec3::new(self.side, self.height, self.side)
    }
}

pub(super) fn rounded(point: Vec3) -> Vec3 {
    (point / UNIT).round() * UNIT
}
