//! A rotation in four bytes.
//!
//! Of a unit quaternion's x, y, z and w, the largest follows from the others once it is made
//! positive. Its index is in the top 2 bits, and the others are in 10 bits each, the first highest.

use std::f32::consts::FRAC_1_SQRT_2;

/// The steps from 0 to the largest that one of the smaller three can be.
const STEPS: f32 = 511.0;

/// A rotation, to within a quarter of a degree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PackedOrientation(pub(super) u32);

impl PackedOrientation {
    /// From a quaternion `[x, y, z, w]` of any length. One without a direction is no rotation.
    pub fn new(quaternion: [f32; 4]) -> Self {
        let unit = normalised(quaternion).unwrap_or([0.0, 0.0, 0.0, 1.0]);
        let larger = |best: usize, at: usize| {
            if unit[at].abs() > unit[best].abs() {
                at
            } else {
                best
            }
        };
        let largest = (1..4).fold(0, larger);
        let scale = (STEPS / FRAC_1_SQRT_2).copysign(unit[largest]);
        let others = (0..4).filter(|&at| at != largest);
        Self(others.fold(largest as u32, |bits, at| {
            bits << 10 | (unit[at] * scale + STEPS).round() as u32
        }))
    }

    /// The unit quaternion `[x, y, z, w]`.
    pub fn to_array(self) -> [f32; 4] {
        let part = |shift: u32| ((self.0 >> shift & 1023) as f32 - STEPS) / STEPS * FRAC_1_SQRT_2;
        let [a, b, c] = [20, 10, 0].map(part);
        let mut all = [a, b, c, (1.0 - a * a - b * b - c * c).max(0.0).sqrt()];
        all[(self.0 >> 30) as usize..].rotate_right(1);
        all
    }

    /// A `share` of the shorter way to `other`.
    pub(super) fn toward(self, other: Self, share: f32) -> Self {
        let (from, to) = (self.to_array(), other.to_array());
        let side = (0..4).map(|at| from[at] * to[at]).sum::<f32>().signum();
        Self::new([0, 1, 2, 3].map(|at| from[at] + (to[at] * side - from[at]) * share))
    }
}

/// The quaternion with a length of 1, unless it has no length or is not finite.
#[doc(hidden)]
pub fn normalised(quaternion: [f32; 4]) -> Option<[f32; 4]> {
    let length = quaternion.iter().map(|it| it * it).sum::<f32>().sqrt();
    length.is_normal().then(|| quaternion.map(|it| it / length))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn degrees_between(one: [f32; 4], other: [f32; 4]) -> f32 {
        let apart = |side: f32| {
            (0..4)
                .map(|at| (one[at] - side * other[at]).powi(2))
                .sum::<f32>()
        };
        (4.0 * (apart(1.0).min(apart(-1.0)).sqrt() / 2.0).asin()).to_degrees()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_rotation_comes_back_within_a_quarter_of_a_degree(sent in [-9.0_f32..9.0, -9.0..9.0, -9.0..9.0, -9.0..9.0]) {
            let got = PackedOrientation::new(sent).to_array();
            prop_assert!(degrees_between(got, normalised(sent).unwrap()) < 0.25);
        }
    }

    #[test]
    fn a_blend_takes_the_shorter_way() {
        let about_y = |degrees: f32| {
            let (sin, cos) = (degrees.to_radians() / 2.0).sin_cos();
            [0.0, sin, 0.0, cos]
        };
        let [from, to] = [-80.0, -120.0].map(|it| PackedOrientation::new(about_y(it)));
        assert!(degrees_between(from.toward(to, 0.5).to_array(), about_y(-100.0)) < 0.5);
        assert_eq!(
            PackedOrientation::new([f32::NAN; 4]).to_array(),
            about_y(0.0)
        );
    }
}
