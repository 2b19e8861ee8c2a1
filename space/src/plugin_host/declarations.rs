//! What plugins declare while they build: replicated components, sections, RPCs.

use std::{any::Any, collections::BTreeMap, sync::Arc};

use bevy_app::App;
use bevy_ecs::resource::Resource;

use super::{PluginError, running::RunningPlugin};

#[derive(Clone)]
pub(super) struct Declaration {
    plugin: String,
    key: String,
    identity: String,
    value: Arc<dyn Any + Send + Sync>,
}

/// Present only while a plugin builds.
#[derive(Resource)]
pub(super) struct Building {
    pub plugin: String,
    pub declared: Vec<Declaration>,
}

/// The name of the plugin that a host is building in `app`.
pub fn building_plugin(app: &App) -> Option<&str> {
    Some(&app.world().get_resource::<Building>()?.plugin)
}

/// Declares `value` under `key` for as long as the plugin being built runs.
///
/// Several plugins may declare one key if they give the same `identity`; a different one refuses
/// the plugin. In an `App` that no host is building, this does nothing.
pub fn declare(app: &mut App, key: String, identity: String, value: Arc<dyn Any + Send + Sync>) {
    if let Some(mut building) = app.world_mut().get_resource_mut::<Building>() {
        let plugin = building.plugin.clone();
        building.declared.push(Declaration {
            plugin,
            key,
            identity,
            value,
        });
    }
}

/// The declarations of the running plugins.
#[derive(Resource, Default)]
pub struct Declarations {
    generation: u64,
    by_key: BTreeMap<String, Declaration>,
}

impl Declarations {
    /// A number that rises whenever a plugin is added or removed.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// The values of type `T` in the order of their keys, one for each key, with the name of
    /// the earliest plugin that declares it.
    pub fn iter<T: Any>(&self) -> impl Iterator<Item = (&str, &T)> {
        let all = self.by_key.values();
        all.filter_map(|each| Some((each.plugin.as_str(), each.value.downcast_ref()?)))
    }

    pub(super) fn check(&self, new: &[Declaration]) -> Result<(), PluginError> {
        for (index, declaration) in new.iter().enumerate() {
            let own = new[..index].iter().find(|own| own.key == declaration.key);
            if let Some(other) = self.by_key.get(&declaration.key).or(own)
                && other.identity != declaration.identity
            {
                return Err(PluginError::ConflictingDeclaration {
                    plugin: declaration.plugin.clone(),
                    key: declaration.key.clone(),
                    identity: declaration.identity.clone(),
                    other_plugin: other.plugin.clone(),
                    other_identity: other.identity.clone(),
                });
            }
        }
        Ok(())
    }

    pub(super) fn refresh(&mut self, plugins: &[RunningPlugin]) {
        self.generation += 1;
        self.by_key.clear();
        for declaration in plugins.iter().flat_map(|plugin| &plugin.declared) {
            let entry = self.by_key.entry(declaration.key.clone());
            entry.or_insert_with(|| declaration.clone());
        }
    }
}
