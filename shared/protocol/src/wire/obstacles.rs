//! Lays the obstacles that a client sees over its map's walls.

use std::collections::BTreeMap;

use prost::Message;

use crate::{
    ids::NetId,
    proto::builtin::Blocks,
    terrain::{Obstacle, Point, Terrain},
};

pub(super) const BLOCKS: &str = "evershard.builtin.Blocks";

#[derive(Debug)]
pub(super) struct ViewedObstacles {
    pub terrain: Terrain,
    by_entity: BTreeMap<NetId, Obstacle>,
}

impl ViewedObstacles {
    pub fn over(walls: Terrain) -> Self {
        Self {
            terrain: walls,
            by_entity: BTreeMap::new(),
        }
    }

    pub fn lay_over(&mut self, walls: Terrain) {
        self.terrain = walls;
        (self.by_entity.values()).for_each(|&it| self.terrain.add_obstacle(it));
    }

    /// Takes the protobuf bytes of an entity's `Blocks`, or `None` once it has none.
    pub fn set(&mut self, entity: NetId, blocks: Option<&[u8]>) {
        if let Some(old) = self.by_entity.remove(&entity) {
            self.terrain.remove_obstacle(old);
        }
        if let Some(Ok(blocks)) = blocks.map(Blocks::decode) {
            let obstacle = Obstacle {
                centre: Point::xyz(blocks.x, blocks.y, blocks.z),
                size: Point::xyz(blocks.width, blocks.rise, blocks.height),
            };
            self.terrain.add_obstacle(obstacle);
            self.by_entity.insert(entity, obstacle);
        }
    }
}
