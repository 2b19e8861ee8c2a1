use std::collections::BTreeMap;

use evershard_protocol::proto::placement::Broadcast;

use super::{client::TestClient, store::TestStore};
use crate::prelude::*;

type JobStub = Box<dyn FnMut(&[u8]) -> Reply>;

/// Runs a game's plugins tick by tick, and shows what each client really decoded.
///
/// A call or a move takes effect in the next tick, and is in the clients' views once that tick
/// has run. A commit is answered in the tick after it was sent, so a durable call takes two.
pub struct TestWorld {
    pub(crate) game: GameSpec,
    pub(crate) map: String,
    pub(crate) seed: u64,
    pub(crate) recovers: bool,
    pub(crate) hosted: HostedWorld,
    pub(crate) store: TestStore,
    pub(crate) inbox: Vec<Input>,
    pub(crate) clients: Vec<TestClient>,
    /// Ticks since the test began, across reloads.
    pub(crate) ticks: u64,
    pub(crate) jobs: Vec<(u64, JobFuture)>,
    pub(crate) job_stubs: BTreeMap<&'static str, JobStub>,
    pub(crate) panics: Vec<PluginPanic>,
    pub(crate) strikes: strikes::Strikes,
    pub(crate) published: Vec<Broadcast>,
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
        let all = query.iter(self.world());
        all.map(|(entity, value)| (entity, value.clone())).collect()
    }
}
