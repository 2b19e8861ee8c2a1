//! A world as a function: `(state, inbox) -> (state, outbox)`, once a tick.
//!
//! [`HostedWorld`] is the host beneath the plugins. It owns claims, releases and commits, and
//! it never awaits, reads a clock or opens a socket.

mod arrival;
mod batches;
mod blame;
pub(crate) mod commits;
mod exchange;
mod handover;
mod inbox;
pub(crate) mod links;
mod pause;
mod plugin_set;
mod probe;
mod requests;
mod seats;
pub(crate) mod sections;
#[cfg(test)]
mod tests;
mod trial;

use std::{collections::BTreeMap, ops::ControlFlow, panic::AssertUnwindSafe, time::Duration};

use bevy_ecs::prelude::*;
pub(crate) use blame::Blame;
use evershard_protocol::{
    ids::{CharacterId, Epoch, WorldId},
    proto::{
        game::CloseReason,
        node::Done,
        placement::WorldReport,
        relay::dismissed::Next,
        store::{PluginRules, WorldLoaded},
    },
};
pub use exchange::{GatewayId, Halt, Input, Outbox, Quest, Request};
pub use probe::{Occupancy, Probe, Seen, Ticked};
pub use trial::try_plugin_change;
pub(crate) use trial::{LetterTypes, with_rule};

use self::{
    commits::{Commits, SaveSchedule},
    links::{Links, close},
    pause::Pause,
    plugin_set::PluginSet,
    seats::{Departure, Scene, Seats},
    sections::{Forgotten, Sections, Unrestored, WorldSections},
};
use crate::{
    GameSpec,
    basics::{
        LeaveCause, StableId, WorldControl, WorldInfo, WorldRandom,
        stable_id::{IdRegistry, Identified},
        travel::Arrival,
    },
    game_spec::{BASICS, PERSISTENCE, REPLICATION},
    handlers::Deliveries,
    persistence::{self, retired},
    recording::Recorder,
    services::{
        channels::Airwaves,
        ledger::{self, Saving},
        matches::Match,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Life {
    Open,
    /// Everyone is sent away.
    ShuttingDown,
    /// Nobody is here, and the last commit is yet to be acknowledged.
    Stopping,
    /// It lets nobody in, and commits at every chance until one commit can be its last.
    HandingOver {
        deadline: u64,
    },
    /// The last commit of a hand-over is yet to be acknowledged.
    Frozen,
}

/// One epoch of one world.
pub struct HostedWorld {
    game_spec: GameSpec,
    epoch: Epoch,
    world: World,
    plugins: PluginSet,
    seats: Seats,
    commits: Commits,
    life: Life,
    pause: Option<Pause>,
    /// To follow after this tick, which saves what the plugins that go have changed.
    next_rules: Option<PluginRules>,
    /// The revision whose plugins have all run a tick.
    proven_revision: u64,
    /// Where each character that waits for its destination is to arrive there.
    teleports: BTreeMap<CharacterId, Arrival>,
    last_occupied_tick: u64,
    wants_reload: bool,
    recorder: Option<Recorder>,
}

impl HostedWorld {
    /// Makes a world from what the store has. `seed` must differ from that of every other load.
    /// It fails if a running plugin cannot read one of the world's own sections.
    pub fn load(game_spec: &GameSpec, loaded: WorldLoaded, seed: u64) -> Result<Self, String> {
        let removed = trial::sections_of_removed_plugins(game_spec, &loaded);
        Self::build(game_spec, loaded, seed, removed)
    }

    /// `removed` are the sections of plugins that the world ran once.
    fn build(
        game_spec: &GameSpec,
        loaded: WorldLoaded,
        seed: u64,
        removed: Vec<persistence::SectionType>,
    ) -> Result<Self, String> {
        let row = loaded.world.ok_or("the world is closed")?;
        let map = game_spec
            .maps
            .get(&row.map)
            .ok_or_else(|| format!("this space has no map named {:?}", row.map))?;
        let mut world = World::new();
        world.insert_resource(WorldInfo::new(WorldId(row.id), map.clone(), game_spec));
        world.insert_resource(IdRegistry::new(seed));
        world.insert_resource(WorldRandom::new(seed));
        world.init_resource::<WorldControl>();
        world.init_resource::<Links>();
        world.init_resource::<SaveSchedule>();
        world.init_resource::<WorldSections>();
        world.init_resource::<Forgotten>();
        world.init_resource::<Blame>();
        persistence::prepare(&mut world);
        ledger::add(&mut world);
        world.init_resource::<Airwaves>();
        Deliveries::count_as_harmless::<Airwaves>(&mut world);
        Deliveries::count_as_harmless::<SaveSchedule>(&mut world);
        if let Some(terms) = row.terms {
            world.insert_resource(Match::new(&row.instance, terms, map.row.capacity));
        }
        let plugins = PluginSet::new(&mut world, game_spec);
        let grace_ticks = world.resource::<WorldInfo>().ticks_in(game_spec.grace);
        let rules = loaded.plugins.unwrap_or_default();
        let mut hosted = Self {
            game_spec: game_spec.clone(),
            epoch: Epoch(row.epoch),
            world,
            plugins,
            seats: Seats::new(grace_ticks),
            commits: Commits::default(),
            life: Life::Open,
            pause: None,
            next_rules: None,
            proven_revision: rules.revision,
            teleports: BTreeMap::new(),
            last_occupied_tick: 0,
            wants_reload: false,
            recorder: None,
        };
        hosted.follow_rules(&rules);
        if let Some(problem) = hosted.plugins.problem(BASICS) {
            return Err(problem.clone());
        }
        retired::retire(&mut hosted.world, removed);
        let restore = AssertUnwindSafe(|| {
            for saved in loaded.entities {
                let sections = Sections::loaded(saved.sections);
                match saved.entity {
                    0 => hosted.world.insert_resource(WorldSections(sections)),
                    id => drop(hosted.world.spawn((
                        Identified(StableId { id }),
                        sections,
                        Unrestored,
                    ))),
                }
            }
            let (seats, mut scene) = hosted.scene();
            loaded
                .characters
                .into_iter()
                .for_each(|held| seats.reseat(&mut scene, held));
        });
        std::panic::catch_unwind(restore)
            .map_err(|_| "an observer panicked while the world was loading")?;
        sections::check_world(&hosted.world)?;
        Ok(hosted)
    }

    /// Runs one tick. The stopwatch only measures the plugins.
    pub fn tick(
        &mut self,
        inbox: Vec<Input>,
        stopwatch: &dyn Fn() -> Duration,
    ) -> Result<Outbox, Halt> {
        let Some(mut recorder) = self.recorder.take().filter(|it| !it.has_ended()) else {
            return self.guarded_tick(inbox, stopwatch);
        };
        recorder.before_tick(&inbox);
        let outcome = self.guarded_tick(inbox, stopwatch);
        recorder.after_tick(self, &outcome);
        self.recorder = Some(recorder);
        outcome
    }

    /// Only before the first tick, since a replay starts from the load.
    pub(crate) fn record_with(&mut self, recorder: Recorder) {
        self.recorder = Some(recorder);
    }

    pub(crate) fn running_plugins(&self) -> impl Iterator<Item = String> {
        self.plugins.host.running().map(|status| status.name)
    }

    fn guarded_tick(
        &mut self,
        inbox: Vec<Input>,
        stopwatch: &dyn Fn() -> Duration,
    ) -> Result<Outbox, Halt> {
        // The host spawns and despawns characters outside any system, and that runs observers.
        std::panic::catch_unwind(AssertUnwindSafe(|| self.run_tick(inbox, stopwatch)))
            .unwrap_or_else(|panic| {
                Err(self
                    .plugins
                    .host
                    .blame_panic(&self.world, panic, BASICS)
                    .into())
            })
    }

    /// Lets a tick with thousands of clients use this many threads. The result is the same.
    pub fn use_threads(&mut self, threads: usize) {
        self.world.resource_mut::<WorldInfo>().threads = threads.max(1);
    }

    /// The Bevy world, between two ticks.
    pub fn world(&self) -> &World {
        &self.world
    }

    /// The Bevy world, between two ticks.
    pub fn world_mut(&mut self) -> &mut World {
        &mut self.world
    }

    /// What appmgr wants to know. Overruns and durations are left for whoever keeps time.
    pub fn report(&self) -> WorldReport {
        let info = self.info();
        WorldReport {
            world: info.id().0,
            epoch: self.epoch.0,
            map: info.map().row.name.clone(),
            players: self.seats.present().count() as u32,
            empty_ms: (info.tick() - self.last_occupied_tick) * 1000 / u64::from(info.tick_hz()),
            tick: info.tick(),
            tick_hz: info.tick_hz(),
            rules_revision: self.proven_revision,
            plugins: self.plugins.report(&self.world),
            ..WorldReport::default()
        }
    }

    /// The revision of the rules that the world follows, and has ticked under.
    pub fn rules_revision(&self) -> u64 {
        self.proven_revision
    }

    /// Whether it stops only to be loaded again, with a plugin that cannot join a running world.
    pub fn wants_reload(&self) -> bool {
        self.wants_reload
    }

    /// Whether it has agreed to stop.
    pub fn is_stopping(&self) -> bool {
        self.life != Life::Open
    }

    fn info(&self) -> &WorldInfo {
        self.world.resource()
    }

    fn scene(&mut self) -> (&mut Seats, Scene<'_>) {
        (
            &mut self.seats,
            Scene {
                world: &mut self.world,
                commits: &mut self.commits,
            },
        )
    }

    fn run_tick(
        &mut self,
        inbox: Vec<Input>,
        stopwatch: &dyn Fn() -> Duration,
    ) -> Result<Outbox, Halt> {
        let inbox = match self.pause_if_backed_up(inbox) {
            ControlFlow::Continue(inbox) => inbox,
            ControlFlow::Break(outbox) => return Ok(outbox),
        };
        let tick = self.world.resource_mut::<WorldInfo>().advance();
        self.world.resource_mut::<Links>().begin_tick(tick);
        inbox
            .into_iter()
            .try_for_each(|input| self.receive(input))?;
        let mut outbox = Outbox::default();
        if self.commits.is_finished() {
            outbox.stopped = true;
            self.say_farewell();
        } else if !self.is_frozen() {
            self.run_plugins(tick, stopwatch, &mut outbox)?;
            self.freeze_if_ready(tick, &outbox);
        }
        let id = self.info().id();
        outbox.batches = self
            .world
            .resource_mut::<Links>()
            .finish_tick(id.0, self.epoch.0);
        Ok(outbox)
    }

    fn run_plugins(
        &mut self,
        tick: u64,
        stopwatch: &dyn Fn() -> Duration,
        outbox: &mut Outbox,
    ) -> Result<(), Halt> {
        self.seat_and_unseat();
        self.commits.schedule(&mut self.world);
        self.plugins.host.tick(&mut self.world, tick, stopwatch)?;
        Blame::check(&mut self.world, &self.plugins.host)?;
        if !self.wants_reload() {
            self.proven_revision = self.plugins.revision;
        }
        self.show_to_probe(tick);
        // `persistence` makes the cut if it runs.
        if !self.world.resource::<Saving>().0 && self.world.resource::<SaveSchedule>().is_due() {
            commits::cut(&mut self.world);
        }
        let mut durable = std::mem::take(&mut self.world.resource_mut::<Links>().durable);
        // A call that came after the cut may tell of something that this tick's commit lacks.
        if !self.world.resource::<SaveSchedule>().has_latecomers() {
            self.commits.hold(std::mem::take(&mut durable));
        }
        let (seats, mut scene) = self.scene();
        seats.release_departing(&mut scene);
        if let Some(rules) = self.next_rules.take() {
            self.change_plugins(&rules);
        }
        outbox.commit = self.commits.poll(&mut self.world, self.epoch.0);
        self.commits.hold(durable);
        outbox.requests = self.take_requests();
        if !self.seats.is_empty() {
            self.last_occupied_tick = tick;
        }
        Ok(())
    }

    fn seat_and_unseat(&mut self) {
        let life = self.life;
        let (seats, mut scene) = self.scene();
        match life {
            Life::Open => {
                seats.admit(&mut scene);
                seats.end_grace_periods(&mut scene);
            }
            Life::HandingOver { .. } | Life::Frozen => {}
            Life::Stopping => seats.refuse_waiting(&mut scene, &Next::Reroute(Done {})),
            Life::ShuttingDown => {
                let (reason, message) = (CloseReason::ShuttingDown, "the server is shutting down");
                seats.refuse_waiting(&mut scene, &Next::Close(close(reason, message)));
                if seats.is_empty() {
                    return self.begin_stopping();
                }
                for (character, _) in seats.present().collect::<Vec<_>>() {
                    seats.depart(
                        &mut scene,
                        character,
                        Departure::closing(LeaveCause::ShutDown, reason, message),
                    );
                }
            }
        }
    }

    fn begin_stopping(&mut self) {
        self.life = Life::Stopping;
        self.commits.finish();
    }

    fn follow_rules(&mut self, rules: &PluginRules) {
        let map = self.info().map().clone();
        let former = retired::declared_types(&self.world);
        self.plugins
            .follow(&mut self.world, &self.game_spec, &map, rules);
        retired::retire(&mut self.world, former);
        crate::authority::follow_plugins(&mut self.world);
        self.world.resource_mut::<Saving>().0 = self.plugins.host.is_running(PERSISTENCE);
    }

    /// Every section is up to date at this point.
    fn change_plugins(&mut self, rules: &PluginRules) {
        let replicated = self.plugins.host.is_running(REPLICATION);
        self.follow_rules(rules);
        let views_are_void = replicated != self.plugins.host.is_running(REPLICATION);
        let (seats, mut scene) = self.scene();
        for (character, entity) in seats.present().collect::<Vec<_>>() {
            if let Err(why) = arrival::recheck(scene.world, entity) {
                let departure =
                    Departure::closing(LeaveCause::Kicked, CloseReason::CharacterRefused, &why);
                seats.depart(&mut scene, character, departure);
            } else if views_are_void {
                seats.drop_link(&mut scene, character, Some(Next::Reroute(Done {})));
            }
        }
        seats.release_departing(&mut scene);
        if self.plugins.needs_fresh_world && self.life == Life::Open {
            self.wants_reload = true;
            self.begin_handover();
        }
    }
}
