//! What a mesh is made from, and its form on the wire.

use bytes::Bytes;
use prost::Message;

use crate::{proto::world, terrain::Point};

/// The most bytes in a mesh's wire form.
pub const MAX_MESH_BYTES: usize = 32 << 20;
/// The most links in a mesh.
pub const MAX_LINKS: usize = 1024;
/// How far a mesh may reach from the origin along each axis, in metres.
pub const MESH_LIMIT: f32 = 32_768.0;
const MAX_CORNERS: usize = 255;
const STEPS_PER_METRE: f32 = 64.0;

/// What a [`NavMesh`](super::NavMesh) is made from. Coordinates are in metres with y up, and are
/// rounded to 1/64.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MeshData {
    /// The polygons' corners.
    pub vertices: Vec<Point>,
    /// Where a walker's centre may be, so they stop short of walls by its radius.
    pub polygons: Vec<MeshPolygon>,
    /// Jumps and ladders.
    pub links: Vec<OffMeshLink>,
    /// How far a walker keeps from obstacles.
    pub agent_radius: f32,
    /// A walker passes under an obstacle that is higher than this.
    pub agent_height: f32,
}

/// A piece of floor that is convex as seen from above. One without any area is ignored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MeshPolygon {
    /// Indexes of vertices, either way round. Polygons that share both of an edge's are neighbours.
    pub corners: Vec<u32>,
    /// Triangles that cover it and give its height. Without any, its corners do.
    pub surface: Vec<[Point; 3]>,
}

/// A straight way through the air that a route may take, such as a jump or a ladder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OffMeshLink {
    /// Where it starts.
    pub from: Point,
    /// Where it ends.
    pub to: Point,
    /// Whether it can also be taken from `to`.
    pub both_ways: bool,
}

/// Why a mesh cannot be made.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum MeshError {
    /// No polygon has any area.
    #[error("there is no floor to walk on")]
    Empty,
    /// A coordinate is not finite, or is beyond [`MESH_LIMIT`].
    #[error("({}, {}, {}) is not within {MESH_LIMIT} m of the origin", .0.x, .0.y, .0.z)]
    OutOfRange(Point),
    /// The polygon with this index has too many corners, or one that is not a vertex.
    #[error("polygon {0} has more than {MAX_CORNERS} corners, or one that is not a vertex")]
    Corners(usize),
    /// The polygon with this index is not convex.
    #[error("polygon {0} is not convex as seen from above")]
    NotConvex(usize),
    /// This end of a link is not near a polygon.
    #[error("a link ends at ({}, {}, {}), where there is no floor within 2 m", .0.x, .0.y, .0.z)]
    LinkEnd(Point),
    /// There are more than [`MAX_LINKS`].
    #[error("a map may have at most {MAX_LINKS} links, not {0}")]
    TooManyLinks(usize),
    /// The agent's radius or height is negative or not finite.
    #[error("the agent's radius and height must be finite, and not negative")]
    Agent,
    /// The wire form takes more than [`MAX_MESH_BYTES`].
    #[error("the navigation mesh takes {0} bytes, and the limit is {MAX_MESH_BYTES}")]
    TooLarge(usize),
    /// The bytes are not a mesh's.
    #[error("the navigation mesh is damaged")]
    Damaged,
}

impl MeshData {
    /// Floors of four corners each, for tests. Those that have two corners in common are joined.
    pub fn from_quads(quads: impl IntoIterator<Item = [Point; 4]>) -> Self {
        let mut data = Self {
            agent_radius: 0.25,
            agent_height: 1.8,
            ..Self::default()
        };
        for quad in quads {
            let corners = quad.map(|corner| {
                let known = data.vertices.iter().position(|it| *it == corner);
                known.unwrap_or_else(|| {
                    data.vertices.push(corner);
                    data.vertices.len() - 1
                }) as u32
            });
            data.polygons.push(MeshPolygon {
                corners: corners.into(),
                surface: Vec::new(),
            });
        }
        data
    }

    pub(super) fn encode(&self) -> Result<Bytes, MeshError> {
        let (polygons, links) = (self.polygons.iter(), self.links.iter());
        let surfaces = polygons.clone().flat_map(|it| it.surface.as_flattened());
        let message = world::NavMesh {
            vertices: to_steps(self.vertices.iter().copied())?,
            corner_counts: polygons.clone().map(|it| it.corners.len() as u32).collect(),
            corners: polygons.clone().flat_map(|it| it.corners.clone()).collect(),
            triangle_counts: polygons.map(|it| it.surface.len() as u32).collect(),
            triangles: to_steps(surfaces.copied())?,
            links: to_steps(links.clone().flat_map(|it| [it.from, it.to]))?,
            both_ways: links.map(|it| it.both_ways).collect(),
            agent_radius: self.agent_radius,
            agent_height: self.agent_height,
        };
        Ok(message.encode_to_vec().into())
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, MeshError> {
        if bytes.len() > MAX_MESH_BYTES {
            return Err(MeshError::TooLarge(bytes.len()));
        }
        let message = world::NavMesh::decode(bytes).map_err(|_| MeshError::Damaged)?;
        let (vertices, ends) = (from_steps(&message.vertices)?, from_steps(&message.links)?);
        let surfaces = from_steps(&message.triangles)?;
        let (mut corners, mut triangles) = (&message.corners[..], surfaces.as_chunks::<3>().0);
        let mut polygons = Vec::new();
        for (&count, &pieces) in message.corner_counts.iter().zip(&message.triangle_counts) {
            let own = corners.split_off(..count as usize);
            let surface = triangles.split_off(..pieces as usize);
            let (own, surface) = own.zip(surface).ok_or(MeshError::Damaged)?;
            if own.len() > MAX_CORNERS || own.iter().any(|&it| it as usize >= vertices.len()) {
                return Err(MeshError::Corners(polygons.len()));
            }
            polygons.push(MeshPolygon {
                corners: own.to_vec(),
                surface: surface.to_vec(),
            });
        }
        if !corners.is_empty() || ends.len() != 2 * message.both_ways.len() {
            return Err(MeshError::Damaged);
        }
        if message.both_ways.len() > MAX_LINKS {
            return Err(MeshError::TooManyLinks(message.both_ways.len()));
        }
        let (agent_radius, agent_height) = (message.agent_radius, message.agent_height);
        if !([agent_radius, agent_height].iter()).all(|it| (0.0..f32::INFINITY).contains(it)) {
            return Err(MeshError::Agent);
        }
        let links = ends.as_chunks::<2>().0.iter().zip(message.both_ways);
        let links = links.map(|(&[from, to], both_ways)| OffMeshLink {
            from,
            to,
            both_ways,
        });
        Ok(Self {
            vertices,
            polygons,
            links: links.collect(),
            agent_radius,
            agent_height,
        })
    }
}

fn check_range(point: Point) -> Result<Point, MeshError> {
    let is_within = [point.x, point.y, point.z].map(|it| it.abs() <= MESH_LIMIT) == [true; 3];
    (is_within.then_some(point)).ok_or(MeshError::OutOfRange(point))
}

/// Each point as three differences from the one before.
fn to_steps(points: impl Iterator<Item = Point>) -> Result<Vec<i32>, MeshError> {
    let (mut steps, mut before) = (Vec::new(), [0; 3]);
    for point in points {
        let Point { x, y, z } = check_range(point)?;
        let next = [x, y, z].map(|it| (it * STEPS_PER_METRE).round() as i32);
        steps.extend([0, 1, 2].map(|axis| next[axis] - before[axis]));
        before = next;
    }
    Ok(steps)
}

fn from_steps(steps: &[i32]) -> Result<Vec<Point>, MeshError> {
    let (triples, []) = steps.as_chunks::<3>() else {
        return Err(MeshError::Damaged);
    };
    let mut at = [0_i32; 3];
    let points = triples.iter().map(|step| {
        at = [0, 1, 2].map(|axis| at[axis].wrapping_add(step[axis]));
        let [x, y, z] = at.map(|it| it as f32 / STEPS_PER_METRE);
        check_range(Point::xyz(x, y, z))
    });
    points.collect()
}
