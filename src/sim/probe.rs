//! Reaches into each world after its plugins have run: to show it to the checkers, and to meddle.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use bevy_app::{App, PostUpdate};
use bevy_ecs::prelude::*;
use evershard_protocol::ids::{CharacterId, Epoch, NetId, WorldId};
use evershard_space::{
    Destination, PluginSpec, WorldControl,
    world::{Seen, Ticked},
};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    Machine,
    checks::{Checks, Observation},
};

/// The plugin that panics on request.
pub const SABOTEUR: &str = "saboteur";
/// A view that is older than this is not being fed.
const KEPT_SIGHTS: Duration = Duration::from_secs(1);

pub struct Probe {
    checks: Arc<Checks>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    panics: BTreeSet<WorldId>,
    teleports: BTreeMap<CharacterId, Destination>,
    last_ticks: BTreeMap<(WorldId, Epoch), Instant>,
    /// Oldest first, while they are wanted.
    sights: Option<VecDeque<Sight>>,
}

struct Sight {
    taken: Instant,
    of: (CharacterId, WorldId, u64),
    entities: BTreeMap<NetId, Seen>,
}

#[derive(Resource)]
struct Fuse;

pub fn saboteur() -> PluginSpec {
    fn explode(fuse: Option<Res<Fuse>>) {
        if fuse.is_some() {
            // Past the panic hook, which counts a panic as a violation.
            std::panic::resume_unwind(Box::new("a simulated fault"));
        }
    }
    PluginSpec::new(SABOTEUR, |app: &mut App| {
        app.add_systems(PostUpdate, explode);
    })
}

impl Probe {
    pub fn new(checks: Arc<Checks>) -> Arc<Self> {
        let state = Mutex::default();
        Arc::new(Self { checks, state })
    }

    pub fn visit(&self, space: Machine, ticked: Ticked<'_>) {
        self.checks.observe(Observation::Ticked(space, &ticked));
        let (state, now) = (&mut *self.state.lock(), Instant::now());
        state.last_ticks.insert((ticked.id, ticked.epoch), now);
        if let Some(sights) = &mut state.sights
            && self.checks.saved().is_current(ticked.id, ticked.epoch)
        {
            sights.retain(|sight| sight.taken + KEPT_SIGHTS >= now);
            sights.extend(ticked.occupants.iter().filter_map(|occupant| {
                Some(Sight {
                    taken: now,
                    of: (occupant.character, ticked.id, ticked.tick),
                    entities: ticked.sight(occupant.character)?,
                })
            }));
        }
        if state.panics.remove(&ticked.id) {
            ticked.world.insert_resource(Fuse);
        }
        for occupant in &ticked.occupants {
            if let Some(destination) = state.teleports.remove(&occupant.character) {
                let mut control = ticked.world.resource_mut::<WorldControl>();
                control.teleport(occupant.entity, destination);
            }
        }
    }

    pub fn panic_in(&self, world: WorldId) {
        self.state.lock().panics.insert(world);
    }

    pub fn teleport(&self, character: CharacterId, destination: Destination) {
        self.state.lock().teleports.insert(character, destination);
    }

    /// Forgets the meddling that has not found its world or character yet.
    pub fn stand_down(&self) {
        let state = &mut *self.state.lock();
        state.panics.clear();
        state.teleports.clear();
    }

    pub fn record_sights(&self, wanted: bool) {
        self.state.lock().sights = wanted.then(VecDeque::new);
    }

    /// What a current world meant a character's client to have at a recent tick.
    pub fn sight(
        &self,
        character: CharacterId,
        world: WorldId,
        tick: u64,
    ) -> Option<BTreeMap<NetId, Seen>> {
        let state = self.state.lock();
        let mut sights = state.sights.iter().flatten();
        let sight = sights.rfind(|sight| sight.of == (character, world, tick))?;
        (sight.taken.elapsed() <= KEPT_SIGHTS).then(|| sight.entities.clone())
    }

    pub fn ticking_within(&self, span: Duration) -> Vec<(WorldId, Epoch)> {
        let last_ticks = &mut self.state.lock().last_ticks;
        last_ticks.retain(|_, last| last.elapsed() <= span);
        last_ticks.keys().copied().collect()
    }
}
