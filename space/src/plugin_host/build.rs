//! Builds one plugin in a running world, in a way that can be taken back.

use std::{collections::BTreeSet, mem, sync::Arc};

use bevy_app::{App, PluginsState};
use bevy_ecs::{
    change_detection::Tick, component::ComponentId, prelude::*, system::SystemIdMarker,
};

use super::{
    PluginSpec,
    declarations::Building,
    fault::{Payload, catch, panic_message, payload_as},
    layout::Layout,
    nesting::{Borrowed, InBuild, Nesting, spawned_since},
    part::{Identity, OwnedBy, Part, Share, Usage},
    phase,
    resources::{Ledger, changed_since, present_resources},
    running::RunningPlugin,
    shelf::{self, Replacing},
};

/// A build's traces in the world, until it is kept or undone.
pub(super) struct Build {
    since: Tick,
    nesting: Nesting,
    existing: BTreeSet<ComponentId>,
    shelved: BTreeSet<ComponentId>,
}

impl Build {
    /// Whatever the outcome, the caller must `keep` or `undo` the build.
    pub fn run(
        world: &mut World,
        spec: &PluginSpec,
        running: &[RunningPlugin],
        ledger: &Ledger,
    ) -> (Self, Result<RunningPlugin, String>) {
        let mut shelved = ledger.left_by(world, spec.name());
        loop {
            let existing = present_resources(world);
            for &resource in &shelved {
                shelf::shelve(world, resource);
            }
            let since = world.increment_change_tick();
            let build = Self {
                since,
                nesting: Nesting::new(spec, since),
                existing,
                shelved: shelved.clone(),
            };
            let outcome = build
                .attempt(world, spec, running, ledger)
                .or_else(|payload| match payload_as::<Replacing>(&payload) {
                    Some(&Replacing(resource)) => Err(resource),
                    None => Ok(Err(panic_message(&payload))),
                });
            match outcome {
                Ok(outcome) => return (build, outcome),
                // A shelved resource is not guarded, so each interrupts at most once.
                Err(resource) => shelved.insert(resource),
            };
            build.undo(world);
        }
    }

    fn attempt(
        &self,
        world: &mut World,
        spec: &PluginSpec,
        running: &[RunningPlugin],
        ledger: &Ledger,
    ) -> Result<Result<RunningPlugin, String>, Payload> {
        let guarded = self.existing.difference(&self.shelved).copied().collect();
        let kept = self
            .shelved
            .iter()
            .copied()
            .filter(|&id| ledger.is_in_use(id));
        let watchers = shelf::watch(world, guarded, kept.collect(), &self.nesting);
        let live_schedules = mem::take(&mut *world.resource_mut::<Schedules>());
        world.insert_resource(Building {
            plugin: spec.name().to_owned(),
            declared: Vec::new(),
        });

        let mut app = App::empty();
        mem::swap(app.world_mut(), world);
        let built = catch(|| self.build_in(&mut app, spec));
        mem::swap(app.world_mut(), world);

        world.remove_resource::<InBuild>();
        let building = world.remove_resource::<Building>();
        let schedules = mem::replace(&mut *world.get_resource_or_init(), live_schedules);
        for watcher in watchers {
            world.try_despawn(watcher).ok();
        }
        let ordered = phase::tidy_main_order(world);
        let built = built?;
        catch(|| {
            built.and(ordered)?;
            Ok(RunningPlugin {
                spec: spec.clone(),
                serial: 0,
                layouts: self.lift(world, schedules, running)?,
                observers: Vec::new(),
                entity_owners: Vec::new(),
                claims: BTreeSet::new(),
                declared: building
                    .map(|building| building.declared)
                    .unwrap_or_default(),
                time_this_tick: Default::default(),
                time_per_tick: None,
            })
        })
    }

    fn build_in(&self, app: &mut App, spec: &PluginSpec) -> Result<(), String> {
        app.add_plugins(self.nesting.clone());
        app.add_plugins(Borrowed(spec.plugin.clone()));
        if app.plugins_state() == PluginsState::Adding {
            return Err("it is not `ready` after its build, and a world cannot wait".to_owned());
        }
        if !app.sub_apps().sub_apps.is_empty() {
            return Err("it adds a sub-app, which a world does not run".to_owned());
        }
        app.finish();
        app.cleanup();
        app.world_mut().flush();
        Ok(())
    }

    fn lift(
        &self,
        world: &mut World,
        mut schedules: Schedules,
        running: &[RunningPlugin],
    ) -> Result<Vec<Layout>, String> {
        // Bevy's order follows the labels' addresses, and this one decides components' ids.
        let mut schedules: Vec<_> = schedules.iter_mut().map(|(_, schedule)| schedule).collect();
        schedules.sort_by_cached_key(|schedule| format!("{:?}", schedule.label()));
        let lift = |schedule| Layout::lift(world, schedule, &self.nesting, running);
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
        for resource in self.shelved {
            shelf::restore(world, resource);
        }
    }

    /// Makes `plugin` the owner of what the build left in the world.
    pub fn keep(
        self,
        world: &mut World,
        plugin: &mut RunningPlugin,
        running: &[RunningPlugin],
        ledger: &mut Ledger,
    ) {
        let referents = self.own_entities(world, plugin, running);
        for other in running {
            let shared: Vec<_> = plugin
                .shares()
                .filter(|own| other.holds(&own.part))
                .collect();
            let is_opaque = shared.iter().any(|share| share.part.usage.unbounded);
            let nested = other.claims.iter().filter(|&&id| ledger.is_nested(id));
            // This plugin may itself be the one that is nested in `other`.
            if !shared.is_empty() {
                for &resource in nested.clone().filter(|id| self.shelved.contains(id)) {
                    shelf::restore(world, resource);
                }
            }
            if is_opaque {
                plugin.claims.extend(nested);
            }
        }
        for &resource in &self.shelved {
            shelf::settle(world, resource);
        }
        for resource in present_resources(world) {
            let is_renewed = self.shelved.contains(&resource) && ledger.is_lingering(resource);
            if is_renewed || !self.existing.contains(&resource) {
                let nested = self.nesting.has_resource(resource);
                ledger.record(resource, plugin.serial, nested, referents.clone());
            }
            if self.shelved.contains(&resource) || changed_since(world, resource, self.since) {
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
                name,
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
