//! A mesh's polygons, with their neighbours, heights and islands.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use bytes::Bytes;
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};

use super::{
    MeshData, MeshError, MeshPolygon,
    geometry::{Vec2, area, edges, side},
    parts::Piece,
    tree::BoxTree,
};
use crate::terrain::Point;

/// So that a thousand bots in one process hold one copy.
static IN_USE: Mutex<Vec<Weak<Shape>>> = Mutex::new(Vec::new());

pub(super) struct Shape {
    pub data: MeshData,
    pub bytes: Bytes,
    pub hash: [u8; 32],
    pub polygons: Vec<Polygon>,
    pub tree: BoxTree,
    /// The area of each set of polygons that are joined by their edges.
    pub islands: Vec<f64>,
}

pub(super) struct Polygon {
    pub whole: Piece,
    /// Across each edge of the outline.
    pub neighbours: Vec<Option<u32>>,
    /// At least one, and none without area.
    pub surface: Vec<Triangle>,
    pub island: u32,
}

/// Each corner with its height.
pub(super) type Triangle = [(Vec2, f64); 3];

impl Shape {
    pub fn shared(bytes: Bytes) -> Result<Arc<Self>, MeshError> {
        let known = (IN_USE.lock().iter().filter_map(Weak::upgrade)).find(|it| it.bytes == bytes);
        if let Some(known) = known {
            return Ok(known);
        }
        let shape = Arc::new(Self::new(bytes)?);
        let mut in_use = IN_USE.lock();
        in_use.retain(|it| it.strong_count() > 0);
        in_use.push(Arc::downgrade(&shape));
        Ok(shape)
    }

    fn new(bytes: Bytes) -> Result<Self, MeshError> {
        let data = MeshData::decode(&bytes)?;
        let (mut polygons, mut rings) = (Vec::new(), Vec::new());
        for (index, MeshPolygon { corners, surface }) in data.polygons.iter().enumerate() {
            let mut ring = corners.clone();
            let mut points = Vec::from_iter(ring.iter().map(|&it| data.vertices[it as usize]));
            let mut outline = Vec::from_iter(points.iter().copied().map(Vec2::from));
            match area(&outline) {
                0.0 => continue,
                ..0.0 => _ = (ring.reverse(), points.reverse(), outline.reverse()),
                _ => {}
            }
            if edges(&outline).any(|(a, b)| outline.iter().any(|&it| side(a, b, it) < 0.0)) {
                return Err(MeshError::NotConvex(index));
            }
            let mut surface = triangles(surface.iter().copied());
            if surface.is_empty() {
                surface = triangles(edges(&points).map(|(b, c)| [points[0], b, c]));
            }
            rings.push(ring);
            polygons.push(Polygon {
                whole: Piece::new(outline, None),
                neighbours: Vec::new(),
                surface,
                island: u32::MAX,
            });
        }
        if polygons.is_empty() {
            return Err(MeshError::Empty);
        }
        join(&mut polygons, &rings);
        let mut hash = [0; 32];
        hash.copy_from_slice(digest(&SHA256, &bytes).as_ref());
        Ok(Self {
            islands: label_islands(&mut polygons),
            tree: BoxTree::new(
                (0..)
                    .zip(polygons.iter().map(|it| it.whole.bounds))
                    .collect(),
            ),
            data,
            bytes,
            hash,
            polygons,
        })
    }
}

impl Polygon {
    /// The height at a point in it or just outside.
    pub fn height(&self, point: Vec2) -> f64 {
        let mut best = (f64::NEG_INFINITY, 0.0);
        for &[(a, at_a), (b, at_b), (c, at_c)] in &self.surface {
            let whole = side(a, b, c);
            let (u, v) = (side(b, c, point) / whole, side(c, a, point) / whole);
            let w = 1.0 - u - v;
            let inside = u.min(v).min(w);
            if inside > best.0 {
                let (u, v, w) = (u.max(0.0), v.max(0.0), w.max(0.0));
                let rise = ((at_b - at_a) * v + (at_c - at_a) * w) / (u + v + w);
                best = (inside, at_a + rise);
            }
            if inside >= 0.0 {
                break;
            }
        }
        best.1
    }
}

fn triangles(all: impl Iterator<Item = [Point; 3]>) -> Vec<Triangle> {
    all.map(|corners| corners.map(|it| (Vec2::from(it), f64::from(it.y))))
        .filter(|[a, b, c]| side(a.0, b.0, c.0) != 0.0)
        .collect()
}

/// If several polygons have an edge the same way round, it belongs to the first.
fn join(polygons: &mut [Polygon], rings: &[Vec<u32>]) {
    let mut owners = BTreeMap::new();
    for (index, ring) in (0_u32..).zip(rings) {
        edges(ring).for_each(|edge| _ = owners.entry(edge).or_insert(index));
    }
    for ((index, ring), polygon) in (0_u32..).zip(rings).zip(polygons) {
        let across = |(a, b)| {
            let other = owners.get(&(b, a)).copied();
            other.filter(|&other| other != index && owners[&(a, b)] == index)
        };
        polygon.neighbours = edges(ring).map(across).collect();
    }
}

fn label_islands(polygons: &mut [Polygon]) -> Vec<f64> {
    let mut islands = Vec::new();
    for seed in 0..polygons.len() as u32 {
        let (mut pending, mut total) = (vec![seed], 0.0);
        while let Some(index) = pending.pop() {
            let polygon = &mut polygons[index as usize];
            if polygon.island == u32::MAX {
                polygon.island = islands.len() as u32;
                total += area(&polygon.whole.outline);
                pending.extend(polygon.neighbours.iter().flatten());
            }
        }
        islands.extend((total > 0.0).then_some(total));
    }
    islands
}
