//! A level's solid triangles, which stop rays.

use std::{fmt, sync::Arc};

use anyhow::{Result, anyhow};
use evershard_protocol::terrain::Point;
use parry3d::{
    query::{Ray, RayCast},
    shape::TriMesh,
};
use xxhash_rust::xxh3::Xxh3;

use super::scene::{Triangle, point, vector};

/// What is solid on a 3D map: its colliders, or else all its meshes. Cheap to clone.
#[derive(Clone)]
pub struct Solids {
    triangles: Arc<TriMesh>,
    colliders: usize,
    hash: u128,
}

/// Where a ray meets a solid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SurfaceHit {
    /// From the start of the ray.
    pub distance: f32,
    /// One unit out of the surface, on the side that the ray came from.
    pub normal: Point,
}

impl Solids {
    pub(super) fn new(triangles: &[Triangle], colliders: usize) -> Result<Self> {
        let (corners, mut hasher) = (triangles.as_flattened(), Xxh3::new());
        for corner in corners {
            hasher.update(corner.to_array().map(f32::to_le_bytes).as_flattened());
        }
        let indices = (0..triangles.len() as u32).map(|at| [3 * at, 3 * at + 1, 3 * at + 2]);
        let mesh = TriMesh::new(corners.to_vec(), indices.collect());
        Ok(Self {
            triangles: Arc::new(mesh.map_err(|error| anyhow!("{error}"))?),
            colliders,
            hash: hasher.digest128(),
        })
    }

    /// The first surface between two points. Either side of a triangle stops a ray.
    pub fn ray(&self, from: Point, to: Point) -> Option<SurfaceHit> {
        let offset = vector(to) - vector(from);
        let ray = Ray::new(vector(from), offset.try_normalize()?);
        let hit = (self.triangles).cast_local_ray_and_get_normal(&ray, offset.length(), false)?;
        Some(SurfaceHit {
            distance: hit.time_of_impact,
            normal: point(hit.normal),
        })
    }

    /// How many triangles there are.
    pub fn triangle_count(&self) -> usize {
        self.triangles.num_triangles()
    }

    /// How many colliders the file marks.
    pub fn collider_count(&self) -> usize {
        self.colliders
    }

    /// Of the triangles.
    pub fn hash(&self) -> u128 {
        self.hash
    }
}

impl fmt::Debug for Solids {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Solids({} triangles)", self.triangle_count())
    }
}
