//! A world for tests: the real host and plugins, with no socket, thread or clock.

mod building;
mod disk;
mod ledgers;
mod line;
mod lockstep;
#[cfg(test)]
mod noise;
mod players;
mod plugins;
mod services;
mod ticking;

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use evershard_protocol::proto::placement::Broadcast;
pub use players::{Player, PlayerStatus};

use self::{disk::Disk, players::TestClient, ticking::PendingJob};
use crate::{
    GameSpec, PluginPanic,
    world::{HostedWorld, Input},
};

type JobStub = Box<dyn FnMut(&[u8]) -> Result<Vec<u8>, String>>;

/// Runs a game's plugins tick by tick, and shows what each client really decoded.
///
/// A call or a move takes effect in the next tick, and is in the clients' views once that tick
/// has run. A commit is answered in the tick after it was sent, so a durable call takes two.
pub struct TestWorld {
    game_spec: GameSpec,
    map: String,
    seed: u64,
    recovers: bool,
    hosted: HostedWorld,
    disk: Disk,
    inbox: Vec<Input>,
    clients: Vec<TestClient>,
    /// Ticks since the test began, across reloads.
    ticks: u64,
    jobs: Vec<PendingJob>,
    job_stubs: BTreeMap<&'static str, JobStub>,
    panics: Vec<PluginPanic>,
    published: Vec<Broadcast>,
}

impl TestWorld {
    /// The Bevy world, to look into.
    pub fn world(&self) -> &World {
        self.hosted.world()
    }

    /// The Bevy world, to set a scene in.
    pub fn world_mut(&mut self) -> &mut World {
        self.hosted.world_mut()
    }

    /// Spawns an entity on the server.
    pub fn spawn(&mut self, bundle: impl Bundle) -> Entity {
        self.world_mut().spawn(bundle).id()
    }

    /// Every `C` on the server, with its entity.
    pub fn all<C: Component + Clone>(&self) -> Vec<(Entity, C)> {
        let Some(mut query) = self.world().try_query::<(Entity, &C)>() else {
            return Vec::new();
        };
        query
            .iter(self.world())
            .map(|(entity, value)| (entity, value.clone()))
            .collect()
    }
}
