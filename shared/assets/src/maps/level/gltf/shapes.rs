//! The shapes of `OMI_physics_shape`, in which Godot exports its collision shapes.

use anyhow::{Context, Result, bail};
use glam::Vec3;
use parry3d::shape::{Ball, Capsule, Cuboid, Cylinder};
use serde_json::Value;

use super::buffers::Buffers;
use crate::maps::level::scene::{Triangle, convex_hull, unindexed};

/// Round a sphere, a capsule or a cylinder.
const SIDES: u32 = 16;

pub(super) fn triangles(shape: &Value, buffers: &Buffers) -> Result<Vec<Triangle>> {
    let kind = shape["type"].as_str().context("there is no such shape")?;
    // Godot 4.2 and earlier write a shape's values beside its type.
    let values = shape.get(kind).unwrap_or(shape);
    let number = |value: &Value| value.as_f64().map(|it| (it as f32).abs());
    let ends = [&values["radiusBottom"], &values["radiusTop"]].map(number);
    let widest = ends.into_iter().flatten().reduce(f32::max);
    let radius = widest.or(number(&values["radius"])).unwrap_or(0.5);
    let half_height = number(&values["height"]).unwrap_or(2.0) / 2.0;
    let mesh = || buffers.mesh(values["mesh"].as_u64().context("it names no mesh")? as usize);
    Ok(match kind {
        "box" => {
            let size = [0, 1, 2].map(|axis| number(&values["size"][axis]).unwrap_or(1.0));
            unindexed(Cuboid::new(Vec3::from_array(size) / 2.0).to_trimesh())
        }
        "sphere" => unindexed(Ball::new(radius).to_trimesh(SIDES, SIDES / 2)),
        "cylinder" => unindexed(Cylinder::new(half_height, radius).to_trimesh(SIDES)),
        "capsule" => {
            // The height includes the caps, except in the form with a radius for each end.
            let caps = if widest.is_some() { 0.0 } else { radius };
            let capsule = Capsule::new_y((half_height - caps).max(0.0), radius);
            unindexed(capsule.to_trimesh(SIDES, SIDES / 2))
        }
        "convex" | "hull" => convex_hull(&mesh()?)?,
        "trimesh" => mesh()?,
        _ => bail!("the shape {kind:?} is unknown"),
    })
}
