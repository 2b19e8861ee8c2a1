//! Adding and removing plugins, and the tick.

use std::{collections::BTreeSet, mem, ops::Range, sync::Arc, time::Duration};

use bevy_app::{First, MainScheduleOrder};
use bevy_ecs::{
    change_detection::{CheckChangeTicks, Tick},
    component::ComponentId,
    error::FallbackErrorHandler,
    message::MessageRegistry,
    prelude::*,
    schedule::{InternedScheduleLabel, ScheduleLabel},
    system::{RegisteredSystemDespawner, despawn_unused_registered_systems},
};
use bevy_time::Time;

use super::{
    Declarations, Panicked, PluginError, PluginPanic, PluginSpec,
    build::{BlankWorld, Build},
    fault::{self, FailureLog, Fault, guarded},
    part::{OwnedBy, despawn_unowned},
    phase,
    plan::{Cycle, Plan},
    resources::ResourceOwners,
    running::RunningPlugin,
    schedule::{MergedSchedule, Progress},
    snapshot::queues_written,
    timing::{StartupTracker, Timer},
};
use crate::on_demand::make_queues;

/// Runs the plugins of one world. Every method must be given that same `World`.
pub struct PluginHost {
    step: Duration,
    blank: BlankWorld,
    /// The names of the plugins whose order breaks ties.
    order: Vec<String>,
    /// In running order.
    plugins: Vec<RunningPlugin>,
    added: u64,
    /// The tick's schedules that have systems, in order.
    merged: Vec<MergedSchedule>,
    custom_labels: Vec<InternedScheduleLabel>,
    owners: ResourceOwners,
    progress: Arc<Progress>,
    /// The change ticks at which messages were last rotated, and the time before.
    rotations: Option<(Tick, Tick)>,
    failures: FailureLog,
    /// A panic while tidying up after a plugin, which the next tick reports.
    deferred_panic: Option<PluginPanic>,
}

/// A custom schedule may be the one to trigger Bevy's check, so the host learns of it by observer.
#[derive(Resource)]
struct DueCheck(CheckChangeTicks);

impl PluginHost {
    /// A host with no plugins and its world, for ticks that are `step` apart. `start` makes what
    /// the world has besides, and may be called again for a spare one.
    pub fn new(
        start: impl Fn() -> World + Send + Sync + 'static,
        step: Duration,
        order: Vec<String>,
    ) -> (Self, World) {
        let blank = Arc::new(move || {
            let mut world = start();
            world.init_resource::<Schedules>();
            world.init_resource::<Declarations>();
            world.init_resource::<MainScheduleOrder>();
            world.insert_resource(FallbackErrorHandler(fault::handle_error));
            world.init_resource::<MessageRegistry>();
            world.init_resource::<Time>();
            world
        });
        let mut world = blank();
        let progress = Arc::<Progress>::default();
        let seen = progress.clone();
        world
            .add_observer(move |add: On<Add<Observer>>| seen.new_observers.lock().push(add.entity));
        world.add_observer(|check: On<CheckChangeTicks>, mut commands: Commands| {
            commands.insert_resource(DueCheck(*check));
        });
        let host = Self {
            step,
            blank,
            order,
            plugins: Vec::new(),
            added: 0,
            merged: Vec::new(),
            custom_labels: Vec::new(),
            owners: ResourceOwners::default(),
            progress,
            rotations: None,
            failures: FailureLog::default(),
            deferred_panic: None,
        };
        (host, world)
    }

    /// Builds and finishes a plugin, which need not be in the catalog. Its `Startup` runs in the
    /// next tick.
    pub fn add(&mut self, world: &mut World, spec: &PluginSpec) -> Result<(), PluginError> {
        let name = spec.name().to_owned();
        spec.check_name()?;
        if self.is_running(&name) {
            return Err(PluginError::AlreadyRunning(name));
        }
        if let Some(need) = spec.needs.iter().find(|need| !self.is_running(need)) {
            let need = need.clone();
            return Err(PluginError::MissingNeed { plugin: name, need });
        }
        let outcome = self.guard_cleanup(&name, |host| host.build_and_install(world, spec));
        self.progress.new_observers.lock().clear();
        outcome.map_err(|panic| PluginError::of_build(&name, panic.into()))?
    }

    /// Removes a plugin's systems, observers and declarations, the entities that its build spawned
    /// and the resources that no other plugin uses. Components on other entities stay.
    pub fn remove(&mut self, world: &mut World, name: &str) -> Result<(), PluginError> {
        let plugin = name.to_owned();
        if !self.is_running(name) {
            return Err(PluginError::NotRunning(plugin));
        }
        let mut specs = self.plugins.iter().map(|other| &other.spec);
        if let Some(other) = specs.find(|other| other.needs.contains(&plugin)) {
            let by = other.name().to_owned();
            return Err(PluginError::Needed { plugin, by });
        }
        let others = self
            .plugins
            .iter()
            .filter(|other| other.spec.name() != name);
        let plan = self.plan(name, others.collect())?;
        let _reported_by_next_tick = self.guard_cleanup(name, |host| {
            host.plugins.retain(|other| other.spec.name() != name);
            host.install(world, plan);
        });
        Ok(())
    }

    /// Runs one tick, in the order that [`Phase`](super::Phase) lists. Ticks count from 1, and
    /// `Time`'s elapsed time is `tick` steps. The stopwatch only measures each plugin's time.
    pub fn tick(
        &mut self,
        world: &mut World,
        tick: u64,
        stopwatch: &dyn Fn() -> Duration,
    ) -> Result<(), PluginPanic> {
        let nanos = self.step.as_nanos() * u128::from(tick.saturating_sub(1));
        let before = Duration::from_nanos(u64::try_from(nanos).unwrap_or(u64::MAX));
        self.tick_between(world, before..before + self.step, stopwatch)
    }

    /// The same for a tick of any length, between two values of `Time`'s elapsed time.
    pub fn tick_between(
        &mut self,
        world: &mut World,
        elapsed: Range<Duration>,
        stopwatch: &dyn Fn() -> Duration,
    ) -> Result<(), PluginPanic> {
        if let Some(panic) = self.deferred_panic.take() {
            return Err(panic);
        }
        // What happened between two ticks is no plugin's doing.
        self.failures
            .drain(self.progress.finished_ticks(), None, None);
        self.progress.new_observers.lock().clear();
        phase::set_clocks(world, elapsed.start, elapsed.end - elapsed.start);
        self.run_schedules(world, stopwatch)
            .map_err(|fault| self.blame(world, fault))?;
        self.merged.retain(|each| !each.is_startup);
        self.plugins.iter_mut().for_each(RunningPlugin::finish_tick);
        self.progress.finish_tick();
        self.clear_trackers(world);
        Ok(())
    }

    /// The running plugins, in the order in which they run.
    pub(crate) fn running(&self) -> impl DoubleEndedIterator<Item = &RunningPlugin> {
        self.plugins.iter()
    }

    /// Whether a plugin of this name is running.
    pub fn is_running(&self, name: &str) -> bool {
        self.spec(name).is_some()
    }

    pub fn spec(&self, name: &str) -> Option<&PluginSpec> {
        let mut specs = self.plugins.iter().map(|plugin| &plugin.spec);
        specs.find(|spec| spec.name() == name)
    }

    /// The first plugin with a system that can change this component in place.
    pub fn writer_of(&self, component: ComponentId) -> Option<&str> {
        let writes = |plugin: &&RunningPlugin| {
            (plugin.shares()).any(|share| share.part.usage.writes.contains(&component))
        };
        self.plugins.iter().find(writes).map(|it| it.spec.name())
    }

    /// Despawning and dropping run plugins' code. If that panics, the world is in doubt.
    fn guard_cleanup<T>(
        &mut self,
        plugin: &str,
        work: impl FnOnce(&mut Self) -> T,
    ) -> Result<T, Panicked> {
        guarded(|| work(self)).inspect_err(|message| {
            self.deferred_panic = Some(PluginPanic {
                plugin: plugin.to_owned(),
                message: format!("{message} (while it was being added or removed)"),
            });
        })
    }

    fn build_and_install(
        &mut self,
        world: &mut World,
        spec: &PluginSpec,
    ) -> Result<(), PluginError> {
        let stale_queues = self
            .rotations
            .map(|(start, end)| queues_written(world, start, end));
        let (build, built) =
            Build::run(world, spec, &self.plugins, &self.owners, self.blank.clone());
        let built = built.map_err(|cause| PluginError::of_build(spec.name(), cause));
        let checked = built.and_then(|plugin| {
            world.resource::<Declarations>().check(&plugin.declared)?;
            let plan = self.plan(spec.name(), self.plugins.iter().chain([&plugin]).collect())?;
            Ok((plugin, plan))
        });
        let (mut plugin, plan) = match checked {
            Ok(checked) => checked,
            Err(error) => {
                build.undo(world);
                return Err(error);
            }
        };
        self.added += 1;
        plugin.serial = self.added;
        build.keep(world, &mut plugin, &self.plugins, &mut self.owners);
        self.delay_new_parts(&plugin, &stale_queues.unwrap_or_default());
        self.plugins.push(plugin);
        self.make_needed_resources(world);
        self.install(world, plan);
        Ok(())
    }

    /// Makes the queues and clocks that a game's plugins may use, of those that a world can lack.
    fn make_needed_resources(&self, world: &mut World) {
        let is_needed = |world: &World, resource| {
            let id = world.components().get_id(resource);
            let of_game = self.plugins.iter().filter(|it| it.spec.built_in.is_none());
            let mut usages = (of_game.flat_map(RunningPlugin::shares)).map(|it| &it.part.usage);
            usages.any(|it| it.unbounded || id.is_some_and(|id| it.reads.contains(&id)))
        };
        make_queues(world, is_needed);
        phase::insert_rare_clocks(world, self.step, is_needed);
    }

    fn plan(&self, changed: &str, plugins: Vec<&RunningPlugin>) -> Result<Plan, PluginError> {
        Plan::new(plugins, &self.order).map_err(|Cycle(cycle)| PluginError::Cycle {
            plugin: changed.to_owned(),
            cycle,
        })
    }

    /// Holds back, for one tick, what would run before the plugin's `Startup` in `First`, and
    /// readers that would see the last tick's messages: by the tick after, those are gone.
    fn delay_new_parts(&self, plugin: &RunningPlugin, stale_queues: &BTreeSet<ComponentId>) {
        for layout in plugin
            .layouts
            .iter()
            .filter(|each| !phase::is_startup(each.label))
        {
            for part in layout.shares().map(|share| &share.part) {
                let mut only_read =
                    (part.usage.reads.iter()).filter(|id| !part.usage.writes.contains(id));
                let is_early = layout.label == First.intern() && part.state.lock().system.is_some();
                let must_wait = is_early || only_read.any(|id| stale_queues.contains(id));
                if must_wait && !self.plugins.iter().any(|other| other.holds(part)) {
                    part.state.lock().wait_for_ticks = self.progress.finished_ticks() + 1;
                }
            }
        }
    }

    fn install(&mut self, world: &mut World, plan: Plan) {
        let position = |plugin: &RunningPlugin| {
            let mut names = plan.plugins.iter();
            names.position(|name| name == plugin.spec.name())
        };
        self.plugins.sort_by_cached_key(position);
        self.install_schedules(world, plan.merged);
        let declared = self.plugins.iter().flat_map(|plugin| &plugin.declared);
        world.resource_mut::<Declarations>().refresh(declared);
        // Observers go before resources; entities that a resource kept alive go after.
        despawn_unowned(world);
        self.owners.sweep(world, &self.plugins);
        despawn_unowned(world);
    }

    fn install_schedules(&mut self, world: &mut World, merged: Vec<MergedSchedule>) {
        let order = phase::tick_order(world);
        let mut schedules = world.resource_mut::<Schedules>();
        // Another plugin may still run a schedule whose systems have all gone.
        for &label in &self.custom_labels {
            schedules.insert(Schedule::new(label));
        }
        self.merged.clear();
        for each in merged {
            if !order.contains(&each.label) {
                if !self.custom_labels.contains(&each.label) {
                    self.custom_labels.push(each.label);
                }
                schedules.insert(each.into_schedule(self.progress.clone()));
            } else if !each.steps.is_empty() {
                self.merged.push(each);
            }
        }
        let position = |each: &MergedSchedule| order.iter().position(|&label| label == each.label);
        self.merged.sort_by_key(position);
        self.merged.shrink_to_fit();
    }

    fn run_schedules(
        &mut self,
        world: &mut World,
        stopwatch: &dyn Fn() -> Duration,
    ) -> Result<(), Fault> {
        let mut timer = Timer::new(&mut self.plugins, stopwatch);
        for each in &self.merged {
            if each.is_startup {
                let mut listener = StartupTracker::new(&mut timer, &mut self.owners, self.added);
                each.run(world, &self.progress, &mut listener)?;
            } else {
                each.run(world, &self.progress, &mut timer)?;
            }
        }
        timer.switch_to(None);
        Ok(())
    }

    /// Finds the observer behind a panic outside any system, which is otherwise `plugin`'s.
    pub fn blame_panic(&self, world: &World, payload: fault::Payload, plugin: &str) -> PluginPanic {
        let since = world.last_change_tick();
        self.blame(world, Fault::new(world, since, plugin, "the host", payload))
    }

    fn blame(&self, world: &World, fault: Fault) -> PluginPanic {
        let Fault {
            plugin,
            system,
            message,
            observer,
        } = fault;
        let culprit = observer.and_then(|observer| {
            let part = world.get::<OwnedBy>(observer)?.0.upgrade()?;
            let owner = self.plugins.iter().find(|owner| owner.holds(&part))?;
            Some((
                owner.spec.name(),
                world.get::<Observer>(observer)?.system_name(),
            ))
        });
        match culprit {
            Some((owner, observer)) => PluginPanic {
                plugin: owner.to_owned(),
                message: format!(
                    "{message} (in or just after observer `{observer}`, \
                     set off by `{system}` of plugin `{plugin}`)"
                ),
            },
            None => PluginPanic {
                plugin,
                message: format!("{message} (in `{system}`)"),
            },
        }
    }

    fn clear_trackers(&mut self, world: &mut World) {
        if world.contains_resource::<RegisteredSystemDespawner>() {
            world
                .run_system_cached(despawn_unused_registered_systems)
                .ok();
        }
        let last_rotation = match self.rotations {
            Some((_, last)) => last,
            None => Tick::new(world.change_tick().get().wrapping_sub(Tick::MAX.get())),
        };
        // Cheaper than `resource_scope`, which moves the resource to another archetype and back.
        let mut registry = mem::take(&mut *world.resource_mut::<MessageRegistry>());
        registry.run_updates(world, last_rotation);
        *world.resource_mut() = registry;
        world.clear_trackers();
        self.rotations = Some((last_rotation, world.last_change_tick()));
        world.check_change_ticks();
        if let Some(DueCheck(check)) = world.remove_resource() {
            for share in self.plugins.iter().flat_map(RunningPlugin::shares) {
                share.part.state.lock().check_change_ticks(check);
            }
        }
    }
}
