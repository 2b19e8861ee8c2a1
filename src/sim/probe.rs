//! Visits each world after every tick: shows it to the checkers, and injects panics and teleports.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use bevy_app::{App, PostUpdate};
use bevy_ecs::prelude::*;
use evershard_kernel::{PluginSpec, Ticked, WorldInfo};
use evershard_plugins::{
    base::{Destination, Position, WorldControl},
    replication::Seen,
};
use evershard_protocol::{
    ids::{CharacterId, Epoch, NetId, WorldId},
    terrain::Point,
};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    Machine,
    checks::{Checks, Observation},
};

/// How long expected views are kept. A client that lags by more is no longer being updated.
const VIEW_LIFETIME: Duration = Duration::from_secs(1);

pub struct Probe {
    checks: Arc<Checks>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    panics: BTreeSet<WorldId>,
    teleports: BTreeMap<CharacterId, Destination>,
    last_ticks: BTreeMap<(WorldId, Epoch), Instant>,
    /// Oldest first. `None` unless they are being recorded.
    views: Option<VecDeque<ExpectedView>>,
    /// While views are recorded: each current region's map, and where its own entities are.
    primaries: BTreeMap<WorldId, (String, BTreeMap<NetId, Point>)>,
}

struct ExpectedView {
    taken: Instant,
    /// The viewer, its world and the tick.
    of: (CharacterId, WorldId, u64),
    entities: BTreeMap<NetId, Seen>,
}

#[derive(Resource)]
struct PanicRequested;

/// Panics in the tick after [`PanicRequested`] is inserted.
pub fn panic_plugin() -> PluginSpec {
    fn panic_if_requested(request: Option<Res<PanicRequested>>) {
        if request.is_some() {
            // This skips the panic hook, which would count it as a violation.
            std::panic::resume_unwind(Box::new("a simulated fault"));
        }
    }
    PluginSpec::new("simulated-panic", |app: &mut App| {
        app.add_systems(PostUpdate, panic_if_requested);
    })
}

impl Probe {
    pub fn new(checks: Arc<Checks>) -> Arc<Self> {
        let state = Mutex::default();
        Arc::new(Self { checks, state })
    }

    pub fn visit(&self, space: Machine, ticked: Ticked<'_>) {
        // A new script is tried in one.
        if ticked.world.resource::<WorldInfo>().is_scratch() {
            return;
        }
        self.checks.observe(Observation::Ticked(space, &ticked));
        let (state, now) = (&mut *self.state.lock(), Instant::now());
        state.last_ticks.insert((ticked.id, ticked.epoch), now);
        if let Some(views) = &mut state.views
            && self.checks.saved().is_current(ticked.id, ticked.epoch)
        {
            let info = ticked.world.resource::<WorldInfo>();
            if info.region().is_some() {
                let entities = ticked.world.iter_entities();
                let places = entities
                    .filter_map(|it| Some((ticked.id_of(it.id())?, it.get::<Position>()?.point())));
                state
                    .primaries
                    .insert(ticked.id, (info.row.map.clone(), places.collect()));
            }
            views.retain(|view| view.taken + VIEW_LIFETIME >= now);
            views.extend(ticked.occupants.iter().filter_map(|occupant| {
                Some(ExpectedView {
                    taken: now,
                    of: (occupant.character, ticked.id, ticked.tick),
                    entities: evershard_plugins::replication::intended_view(
                        ticked.world,
                        occupant.character,
                    )?,
                })
            }));
        }
        if state.panics.remove(&ticked.id) {
            ticked.world.insert_resource(PanicRequested);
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

    /// Cancels the panics and teleports that have not happened yet.
    pub fn cancel_requests(&self) {
        let state = &mut *self.state.lock();
        state.panics.clear();
        state.teleports.clear();
    }

    pub fn record_views(&self, wanted: bool) {
        self.state.lock().views = wanted.then(VecDeque::new);
    }

    /// What a current world meant a character's client to have at a recent tick.
    pub fn expected_view(
        &self,
        character: CharacterId,
        world: WorldId,
        tick: u64,
    ) -> Option<BTreeMap<NetId, Seen>> {
        let state = self.state.lock();
        let mut views = state.views.iter().flatten();
        let view = views.rfind(|view| view.of == (character, world, tick))?;
        (view.taken.elapsed() <= VIEW_LIFETIME).then(|| view.entities.clone())
    }

    /// Where the open regions of a map have their entities.
    pub fn primaries_on(&self, map: &str) -> BTreeMap<NetId, Point> {
        let (saved, state) = (self.checks.saved(), self.state.lock());
        let regions = (state.primaries.iter())
            .filter(|(world, it)| it.0 == map && saved.worlds.contains_key(world));
        regions.flat_map(|(_, it)| it.1.clone()).collect()
    }

    pub fn ticking_within(&self, span: Duration) -> Vec<(WorldId, Epoch)> {
        let last_ticks = &mut self.state.lock().last_ticks;
        last_ticks.retain(|_, last| last.elapsed() <= span);
        last_ticks.keys().copied().collect()
    }
}
