//! [`Terrain`]: the collision grid, the navigation mesh and the obstacles over them, with the
//! movement step and route finding.
//!
//! The server moves entities with this code and clients predict with it, so it uses only float
//! operations that give the same bits on every machine: `+ - * /`, square root and rounding.
//!
//! One tile is one unit. Tile (i, j) holds the points with `i <= x < i + 1` and `j <= z < j + 1`.

mod chunks;
mod clearance;
#[cfg(test)]
mod contract;
mod flood;
mod grid;
mod mesh;
mod obstacles;
mod path;
mod point;
mod portals;
mod route;
mod seam;
mod search;
mod segment;
mod step;
#[cfg(test)]
mod tests;

#[doc(hidden)]
pub use chunks::{Chunks, MAX_TERRAIN_FRAME, MAX_WANTED_CHUNKS};
pub(crate) use chunks::{MAX_REACH, Window};
pub use grid::{Grid, GridError, MAX_SIDE, MAX_TILES, PLANE_LIMIT};
pub use mesh::{
    MAX_LINKS, MAX_MESH_BYTES, MESH_LIMIT, MeshData, MeshError, MeshPolygon, NavMesh, OffMeshLink,
};
pub use obstacles::Obstacle;
pub use path::{MAX_PATH_LENGTH, MAX_WAYPOINTS, PathError, check_path};
pub use point::Point;
pub use portals::{OVERLAP, TileRect};
pub use route::{Route, find_route};
pub use seam::{RouteFinder, Terrain};
pub use step::{Advance, advance, steer, steer_through};
