//! A world's load, and its tick.

use std::{
    mem::take,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use bevy_ecs::prelude::*;
use evershard_protocol::{
    actors::AddressError,
    ids::Epoch,
    proto::{
        game::CloseReason,
        node::Done,
        placement::WorldReport,
        relay::dismissed::Next,
        store::{PluginRules, WorldLoaded, WorldRow},
    },
};

use super::{
    Departure, Departures, entry,
    pause::Pause,
    plugin_set::{PluginSet, check_world},
    seats::Seats,
};
use crate::{
    Blame, Broadcasts, CORE, Declarations, GameSpec, Halt, Input, LeaveCause, Outbox, Rejection,
    Requests, SaveSchedule, Suspects, Ticked, WorldInfo,
    actor::ActorState,
    commits::{Commits, Ending},
    connections::{Connections, close},
    guarded,
    handlers::Deliveries,
    host::PluginHost,
    info::hooks,
    sections::{Sections, Unrestored, WorldSections},
    stable_id::{IdRegistry, Identified, StableId},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lifecycle {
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

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("the world is closed")]
    Closed,
    #[error("this space has no map named {0:?}")]
    NoSuchMap(String),
    #[error(transparent)]
    NoSuchKind(#[from] AddressError),
    #[error("an observer panicked while the world was loading")]
    ObserverPanicked,
    /// The core plugin failed, or a running plugin cannot read one of the world's own sections.
    #[error(transparent)]
    Rejected(#[from] Rejection),
}

/// Is shown all that goes into one epoch of a world, and all that comes out.
pub trait Monitor: Send + Sync {
    fn before_load(&self, game: &GameSpec, loaded: &WorldLoaded, seed: u64);
    fn before_tick(&self, inbox: &[Input]);
    /// Returns whether it wants to see more.
    fn after_tick(&self, world: &HostedWorld, outcome: &Result<Outbox, Halt>) -> bool;
    /// The world has ended outside a tick.
    fn end(&self, why: &str);
}

/// One epoch of one world.
pub struct HostedWorld {
    pub(super) world: World,
    pub(super) plugins: PluginSet,
    pub(super) seats: Seats,
    pub(super) lifecycle: Lifecycle,
    /// To follow after this tick, which saves what the plugins that go have changed.
    pub(super) next_rules: Option<PluginRules>,
    pause: Pause,
    /// The revision whose plugins have all run a tick.
    proven_revision: u64,
    last_occupied_tick: u64,
    wants_reload: bool,
    pub(super) monitor: Option<Arc<dyn Monitor>>,
    /// The wall clock at an actor's first tick, and at its latest.
    pub(super) actor_time: Option<Range<u64>>,
    pub(super) suspects: Option<Suspects>,
}

pub(super) fn is_in_use(seats: &Seats, world: &World) -> bool {
    !seats.is_empty() || hooks(world).any(|it| it.keeps_open(world))
}

fn blank_world(info: WorldInfo) -> World {
    let mut world = World::new();
    world.insert_resource(IdRegistry::new(info.seed));
    if info.is_actor() {
        world.init_resource::<ActorState>();
    }
    world.insert_resource(info);
    world.init_resource::<Connections>();
    world.init_resource::<Commits>();
    world.init_resource::<WorldSections>();
    world.init_resource::<Requests>();
    world.init_resource::<Departures>();
    world.init_resource::<Blame>();
    world.init_resource::<SaveSchedule>();
    world.init_resource::<Broadcasts>();
    Deliveries::count_as_harmless::<SaveSchedule>(&mut world);
    Deliveries::count_as_harmless::<Broadcasts>(&mut world);
    world
}

impl HostedWorld {
    /// Makes a world from what the store has. `seed` must differ from that of every other load.
    pub fn load(game: &GameSpec, loaded: WorldLoaded, seed: u64) -> Result<Self, LoadError> {
        let row = loaded.world.ok_or(LoadError::Closed)?;
        let rules = loaded.plugins.unwrap_or_default();
        let mut hosted = Self::with_plugins(game, row, &rules, seed)?;
        if let Some(kind) = hosted.info().actor_kind() {
            hosted.info().check_kind(kind)?;
        }
        let removed = hosted.declarations_of_removed(&rules);
        let (world, has_sections) = (&mut hosted.world, !loaded.entities.is_empty());
        world
            .resource_mut::<WorldInfo>()
            .clock
            .advance_to(loaded.now);
        world.resource_mut::<Declarations>().retire(removed);
        let restored = guarded(|| {
            for saved in loaded.entities {
                let sections = Sections::loaded(&saved.sections);
                match saved.entity {
                    0 => {
                        world.resource_mut::<WorldInfo>().clock.restore(&sections);
                        world.resource_mut::<WorldSections>().own = sections;
                    }
                    id => drop(world.spawn((Identified(StableId { id }), sections, Unrestored))),
                }
            }
            for held in loaded.characters {
                hosted.seats.reseat(world, held);
            }
        });
        restored.map_err(|_| LoadError::ObserverPanicked)?;
        check_world(world)?;
        if hosted.info().is_actor() {
            hosted.start_actor(has_sections);
        }
        Ok(hosted)
    }

    /// As [`load`](Self::load), for a world that is monitored from the start.
    pub fn load_monitored(
        game: &GameSpec,
        loaded: WorldLoaded,
        seed: u64,
        monitor: Arc<dyn Monitor>,
    ) -> Result<Self, LoadError> {
        monitor.before_load(game, &loaded, seed);
        let mut hosted = Self::load(game, loaded, seed)
            .inspect_err(|why| monitor.end(&format!("the world did not load: {why}")))?;
        hosted.monitor = Some(monitor);
        Ok(hosted)
    }

    pub(super) fn with_plugins(
        game: &GameSpec,
        row: WorldRow,
        rules: &PluginRules,
        seed: u64,
    ) -> Result<Self, LoadError> {
        let no_map = LoadError::NoSuchMap(row.map.clone());
        let info = WorldInfo::new(row, game, seed).ok_or(no_map)?;
        let order = game.catalog.iter().map(|it| it.name().to_owned()).collect();
        let (host, mut world) =
            PluginHost::new(move || blank_world(info.clone()), game.step(), order);
        let mut plugins = PluginSet::new(host);
        plugins.follow(&mut world, rules);
        if let Some(problem) = plugins.problems.remove(CORE) {
            return Err(problem.into());
        }
        Ok(Self {
            world,
            plugins,
            seats: Seats::default(),
            lifecycle: Lifecycle::Open,
            next_rules: None,
            pause: Pause::default(),
            proven_revision: rules.revision,
            last_occupied_tick: 0,
            wants_reload: false,
            monitor: None,
            actor_time: None,
            suspects: None,
        })
    }

    /// Runs one tick. The stopwatch only measures the plugins.
    pub fn tick(
        &mut self,
        inbox: Vec<Input>,
        stopwatch: &dyn Fn() -> Duration,
    ) -> Result<Outbox, Halt> {
        let monitor = self.monitor.take().inspect(|it| it.before_tick(&inbox));
        let suspects = self.suspects_in(&inbox);
        // Characters are spawned and despawned outside any system, and that runs observers.
        let outcome = catch_unwind(AssertUnwindSafe(|| self.run_tick(inbox, stopwatch)));
        let blame = |panic| self.plugins.host.blame_panic(&self.world, panic, CORE);
        let outcome = outcome.unwrap_or_else(|panic| Err(blame(panic).into()));
        if let Err(Halt::Panicked(panic)) = &outcome {
            self.note_suspects(panic, suspects);
        }
        self.monitor = monitor.filter(|it| it.after_tick(self, &outcome));
        outcome
    }

    /// Lets a tick with thousands of clients use this many threads. The result is the same.
    pub fn use_threads(&mut self, threads: usize) {
        self.world.resource_mut::<WorldInfo>().threads = threads.max(1);
    }

    /// The Bevy world, between two ticks.
    pub fn world(&self) -> &World {
        &self.world
    }

    pub fn world_mut(&mut self) -> &mut World {
        &mut self.world
    }

    pub fn info(&self) -> &WorldInfo {
        self.world.resource()
    }

    pub fn running_plugins(&self) -> impl Iterator<Item = &str> {
        self.plugins.host.running().map(|plugin| plugin.spec.name())
    }

    /// What appmgr wants to know. Overruns and durations are left for whoever keeps time.
    pub fn report(&self) -> WorldReport {
        let info = self.info();
        WorldReport {
            world: info.row.id,
            epoch: info.row.epoch,
            map: info.row.map.clone(),
            actor: info
                .row
                .actor()
                .map(|it| it.to_string())
                .unwrap_or_default(),
            players: self.seats.present_count() as u32,
            empty_ms: (info.tick() - self.last_occupied_tick) * 1000 / u64::from(info.tick_hz()),
            tick: info.tick(),
            tick_hz: info.tick_hz(),
            rules_revision: self.proven_revision,
            plugins: self.plugins.report(&self.world),
            data: self.plugins.data.clone(),
            ..WorldReport::default()
        }
    }

    /// Whether it stops only to be loaded again, with a plugin that cannot join a running world.
    pub fn wants_reload(&self) -> bool {
        self.wants_reload
    }

    /// Whether it has agreed to stop.
    pub fn is_stopping(&self) -> bool {
        self.lifecycle != Lifecycle::Open
    }

    /// Whether its plugins have changed since they last ran.
    pub(super) fn has_new_plugins(&self) -> bool {
        self.proven_revision != self.plugins.revision && !self.wants_reload
    }

    fn run_tick(
        &mut self,
        inbox: Vec<Input>,
        stopwatch: &dyn Fn() -> Duration,
    ) -> Result<Outbox, Halt> {
        let mut outbox = Outbox::default();
        if let Some(inbox) = self.pause.filter(&mut self.world, inbox) {
            let tick = self.info().tick() + 1;
            self.world.resource_mut::<WorldInfo>().tick = tick;
            self.world.resource_mut::<Connections>().batches.tick = tick;
            let is_about_commits = Self::is_about_commits(&inbox);
            inbox.into_iter().try_for_each(|it| self.receive(it))?;
            if self.world.resource::<Commits>().is_finished() {
                outbox.stopped = true;
                self.announce_move();
            } else if !(self.is_frozen() || is_about_commits && self.is_resting()) {
                self.run_plugins(tick, stopwatch)?;
                outbox = self.finish_tick();
                self.freeze_if_ready(&outbox);
            }
            self.finish_actor_tick(&mut outbox);
        }
        let WorldRow { id, epoch, .. } = self.info().row;
        if let Some(chunks) = self.info().map().chunks().cloned() {
            (self.world.resource_mut::<Connections>()).send_chunks(&chunks);
        }
        outbox.batches = (self.world.resource_mut::<Connections>()).finish_tick(id, epoch);
        Ok(outbox)
    }

    fn run_plugins(&mut self, tick: u64, stopwatch: &dyn Fn() -> Duration) -> Result<(), Halt> {
        self.seat_and_unseat();
        Commits::schedule(&mut self.world);
        match self.begin_actor_tick() {
            Some(elapsed) => (self.plugins.host).tick_between(&mut self.world, elapsed, stopwatch),
            None => self.plugins.host.tick(&mut self.world, tick, stopwatch),
        }?;
        Blame::check(&mut self.world, &self.plugins.host)?;
        if !self.wants_reload {
            self.proven_revision = self.plugins.revision;
        }
        if let Some(probe) = self.info().game.probe.clone()
            && !self.info().is_scratch()
        {
            probe(Ticked {
                id: self.info().id(),
                epoch: Epoch(self.info().row.epoch),
                tick,
                commit: (self.world.resource::<SaveSchedule>().is_cut())
                    .then(|| self.world.resource::<Commits>().seq + 1),
                occupants: self.seats.present(),
                world: &mut self.world,
            });
        }
        Ok(())
    }

    /// Does what the plugins have asked for, and gathers all but the batches.
    fn finish_tick(&mut self) -> Outbox {
        let mut durable = take(&mut self.world.resource_mut::<Connections>().durable);
        // A call that came after the cut may tell of something that this tick's commit lacks.
        if !self.world.resource::<SaveSchedule>().is_wanted_again() {
            (self.world.resource_mut::<Commits>()).hold(take(&mut durable));
        }
        self.seats.release_departing(&mut self.world);
        if let Some(rules) = self.next_rules.take() {
            self.change_plugins(&rules);
        }
        let commit = Commits::poll(&mut self.world);
        self.world.resource_mut::<Commits>().hold(durable);
        self.begin_departures();
        for (character, close) in take(&mut self.world.resource_mut::<Connections>().evictions) {
            (self.seats).drop_connection(&mut self.world, character, Some(Next::Close(close)));
        }
        if is_in_use(&self.seats, &self.world) {
            self.last_occupied_tick = self.info().tick();
        }
        Outbox {
            commit,
            requests: self.world.resource::<Requests>().take_outgoing(),
            broadcasts: take(&mut self.world.resource_mut()),
            ..Outbox::default()
        }
    }

    pub(super) fn begin_departures(&mut self) {
        let (seats, world) = (&mut self.seats, &mut self.world);
        let Departures {
            singles, groups, ..
        } = take(&mut *world.resource_mut());
        for (character, departure) in singles {
            seats.depart(world, character, departure);
        }
        for group in groups {
            if !group.members.iter().all(|(it, _)| seats.is_steady(*it)) {
                (group.on_failure)(world);
                continue;
            }
            for (character, departure) in group.members {
                seats.depart(world, character, departure);
            }
        }
    }

    fn seat_and_unseat(&mut self) {
        let (seats, world) = (&mut self.seats, &mut self.world);
        match self.lifecycle {
            Lifecycle::Open => {
                seats.admit(world);
                seats.end_grace_periods(world);
            }
            Lifecycle::HandingOver { .. } | Lifecycle::Frozen => {}
            Lifecycle::Stopping => seats.refuse_waiting(world, &Next::Reroute(Done {})),
            Lifecycle::ShuttingDown => {
                let (reason, message) = (CloseReason::ShuttingDown, "the server is shutting down");
                seats.refuse_waiting(world, &Next::Close(close(reason, message)));
                if seats.is_empty() {
                    return self.begin_stopping();
                }
                for present in seats.present() {
                    let departure = Departure::closing(LeaveCause::ShutDown, reason, message);
                    seats.depart(world, present.character, departure);
                }
            }
        }
    }

    pub(super) fn begin_stopping(&mut self) {
        self.lifecycle = Lifecycle::Stopping;
        self.world.resource_mut::<Commits>().ending = Ending::LastIsDue;
    }

    /// Every section is up to date at this point.
    fn change_plugins(&mut self, rules: &PluginRules) {
        let (seats, world) = (&mut self.seats, &mut self.world);
        let filled_views = self.plugins.fills_views();
        self.plugins.follow(world, rules);
        for present in seats.present() {
            if let Err(Rejection(why)) = entry::recheck(world, present.entity) {
                let departure =
                    Departure::closing(LeaveCause::Kicked, CloseReason::CharacterRefused, &why);
                seats.depart(world, present.character, departure);
            } else if filled_views != self.plugins.fills_views() {
                seats.drop_connection(world, present.character, Some(Next::Reroute(Done {})));
            }
        }
        seats.release_departing(world);
        if self.plugins.needs_fresh_world && self.lifecycle == Lifecycle::Open {
            self.wants_reload = true;
            self.begin_handover();
        }
    }
}
