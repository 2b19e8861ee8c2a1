//! The navigation mesh: convex polygons with heights, on any number of storeys, and links.
//!
//! `client/web/src/mesh/` does the same arithmetic in the same order, so change the two together.

mod cells;
mod chunks;
mod data;
mod funnel;
mod geometry;
mod layer;
mod legs;
mod links;
mod parts;
mod places;
mod search;
mod shape;
mod steering;
#[cfg(test)]
pub(super) mod tests;
mod tree;
#[cfg(test)]
mod vectors;

use std::{fmt, sync::Arc};

use bytes::Bytes;
pub use data::{
    MAX_LINKS, MAX_MESH_BYTES, MESH_LIMIT, MeshData, MeshError, MeshPolygon, OffMeshLink,
};
pub(super) use search::MeshSearch;

use self::{
    layer::Layer,
    parts::Crossing,
    shape::{Polygon, Shape},
};
use super::Point;

/// Where a walker may be on a 3D map. Clones share their polygons. Walk it through a
/// [`Terrain`](super::Terrain).
#[derive(Clone)]
pub struct NavMesh {
    shape: Arc<Shape>,
    links: Arc<[Crossing]>,
    /// Portals and obstacles.
    layer: Option<Arc<Layer>>,
}

impl NavMesh {
    /// Checks the data, and joins its polygons.
    pub fn new(data: MeshData) -> Result<Self, MeshError> {
        // By way of the wire form, so that a server has exactly what its clients have.
        Self::from_bytes(data.encode()?)
    }

    /// Reads what [`NavMesh::to_bytes`] wrote.
    pub fn from_bytes(bytes: Bytes) -> Result<Self, MeshError> {
        let mut mesh = Self {
            shape: Shape::shared(bytes)?,
            links: Arc::default(),
            layer: None,
        };
        mesh.links = mesh.resolve_links()?.into();
        Ok(mesh)
    }

    /// Its wire form, an `evershard.world.NavMesh`.
    pub fn to_bytes(&self) -> Bytes {
        self.shape.bytes.clone()
    }

    /// The SHA-256 of its wire form.
    pub fn hash(&self) -> [u8; 32] {
        self.shape.hash
    }

    /// Its polygons and links, such as for drawing.
    pub fn data(&self) -> &MeshData {
        &self.shape.data
    }

    /// Its area as seen from above, in square metres.
    pub fn area(&self) -> f32 {
        self.shape.islands.iter().sum::<f64>() as f32
    }

    /// The area of each part that can be walked without a link.
    pub fn islands(&self) -> Vec<f32> {
        self.shape.islands.iter().map(|&it| it as f32).collect()
    }

    /// The lowest and the highest corner of the box round it.
    pub fn bounds(&self) -> (Point, Point) {
        let triangles = self.shape.polygons.iter().flat_map(|it| &it.surface);
        let heights = triangles.flatten().map(|corner| corner.1);
        let (lowest, highest) =
            heights.fold((f64::MAX, f64::MIN), |it, y| (it.0.min(y), it.1.max(y)));
        let bounds = self.shape.tree.bounds();
        (bounds.low.at_height(lowest), bounds.high.at_height(highest))
    }

    /// The place on its largest island that is nearest to its middle.
    pub fn centre(&self) -> Point {
        let Shape {
            polygons,
            islands,
            tree,
            ..
        } = &*self.shape;
        let middle = tree.bounds().low.toward(tree.bounds().high, 0.5);
        let rank = |it: &Polygon| {
            let distance = middle.distance(middle.nearest_in(&it.whole.outline));
            (-islands[it.island as usize], distance)
        };
        let better = |best, next| if rank(next) < rank(best) { next } else { best };
        let polygon = polygons.iter().fold(&polygons[0], better);
        let at = middle.nearest_in(&polygon.whole.outline);
        at.at_height(polygon.height(at))
    }

    pub(super) fn has_obstacles(&self) -> bool {
        self.layer.as_ref().is_some_and(|it| it.obstacles > 0)
    }

    pub(super) fn has_same_obstacles(&self, clone: &Self) -> bool {
        Arc::ptr_eq(&self.shape, &clone.shape)
            && self.layer.as_ref().map(Arc::as_ptr) == clone.layer.as_ref().map(Arc::as_ptr)
    }

    pub(super) fn is_reachable(&self, from: Point, to: Point) -> bool {
        let ends = self.locate(from).zip(self.locate(to));
        ends.is_some_and(|(from, to)| self.are_connected(from.cell.polygon, to.cell.polygon))
    }

    /// Without portals or obstacles.
    fn bare(&self) -> Self {
        Self {
            shape: self.shape.clone(),
            links: self.links.clone(),
            layer: None,
        }
    }

    fn polygon(&self, index: u32) -> &Polygon {
        &self.shape.polygons[index as usize]
    }
}

impl fmt::Debug for NavMesh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (polygons, links) = (self.shape.polygons.len(), self.shape.data.links.len());
        write!(f, "NavMesh({polygons} polygons, {links} links)")
    }
}
