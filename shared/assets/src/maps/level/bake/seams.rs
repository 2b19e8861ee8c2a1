//! Joins patches into one mesh, in which neighbours share both ends of their edge.

use std::collections::BTreeMap;

use glam::{IVec3, Vec3Swizzles};

use super::{
    cells::Cells,
    patch::{Patch, Polygon},
};

/// A smaller island, in cells, is the top of a table or a crate, and is left out.
const MIN_ISLAND: i64 = 144;

/// A polygon's edge on a side of its square. Its ends are in ascending order.
type Edge = [u32; 2];

/// By the axis that a line between squares runs along, and its place on the other: the edges
/// before it, and those after it.
type Seams = BTreeMap<(usize, i32), [Vec<Edge>; 2]>;

pub(super) fn join(patches: Vec<Patch>, cells: &Cells) -> (Vec<IVec3>, Vec<Polygon>) {
    let (mut vertices, mut polygons, mut seams) = (Vec::new(), Vec::new(), Seams::new());
    for patch in patches {
        let first = vertices.len() as u32;
        vertices.extend(patch.vertices);
        for mut polygon in patch.polygons {
            polygon.corners.iter_mut().for_each(|it| *it += first);
            for mut edge in edges(&polygon) {
                for (along, across) in [(0, 2), (2, 0)] {
                    let [line, other] = edge.map(|it| vertices[it as usize][across]);
                    let start = patch.square.corner[across / 2];
                    if line == other && [start, start + patch.square.side].contains(&line) {
                        edge.sort_by_key(|&it| vertices[it as usize][along]);
                        seams.entry((along, line)).or_default()[usize::from(line == start)]
                            .push(edge);
                    }
                }
            }
            polygons.push(polygon);
        }
    }

    let mut joiner = Joiner {
        same: Sets::new(vertices.len()),
        splits: BTreeMap::new(),
        vertices: &vertices,
    };
    for ((along, _), [before, after]) in &seams {
        for &one in before {
            (after.iter()).for_each(|&other| joiner.meet([one, other], *along, cells.step));
        }
    }
    polygons.iter_mut().for_each(|it| joiner.rewrite(it));
    without_small_islands(&vertices, polygons)
}

fn edges(polygon: &Polygon) -> impl Iterator<Item = Edge> {
    let corners = &polygon.corners;
    (0..corners.len()).map(|at| [corners[at], corners[(at + 1) % corners.len()]])
}

struct Joiner<'a> {
    vertices: &'a [IVec3],
    same: Sets,
    /// The other side's vertices that lie within each edge, by how far along they are.
    splits: BTreeMap<Edge, BTreeMap<i32, u32>>,
}

impl Joiner<'_> {
    /// Joins two edges where they overlap, unless they are on different storeys.
    fn meet(&mut self, edges: [Edge; 2], along: usize, step: u16) {
        let [one, other] = edges.map(|edge| edge.map(|it| self.vertices[it as usize]));
        let shared = [
            one[0][along].max(other[0][along]),
            one[1][along].min(other[1][along]),
        ];
        let height = |[a, b]: [IVec3; 2], at: i32| {
            a.y + (b.y - a.y) * (at - a[along]) / (b[along] - a[along])
        };
        let is_level = |at: &i32| height(one, *at).abs_diff(height(other, *at)) <= step.into();
        if shared[0] >= shared[1] || !shared.iter().any(is_level) {
            return;
        }
        for (end, at) in shared.into_iter().enumerate() {
            let owner = edges[usize::from(one[end][along] != at)][end];
            for edge in edges {
                let twin = match self.vertices[edge[end] as usize][along] == at {
                    true => edge[end],
                    false => *self
                        .splits
                        .entry(edge)
                        .or_default()
                        .entry(at)
                        .or_insert(owner),
                };
                self.same.unite(owner, twin);
            }
        }
    }

    fn rewrite(&mut self, polygon: &mut Polygon) {
        let mut corners = Vec::new();
        for [from, to] in edges(polygon) {
            let within = |edge| {
                self.splits
                    .get(&edge)
                    .into_iter()
                    .flat_map(BTreeMap::values)
            };
            corners.push(from);
            corners.extend(within([from, to]).chain(within([to, from]).rev()));
        }
        polygon.corners = corners.into_iter().map(|it| self.same.find(it)).collect();
    }
}

/// Also leaves out the vertices that no polygon has.
fn without_small_islands(vertices: &[IVec3], polygons: Vec<Polygon>) -> (Vec<IVec3>, Vec<Polygon>) {
    let mut islands = Sets::new(vertices.len());
    (polygons.iter().flat_map(edges)).for_each(|[from, to]| islands.unite(from, to));
    let mut doubled_areas = vec![0; vertices.len()];
    for polygon in &polygons {
        let offset = |it: u32| (vertices[it as usize] - vertices[polygon.corners[0] as usize]).xz();
        let area: i32 = edges(polygon)
            .map(|[from, to]| offset(from).perp_dot(offset(to)))
            .sum();
        doubled_areas[islands.find(polygon.corners[0]) as usize] += i64::from(area.abs());
    }
    let (mut kept, mut numbers, mut polygons) = (Vec::new(), BTreeMap::new(), polygons);
    polygons.retain(|it| doubled_areas[islands.find(it.corners[0]) as usize] >= 2 * MIN_ISLAND);
    for corner in polygons.iter_mut().flat_map(|it| &mut it.corners) {
        *corner = *numbers.entry(*corner).or_insert_with(|| {
            kept.push(vertices[*corner as usize]);
            kept.len() as u32 - 1
        });
    }
    (kept, polygons)
}

/// Disjoint sets of vertices: each one's parent.
struct Sets(Vec<u32>);

impl Sets {
    fn new(count: usize) -> Self {
        Self((0..count as u32).collect())
    }

    fn find(&mut self, mut member: u32) -> u32 {
        while self.0[member as usize] != member {
            self.0[member as usize] = self.0[self.0[member as usize] as usize];
            member = self.0[member as usize];
        }
        member
    }

    fn unite(&mut self, one: u32, other: u32) {
        let (one, other) = (self.find(one), self.find(other));
        self.0[one.max(other) as usize] = one.min(other);
    }
}
