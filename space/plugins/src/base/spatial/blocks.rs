//! Obstacles that entities lay over the map.

use bevy_ecs::{lifecycle::HookContext, world::DeferredWorld};
use evershard_assets::maps::Area;
use evershard_kernel::prelude::*;
use evershard_protocol::{proto::builtin, terrain::Obstacle};

use super::{Blocker, Boxes};
use crate::base::{Audience, ComponentRules, SectionType, descriptors::described_as};

/// Blocks the way for as long as an entity has it, as walls on the tiles that it overlaps would.
/// On a 3D map it is a box, which blocks only the storey that it is on.
///
/// It does not depend on the entity's `Position`; to move it, insert another. Every client is sent
/// it, and it is saved with an entity that is saved.
#[derive(Component, Clone, Copy, PartialEq, prost::Message)]
#[component(immutable, on_insert = add_to_terrain, on_discard = remove_from_terrain)]
pub struct Blocks {
    /// Its centre, to the right.
    #[prost(float, tag = "1")]
    pub x: f32,
    /// Its centre, down the map.
    #[prost(float, tag = "2")]
    pub z: f32,
    /// Its extent along x.
    #[prost(float, tag = "3")]
    pub width: f32,
    /// Its extent along z.
    #[prost(float, tag = "4")]
    pub height: f32,
    /// The height of its centre, on a 3D map.
    #[prost(float, tag = "5")]
    pub y: f32,
    /// Its extent upwards, on a 3D map. With 0, it blocks the floor that it lies on.
    #[prost(float, tag = "6")]
    pub rise: f32,
}

described_as!(Blocks, builtin::Blocks);

impl Blocks {
    /// A rectangle with its centre `at` a point.
    pub const fn rect(at: Point, size: Point) -> Self {
        Self {
            x: at.x,
            z: at.z,
            width: size.x,
            height: size.z,
            y: at.y,
            rise: size.y,
        }
    }

    pub(crate) fn obstacle(&self) -> Obstacle {
        Obstacle {
            centre: Point::xyz(self.x, self.y, self.z),
            size: Point::xyz(self.width, self.rise, self.height),
        }
    }
}

impl From<Area> for Blocks {
    fn from(area: Area) -> Self {
        let Obstacle { centre, size } = area.solid();
        Self::rect(centre, size)
    }
}

fn add_to_terrain(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    if let Some(obstacle) = world.get(entity).map(Blocks::obstacle)
        && let Some(mut info) = world.get_resource_mut::<WorldInfo>()
    {
        info.terrain_mut().add_obstacle(obstacle);
        if info.map().mesh.is_some()
            && let Some(mut boxes) = world.get_resource_mut::<Boxes>()
        {
            boxes.add(Blocker::Entity(entity), obstacle);
        }
    }
}

fn remove_from_terrain(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    if let Some(obstacle) = world.get(entity).map(Blocks::obstacle)
        && let Some(mut info) = world.get_resource_mut::<WorldInfo>()
    {
        info.terrain_mut().remove_obstacle(obstacle);
        if info.map().mesh.is_some()
            && let Some(mut boxes) = world.get_resource_mut::<Boxes>()
        {
            boxes.remove(Blocker::Entity(entity), obstacle);
        }
    }
}

pub(super) fn add(app: &mut App) {
    app.init_resource::<Boxes>();
    ComponentRules::<Blocks>::new(Audience::Everyone).declare(app);
    SectionType::companion("evershard.blocks", Blocks::clone, |blocks| blocks).declare(app);
}
