//! Builds one plugin in a running world, in a way that can be taken back.

use std::{collections::BTreeSet, mem, sync::Arc};

use bevy_app::{App, PluginsState};
use bevy_ecs::{
    change_detection::Tick, component::ComponentId, prelude::*, system::SystemIdMarker,
};
use parking_lot::Mutex;

use super::{
    Declarations, PluginSpec,
    backups::{self, Backups},
    error::BuildError,
    fault::guarded,
    layout::Layout,
    nesting::{Borrowed, InBuild, Nesting},
    part::{Identity, OwnedBy, Part, Share},
    phase,
    resources::ResourceOwners,
    running::RunningPlugin,
    snapshot::{changed_since, present_resources, spawned_since},
};
use crate::handlers::Usage;

/// Makes a world as it is before any plugin is built.
pub(super) type BlankWorld = Arc<dyn Fn() -> World + Send + Sync>;

/// A build's traces in the world, until it is kept or undone.
pub(super) struct Build {
    since: Tick,
    nesting: Nesting,
    existing: BTreeSet<ComponentId>,
    /// Removed beforehand, for the build to create afresh.
    renewed: BTreeSet<ComponentId>,
    backups: Arc<Mutex<Backups>>,
}

/// Runs `work` with an empty `App` that has borrowed the world.
fn in_app<T>(world: &mut World, work: impl FnOnce(&mut App) -> T) -> Result<T, BuildError> {
    let mut app = App::empty();
    mem::swap(app.world_mut(), world);
    let outcome = guarded(|| work(&mut app));
    mem::swap(app.world_mut(), world);
    Ok(outcome?)
}

fn build_in(app: &mut App, spec: &PluginSpec, in_build: InBuild) -> Result<(), BuildError> {
    app.add_plugins(Borrowed(spec.plugin.clone(), in_build));
    if app.plugins_state() == PluginsState::Adding {
        return Err(BuildError::NotReady);
    }
    if !app.sub_apps().sub_apps.is_empty() {
        return Err(BuildError::SubApp);
    }
    app.finish();
    app.cleanup();
    app.world_mut().flush();
    Ok(())
}

impl Build {
    /// Whatever the outcome, the caller must `keep` or `undo` the build.
    pub fn run(
        world: &mut World,
        spec: &PluginSpec,
        running: &[RunningPlugin],
        owners: &ResourceOwners,
        blank: BlankWorld,
    ) -> (Self, Result<RunningPlugin, BuildError>) {
        let (existing, renewed) = (present_resources(world), owners.left_by(world, spec.name()));
        for &resource in &renewed {
            world.remove_resource_by_id(resource);
        }
        let specs = running.iter().map(|plugin| &plugin.spec).chain([spec]);
        let specs: Vec<_> = specs.cloned().collect();
        let backups = Backups::new(move || {
            let mut spare = blank();
            for spec in &specs {
                let _only_its_resources_matter =
                    in_app(&mut spare, |app| build_in(app, spec, InBuild::default()));
            }
            spare
        });
        let since = world.increment_change_tick();
        let build = Self {
            since,
            nesting: Nesting::new(spec, since),
            existing,
            renewed,
            backups,
        };
        let outcome = build.attempt(world, spec, running, owners);
        (build, outcome)
    }

    fn attempt(
        &self,
        world: &mut World,
        spec: &PluginSpec,
        running: &[RunningPlugin],
        owners: &ResourceOwners,
    ) -> Result<RunningPlugin, BuildError> {
        let in_use = self.existing.iter().copied();
        let in_use = in_use.filter(|&id| owners.is_in_use(id)).collect();
        let nesting = self.nesting.clone();
        let watchers = backups::watch(world, &self.backups, &self.existing, in_use, nesting);
        let live_schedules = mem::take(&mut *world.resource_mut::<Schedules>());
        world
            .resource_mut::<Declarations>()
            .begin_build(spec.name());
        let built = in_app(world, |app| {
            build_in(
                app.add_plugins(self.nesting.clone()),
                spec,
                self.nesting.in_build.clone(),
            )
        });
        let declared = world.get_resource_or_init::<Declarations>().end_build();
        let schedules = mem::replace(&mut *world.get_resource_or_init(), live_schedules);
        for watcher in watchers {
            world.try_despawn(watcher).ok();
        }
        built.flatten().and(phase::tidy_main_order(world))?;
        let layouts = guarded(|| self.lift(world, &spec.name().into(), schedules, running))??;
        Ok(RunningPlugin::new(spec.clone(), layouts, declared))
    }

    fn lift(
        &self,
        world: &mut World,
        plugin: &Arc<str>,
        mut schedules: Schedules,
        running: &[RunningPlugin],
    ) -> Result<Vec<Layout>, BuildError> {
        // Bevy's order follows the labels' addresses, and this one decides components' ids.
        let mut schedules: Vec<_> = schedules.iter_mut().map(|(_, schedule)| schedule).collect();
        schedules.sort_by_cached_key(|schedule| format!("{:?}", schedule.label()));
        let running: Vec<_> = running.iter().flat_map(|plugin| &plugin.layouts).collect();
        let lift = |schedule| Layout::lift(world, plugin, schedule, &self.nesting, &running);
        schedules.into_iter().map(lift).collect()
    }

    pub fn undo(self, world: &mut World) {
        // Observers go first, so that they do not hear of the rest.
        let mut entities = spawned_since(world, self.since);
        entities.sort_by_key(|&entity| world.get::<Observer>(entity).is_none());
        for entity in entities {
            world.try_despawn(entity).ok();
        }
        for &resource in present_resources(world).difference(&self.existing) {
            world.remove_resource_by_id(resource);
        }
        for &resource in &self.existing {
            self.backups.lock().restore(&mut world.into(), resource);
        }
    }

    /// Makes `plugin` the owner of what the build left in the world.
    pub fn keep(
        self,
        world: &mut World,
        plugin: &mut RunningPlugin,
        running: &[RunningPlugin],
        owners: &mut ResourceOwners,
    ) {
        let referents = self.own_entities(world, plugin, running);
        for other in running {
            let shared: Vec<_> = plugin
                .shares()
                .filter(|own| other.holds(&own.part))
                .collect();
            let is_opaque = shared.iter().any(|share| share.part.usage.unbounded);
            let nested = other.claims.iter().filter(|&&id| owners.is_nested(id));
            // This plugin may itself be the one that is nested in `other`.
            if !shared.is_empty() {
                for &resource in nested.clone() {
                    self.backups.lock().restore(&mut world.into(), resource);
                }
            }
            if is_opaque {
                plugin.claims.extend(nested);
            }
        }
        for resource in present_resources(world) {
            let is_replaced = self.backups.lock().saved.contains(&resource);
            if self.renewed.contains(&resource)
                || (is_replaced && owners.is_lingering(resource))
                || !self.existing.contains(&resource)
            {
                let nested = self.nesting.has_resource(resource);
                owners.record(resource, plugin.serial, nested, referents.clone());
            }
            if changed_since(world, resource, self.since) {
                plugin.claims.insert(resource);
            }
        }
    }

    /// Returns the owner of the entities that a resource may still need once the plugin is gone:
    /// registered systems, and what a nested plugin spawned.
    fn own_entities(
        &self,
        world: &mut World,
        plugin: &mut RunningPlugin,
        running: &[RunningPlugin],
    ) -> Option<Arc<Part>> {
        let (mut referents, mut others) = (None, None);
        for entity in spawned_since(world, self.since) {
            let Ok(mut entity) = world.get_entity_mut(entity) else {
                continue;
            };
            let nested = self.nesting.has_entity(entity.id());
            let owner = if let Some(observer) = entity.get::<Observer>() {
                let (share, is_repeat) = self.share_observer(observer, nested, plugin, running);
                let part = share.part.clone();
                plugin.observers.push(share);
                if is_repeat {
                    entity.despawn();
                    continue;
                }
                part
            } else if nested || entity.contains::<SystemIdMarker>() {
                Arc::clone(referents.get_or_insert_default())
            } else {
                Arc::clone(others.get_or_insert_default())
            };
            entity.insert(OwnedBy(Arc::downgrade(&owner)));
        }
        plugin
            .entity_owners
            .extend(referents.iter().cloned().chain(others));
        referents
    }

    /// Also returns whether another plugin has this observer already.
    fn share_observer(
        &self,
        observer: &Observer,
        nested: bool,
        plugin: &RunningPlugin,
        running: &[RunningPlugin],
    ) -> (Share, bool) {
        let name = observer.system_name().to_string();
        let nested = nested && !self.nesting.is_own_closure(&name);
        let watched = observer.descriptor();
        let watched = (
            watched.event_keys(),
            watched.components(),
            watched.entities(),
        );
        let identity = Identity::Observer(format!("{name} {watched:?}"));
        let theirs = running.iter().flat_map(|other| &other.observers);
        let shared = Share::find(theirs, plugin.observers.iter(), &identity, nested);
        let is_repeat = shared.is_some();
        let part = shared.unwrap_or_else(|| {
            let usage = Usage {
                unbounded: true,
                ..Usage::default()
            };
            Arc::new(Part {
                name: name.into(),
                usage,
                ..Part::default()
            })
        });
        (
            Share {
                part,
                identity,
                nested,
            },
            is_repeat,
        )
    }
}
