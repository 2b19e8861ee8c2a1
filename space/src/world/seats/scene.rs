use bevy_ecs::prelude::*;
use evershard_protocol::proto::relay::{Full, dismissed::Next};

use super::Applicant;
use crate::{
    basics::WorldInfo,
    world::{commits::Commits, links::Links},
};

/// What a change of seats touches.
pub(in crate::world) struct Scene<'a> {
    pub world: &'a mut World,
    pub commits: &'a mut Commits,
}

impl Scene<'_> {
    pub fn links(&mut self) -> Mut<'_, Links> {
        self.world.resource_mut()
    }

    pub fn full(&self) -> Full {
        let info = self.world.resource::<WorldInfo>();
        Full {
            map: info.map().row.name.clone(),
            dungeon: info.is_dungeon(),
        }
    }

    pub fn dismiss(&mut self, applicant: Applicant, next: Next) {
        if let Some(address) = applicant.address {
            self.links().batches.dismiss(address, next);
        }
    }
}
