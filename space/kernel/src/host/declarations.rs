//! What plugins declare while they build, such as components and calls, for features to find.

use std::{
    any::{Any, TypeId},
    sync::Arc,
};

use bevy_app::App;

use super::PluginError;
use crate::table_resource;

pub(crate) type Declaration = Arc<Declared>;

pub(crate) struct Declared {
    plugin: String,
    key: String,
    identity: String,
    is_lasting: bool,
    value: Box<dyn Any + Send + Sync>,
}

/// The name of the plugin that a host is building in `app`, or else an empty one.
pub fn building_plugin(app: &App) -> String {
    let building = (app.world().get_resource()).and_then(|it: &Declarations| it.building.as_ref());
    building.map_or_else(String::new, |(plugin, _)| plugin.clone())
}

/// Declares `value` under `key` for as long as the plugin being built runs.
///
/// Several plugins may declare one key if they give the same `identity`; a different one refuses
/// the plugin. In an `App` that no host is building, this does nothing.
pub fn declare(app: &mut App, key: String, identity: &str, value: impl Any + Send + Sync) {
    add(app, key, identity, false, Box::new(value));
}

/// As [`declare`], for a value of which any plugin may have any number. One plugin's keep their order.
pub fn declare_another(app: &mut App, kind: &str, value: impl Any + Send + Sync) {
    let building = (app.world().get_resource()).and_then(|it: &Declarations| it.building.as_ref());
    if let Some((plugin, declared)) = building {
        let key = format!("{kind} of `{plugin}`, {:06}", declared.len());
        declare(app, key, "", value);
    }
}

/// As [`declare`], for a value that is [retired](Declarations::retired) when its plugin goes.
pub fn declare_lasting(app: &mut App, key: String, identity: &str, value: impl Any + Send + Sync) {
    add(app, key, identity, true, Box::new(value));
}

fn add(
    app: &mut App,
    key: String,
    identity: &str,
    is_lasting: bool,
    value: Box<dyn Any + Send + Sync>,
) {
    if let Some(mut declarations) = app.world_mut().get_resource_mut::<Declarations>()
        && let Some((plugin, declared)) = &mut declarations.building
    {
        declared.push(Arc::new(Declared {
            plugin: plugin.clone(),
            key,
            identity: identity.to_owned(),
            is_lasting,
            value,
        }));
    }
}

/// The declarations of the running plugins.
#[derive(Default)]
pub struct Declarations {
    generation: u64,
    /// The earliest for each key, in the order of the keys.
    by_key: Vec<Declaration>,
    /// The same, grouped by type, since features look for theirs in every tick.
    by_type: Vec<(TypeId, Declaration)>,
    retired: Vec<Declaration>,
    /// The plugin that is being built, and what it has declared so far.
    building: Option<(String, Vec<Declaration>)>,
}

table_resource!(Declarations);

impl Declarations {
    /// A number that rises whenever a plugin is added or removed.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// What the earliest plugin has declared under a key.
    pub fn get<T: Any>(&self, key: &str) -> Option<&T> {
        self.find(key)?.value.downcast_ref()
    }

    /// The values of type `T`, in the order of their keys.
    pub fn iter<T: Any>(&self) -> impl Iterator<Item = &T> {
        let first = self.by_type.partition_point(|it| it.0 < TypeId::of::<T>());
        (self.by_type[first..].iter()).map_while(|it| it.1.value.downcast_ref())
    }

    /// The lasting values of plugins that were removed from this world, latest first.
    pub fn retired<T: Any>(&self) -> impl Iterator<Item = &T> {
        (self.retired.iter().rev()).filter_map(|it| it.value.downcast_ref())
    }

    pub(crate) fn lasting(&self) -> Vec<Declaration> {
        let lasting = self.by_key.iter().filter(|it| it.is_lasting);
        lasting.cloned().collect()
    }

    /// Keeps those of `former` that no running plugin declares.
    pub(crate) fn retire(&mut self, former: Vec<Declaration>) {
        (self.retired).retain(|older| former.iter().all(|it| it.key != older.key));
        self.retired.extend(former);
        let mut retired = std::mem::take(&mut self.retired);
        retired.retain(|it| self.find(&it.key).is_none());
        self.retired = retired;
    }

    pub(super) fn begin_build(&mut self, plugin: &str) {
        self.building = Some((plugin.to_owned(), Vec::new()));
    }

    pub(super) fn end_build(&mut self) -> Vec<Declaration> {
        self.building.take().unwrap_or_default().1
    }

    pub(super) fn check(&self, new: &[Declaration]) -> Result<(), PluginError> {
        for (index, declaration) in new.iter().enumerate() {
            let own = new[..index].iter().find(|own| own.key == declaration.key);
            if let Some(other) = self.find(&declaration.key).or(own)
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

    pub(super) fn refresh<'a>(&mut self, all: impl Iterator<Item = &'a Declaration>) {
        self.generation += 1;
        self.by_key = all.cloned().collect();
        self.by_key.sort_by(|one, other| one.key.cmp(&other.key));
        self.by_key.dedup_by(|one, other| one.key == other.key);
        let typed = |it: &Declaration| ((*it.value).type_id(), it.clone());
        self.by_type = self.by_key.iter().map(typed).collect();
        self.by_type.sort_by_key(|it| it.0);
    }

    fn find(&self, key: &str) -> Option<&Declaration> {
        let found = self.by_key.binary_search_by(|it| it.key.as_str().cmp(key));
        found.ok().map(|index| &self.by_key[index])
    }
}
