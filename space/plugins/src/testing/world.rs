use std::collections::{BTreeMap, BTreeSet};

use evershard_protocol::proto::{actors::Publication, placement::Broadcast};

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
    /// With `inbox` and `jobs`: the first world, or during a tick the one whose turn it is.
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
    /// The other worlds and the actors, by id.
    pub(super) others: BTreeMap<u64, Other>,
    pub(super) actors: BTreeMap<u64, ActorHost>,
    pub(super) follows_teleports: bool,
    /// The worlds that do not tick just now, by id.
    pub(crate) stalled: BTreeSet<u64>,
    /// The wall clock, in nanoseconds of Unix time.
    pub(super) clock: u128,
}

/// A world that waits for its turn.
pub(super) struct Other {
    pub hosted: HostedWorld,
    pub inbox: Vec<Input>,
    pub jobs: Vec<(u64, JobFuture)>,
}

/// What a space would keep of an actor.
#[derive(Default)]
pub(super) struct ActorHost {
    pub next_tick: Option<u64>,
    /// The test's tick at which it last ticked or was read.
    pub last_used: u64,
    pub topics: BTreeSet<String>,
    pub publication: Option<Publication>,
    /// For each question so far, the world and epoch that asked, and the id of its request.
    pub askers: Vec<(u64, u64, u64)>,
}

impl TestWorld {
    /// The first Bevy world, to look into.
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
