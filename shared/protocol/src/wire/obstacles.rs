//! Lays the obstacles that a client sees over its map's walls.

use std::collections::BTreeMap;

use prost::Message;

use crate::{
    ids::NetId,
    proto::builtin::Blocks,
    terrain::{Grid, Obstacle, Point},
};

pub(super) const BLOCKS: &str = "evershard.builtin.Blocks";

#[derive(Debug)]
pub(super) struct ViewedObstacles {
    pub terrain: Grid,
    by_entity: BTreeMap<NetId, Obstacle>,
}

impl ViewedObstacles {
    pub fn over(walls: Grid) -> Self {
        Self {
            terrain: walls,
            by_entity: BTreeMap::new(),
        }
    }

    /// Takes the protobuf bytes of an entity's `Blocks`, or `None` once it has none.
    pub fn set(&mut self, entity: NetId, blocks: Option<&[u8]>) {
        if let Some(old) = self.by_entity.remove(&entity) {
            self.terrain.remove_obstacle(old);
        }
        if let Some(Ok(blocks)) = blocks.map(Blocks::decode) {
            let obstacle = Obstacle {
                centre: Point::new(blocks.x, blocks.z),
                size: Point::new(blocks.width, blocks.height),
            };
            self.terrain.add_obstacle(obstacle);
            self.by_entity.insert(entity, obstacle);
        }
    }
}
