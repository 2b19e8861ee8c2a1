//! Keeps the chunks round a client's character, on a map whose terrain is fetched in parts.

use std::collections::BTreeMap;

use super::{
    View, WireError,
    motion::{COURSE_TICKS, Course, Motion},
};
use crate::{
    proto::world::{ChunkLayout, TerrainChunk},
    terrain::{MAX_REACH, Point, Terrain, Window},
};

/// How often the character's place is looked at.
const FOLLOW_TICKS: u64 = 4;

pub(super) struct NearTerrain {
    pub layout: ChunkLayout,
    /// The view in which chunks are asked for, while there is a connection.
    pub view: Option<u32>,
    wanted: Window,
    /// Those of `wanted` that have come.
    chunks: BTreeMap<u32, TerrainChunk>,
    must_ask: bool,
    /// The latest window that was complete.
    joined: Option<(Window, Terrain)>,
    followed_at: u64,
}

impl NearTerrain {
    pub fn new(layout: ChunkLayout, at: Point) -> Result<Self, WireError> {
        if !layout.is_valid() {
            return Err(WireError("the terrain's chunks make no sense".into()));
        }
        Ok(Self {
            wanted: with_slack(&layout, at, layout.reach as f32),
            layout,
            view: None,
            chunks: BTreeMap::new(),
            must_ask: false,
            joined: None,
            followed_at: 0,
        })
    }

    pub fn terrain(&self) -> Option<&Terrain> {
        self.joined.as_ref().map(|(_, terrain)| terrain)
    }

    /// Returns whether there is enough for the view to begin.
    pub fn enter(&mut self, view: u32, at: Point) -> bool {
        let reach = self.layout.reach as f32;
        self.want(at, reach);
        (self.view, self.must_ask) = (Some(view), true);
        let needed = self.layout.window(at, at, reach / 2.0);
        (self.joined.as_ref()).is_some_and(|(window, _)| window.covers(needed))
    }

    /// A client takes the steps of those who steer, so it also needs the terrain where they may go.
    pub fn follow(&mut self, view: &View) {
        let turn = view.tick() / FOLLOW_TICKS;
        if std::mem::replace(&mut self.followed_at, turn) != turn
            && let Some(me) = view.me().and_then(|me| me.pose())
        {
            let range = |it: &Motion| {
                let distance = (it.pose.x - me.x).abs().max((it.pose.z - me.z).abs());
                matches!(it.course, Course::Steer(_))
                    .then_some(distance + it.speed * COURSE_TICKS as f32)
            };
            let ranges = view.entities().filter_map(|it| range(it.motion()?));
            let ranges = ranges.filter(|&it| it <= MAX_REACH as f32);
            self.want(me.point(), ranges.fold(self.layout.reach as f32, f32::max));
        }
    }

    /// The view to ask in and the chunks to ask for, once.
    pub fn take_request(&mut self) -> Option<(u32, Vec<u32>)> {
        let view = self.view.filter(|_| std::mem::take(&mut self.must_ask))?;
        let missing = Vec::from_iter(self.missing());
        (!missing.is_empty()).then_some((view, missing))
    }

    /// Returns whether they have made a new terrain.
    pub fn insert(&mut self, chunks: Vec<TerrainChunk>) -> Result<bool, WireError> {
        let missing = Vec::from_iter(self.missing());
        let useful = chunks.into_iter().filter(|it| missing.contains(&it.index));
        self.chunks.extend(useful.map(|it| (it.index, it)));
        if missing.is_empty() || self.missing().next().is_some() {
            return Ok(false);
        }
        let terrain = (self.layout.join(self.wanted, &self.chunks)).map_err(WireError)?;
        self.joined = Some((self.wanted, terrain));
        Ok(true)
    }

    fn want(&mut self, at: Point, reach: f32) {
        if !self.wanted.covers(self.layout.window(at, at, reach)) {
            (self.wanted, self.must_ask) = (with_slack(&self.layout, at, reach), true);
            let mut known = std::mem::take(&mut self.chunks);
            let kept = (self.layout.indexes(self.wanted)).filter_map(|it| known.remove_entry(&it));
            self.chunks = kept.collect();
        }
    }

    fn missing(&self) -> impl Iterator<Item = u32> {
        (self.layout.indexes(self.wanted)).filter(|index| !self.chunks.contains_key(index))
    }
}

/// A little more than is needed, so that pacing to and fro fetches nothing.
fn with_slack(layout: &ChunkLayout, at: Point, reach: f32) -> Window {
    layout.window(at, at, reach + layout.side as f32 / 2.0)
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::{
        proto::world::FromWorld,
        terrain::{Chunks, Grid, MeshData, NavMesh, OffMeshLink},
    };

    /// Returns how many chunks that took.
    fn fetch(near: &mut NearTerrain, chunks: &Chunks, at: Point) -> usize {
        near.enter(1, at);
        let wanted = near.take_request().map_or(Vec::new(), |(_, it)| it);
        for &index in &wanted {
            let frame = FromWorld::decode(chunks.encoded()[index as usize].clone()).unwrap();
            near.insert(frame.chunks).unwrap();
        }
        wanted.len()
    }

    /// Squares of 8 m with holes, a ladder over 300 m, and no floor at all from x = 200 to 500.
    fn mesh() -> Terrain {
        let squares = (-30..70).flat_map(|i| (0..5).map(move |j| (i, j)));
        let squares =
            squares.filter(|&(i, j): &(i32, i32)| !(25..63).contains(&i) && (i + 2 * j) % 7 != 0);
        let mut data = MeshData::from_quads(squares.map(|(i, j)| {
            let corners = [(i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1)];
            corners.map(|(i, j)| Point::xyz(8.0 * i as f32, (i * j % 3) as f32, 8.0 * j as f32))
        }));
        data.links.push(OffMeshLink {
            from: Point::new(188.0, 4.0),
            to: Point::new(516.0, 4.0),
            both_ways: true,
        });
        NavMesh::new(data).unwrap().into()
    }

    #[test]
    fn the_terrain_near_a_walker_answers_as_the_whole_does() {
        let grid = Grid::from_fn(900, 150, |i, j| (i / 3 * 7 + j / 2 * 13) % 11 == 0);
        for (whole, start) in [(Terrain::from(grid), 0.5), (mesh(), -235.5)] {
            let (chunks, mut routes) = (Chunks::of(&whole).unwrap(), 0);
            let mut near = NearTerrain::new(chunks.layout().clone(), Point::default()).unwrap();
            let mut random = ChaCha8Rng::seed_from_u64(1);
            let mut fetched = 0;
            for step in 0..160 {
                let at = Point::new(start + 5.0 * step as f32, 40.0 * random.random::<f32>());
                fetched += fetch(&mut near, &chunks, at);
                let part = near.terrain().unwrap();
                let to = Point::new(
                    at.x + 40.0 * random.random::<f32>() - 20.0,
                    40.0 * random.random::<f32>(),
                );
                assert_eq!(part.snap(at).ok(), whole.snap(at).ok());
                let (Ok(from), direction) = (whole.snap(at), Point::new(to.x - at.x, to.z - at.z))
                else {
                    continue;
                };
                assert_eq!(
                    part.steer(from, direction, 9.0),
                    whole.steer(from, direction, 9.0)
                );
                let route = whole.find_route(from, to).ok();
                assert_eq!(part.find_route(from, to).ok(), route);
                routes += usize::from(route.is_some());
            }
            assert!(routes > 50, "{routes}");
            assert_eq!(fetched, chunks.encoded().len(), "each is fetched once");
            let first = whole.nearest_free(Point::new(start + 40.0, 12.0)).unwrap();
            assert!(!near.terrain().unwrap().is_free(first));
        }
    }

    #[test]
    fn pacing_fetches_nothing_and_a_link_leads_out_of_the_window() {
        let (whole, at) = (mesh(), |x| Point::new(x, 4.0));
        let chunks = Chunks::of(&whole).unwrap();
        for x in 150..190 {
            let mut near = NearTerrain::new(chunks.layout().clone(), at(x as f32)).unwrap();
            let mut pace = |by| fetch(&mut near, &chunks, at(x as f32 + by));
            assert!(pace(0.0) > 0);
            assert_eq!([15.0, -15.0, 15.0].map(pace), [0; 3]);
            let route = |terrain: &Terrain| terrain.find_route(at(180.0), at(517.0)).unwrap();
            assert_eq!(route(near.terrain().unwrap()), route(&whole));
        }
    }

    #[test]
    fn a_layout_or_a_chunk_that_makes_no_sense_is_refused() {
        for whole in [Grid::from_fn(9, 9, |_, _| false).into(), mesh()] {
            let layout = Chunks::of(&whole).unwrap().layout().clone();
            let new = |layout| NearTerrain::new(layout, Point::new(f32::NAN, 1e30));
            assert!(
                new(ChunkLayout {
                    rows: 0,
                    ..layout.clone()
                })
                .is_err()
            );
            assert!(
                new(ChunkLayout {
                    width: 5000,
                    ..layout.clone()
                })
                .is_err()
            );
            let mut near = new(layout).unwrap();
            let empty = |index| TerrainChunk {
                index,
                ..TerrainChunk::default()
            };
            assert!(near.insert(near.missing().map(empty).collect()).is_err());
        }
    }
}
