//! A mesh's part of [`Chunks`](crate::terrain::Chunks). No polygon is cut, and all keep their order,
//! so a client's steps and routes break ties as the server's do.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    MeshData, MeshError, MeshPolygon, NavMesh,
    geometry::{Rect, Vec2, area},
    places::SNAP_REACH,
};
use crate::proto::world::{ChunkLayout, TerrainChunk};

impl NavMesh {
    pub(in crate::terrain) fn cut_into(&self, layout: &ChunkLayout) -> Vec<TerrainChunk> {
        let (data, count) = (self.data(), (layout.columns * layout.rows) as usize);
        let outline = |it: &MeshPolygon| {
            Vec::from_iter((it.corners.iter()).map(|&at| Vec2::from(data.vertices[at as usize])))
        };
        let outlines = (0_u32..).zip(data.polygons.iter().map(outline));
        let floors = outlines.filter(|(_, it)| area(it) != 0.0);
        let bounds = BTreeMap::from_iter(floors.map(|(id, it)| (id, Rect::around(it))));
        let under = |it: Rect| {
            let window = layout.window(it.low.at_height(0.0), it.high.at_height(0.0), 0.0);
            layout.indexes(window).map(|index| index as usize)
        };
        let mut polygons = vec![BTreeSet::new(); count];
        for (&id, &rect) in &bounds {
            under(rect).for_each(|index| _ = polygons[index].insert(id));
        }
        let mut links = vec![BTreeSet::new(); count];
        for (id, link) in (0_u32..).zip(&data.links) {
            // A client puts both ends on the floor, so it needs the floor at the far one too.
            let ends = [link.from, link.to].map(|it| Rect::near(it.into(), 2.0 * SNAP_REACH));
            let candidates = ends
                .into_iter()
                .flat_map(under)
                .flat_map(|it| &polygons[it]);
            let is_near = |id: &u32| ends.iter().any(|it| it.touches(&bounds[id]));
            let floors = Vec::from_iter(candidates.copied().filter(is_near));
            for index in ends.into_iter().flat_map(under) {
                links[index].insert(id);
                polygons[index].extend(&floors);
            }
        }
        let chunk = |(index, (mut polygons, links)): (u32, (BTreeSet<u32>, _))| {
            // So that any chunks make a mesh, even for a flyer far from all floors.
            if polygons.is_empty() {
                polygons.extend(bounds.keys().next());
            }
            data.chunk(index, polygons, links)
        };
        (0..)
            .zip(polygons.into_iter().zip(links))
            .map(chunk)
            .collect()
    }

    pub(in crate::terrain) fn joined<'a>(
        chunks: impl Iterator<Item = &'a TerrainChunk>,
    ) -> Result<Self, MeshError> {
        let (mut vertices, mut polygons, mut links) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        let mut data = MeshData::default();
        for chunk in chunks {
            let part = MeshData::decode(&chunk.mesh)?;
            let ids = [&chunk.vertex_ids, &chunk.polygon_ids, &chunk.link_ids];
            if ids.map(Vec::len) != [part.vertices.len(), part.polygons.len(), part.links.len()] {
                return Err(MeshError::Damaged);
            }
            let whole = |it| renumbered(it, |corner| chunk.vertex_ids[corner as usize]);
            vertices.extend(chunk.vertex_ids.iter().copied().zip(part.vertices));
            polygons.extend(
                chunk
                    .polygon_ids
                    .iter()
                    .zip(part.polygons.into_iter().map(whole)),
            );
            links.extend(chunk.link_ids.iter().zip(part.links));
            (data.agent_radius, data.agent_height) = (part.agent_radius, part.agent_height);
        }
        let ids = Vec::from_iter(vertices.keys().copied());
        let own = |it| renumbered(it, |id| rank(&ids, id));
        data.vertices = vertices.into_values().collect();
        data.polygons = polygons.into_values().map(own).collect();
        data.links = links.into_values().collect();
        Self::new(data)
    }
}

impl MeshData {
    fn chunk(&self, index: u32, polygons: BTreeSet<u32>, links: BTreeSet<u32>) -> TerrainChunk {
        let chosen = polygons.iter().map(|&id| &self.polygons[id as usize]);
        let corners = BTreeSet::from_iter(chosen.clone().flat_map(|it| &it.corners).copied());
        let vertex_ids = Vec::from_iter(corners);
        let own = |it| renumbered(it, |id| rank(&vertex_ids, id));
        let part = Self {
            vertices: (vertex_ids.iter().map(|&id| self.vertices[id as usize])).collect(),
            polygons: chosen.cloned().map(own).collect(),
            links: links.iter().map(|&id| self.links[id as usize]).collect(),
            ..*self
        };
        TerrainChunk {
            index,
            mesh: part.encode().expect("the whole mesh is in range"),
            vertex_ids,
            polygon_ids: Vec::from_iter(polygons),
            link_ids: Vec::from_iter(links),
            ..TerrainChunk::default()
        }
    }
}

fn renumbered(mut polygon: MeshPolygon, number: impl Fn(u32) -> u32) -> MeshPolygon {
    (polygon.corners.iter_mut()).for_each(|it| *it = number(*it));
    polygon
}

fn rank(sorted: &[u32], id: u32) -> u32 {
    sorted.partition_point(|&it| it < id) as u32
}
