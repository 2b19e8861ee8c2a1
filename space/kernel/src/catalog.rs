//! The plugins that a space can run, and the features that all of its worlds have.

use std::{any::Any, sync::Arc};

use bytes::Bytes;
use evershard_protocol::{
    actors::{AddressError, check_kind, kind_of_plugin},
    calls::Method,
};

use crate::{
    Suspects,
    hooks::Hooks,
    host::{BuiltIn, InvalidPluginName, PluginSpec},
};

/// The plugin that every world runs, and no listing shows. Files that outlast a build hash this name.
pub const CORE: &str = "basics";

/// Why a plugin was not put in the catalog.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CatalogError {
    #[error(transparent)]
    InvalidName(#[from] InvalidPluginName),
    #[error("the catalog already has a plugin named `{0}`")]
    Duplicate(String),
    #[error("the plugin `{0}` is named as an actor's, and {1}")]
    BadKind(String, AddressError),
}

/// Its order breaks ties between plugins' systems, and between hooks.
#[derive(Clone, Default)]
pub struct Catalog {
    specs: Arc<Vec<PluginSpec>>,
    pub(crate) hooks: Arc<Vec<&'static dyn Hooks>>,
    extensions: Arc<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Catalog {
    pub fn insert(&mut self, spec: PluginSpec) -> Result<(), CatalogError> {
        spec.check_name()?;
        if let Some(Err(error)) = kind_of_plugin(spec.name()).map(check_kind) {
            return Err(CatalogError::BadKind(spec.name().to_owned(), error));
        }
        if self.get(spec.name()).is_some() {
            return Err(CatalogError::Duplicate(spec.name().to_owned()));
        }
        Arc::make_mut(&mut self.specs).push(spec);
        Ok(())
    }

    pub fn insert_built_in(&mut self, spec: PluginSpec, built_in: BuiltIn) {
        let mut spec = spec.version(env!("CARGO_PKG_VERSION"));
        spec.built_in = Some(built_in);
        (self.insert(spec)).expect("the built-in names are valid and distinct");
    }

    pub fn add_hooks(&mut self, hooks: &'static dyn Hooks) {
        Arc::make_mut(&mut self.hooks).push(hooks);
    }

    /// The call that sets a failed tick's suspects aside, if there are any.
    pub fn set_aside(&self, suspects: &Suspects) -> Option<(Method, Bytes)> {
        let mut hooks = self.hooks.iter().filter(|_| !suspects.inputs.is_empty());
        hooks.find_map(|it| it.set_aside(suspects))
    }

    /// Adds something for the process around the worlds, which finds it by its type.
    pub fn add_extension(&mut self, extension: impl Any + Send + Sync) {
        Arc::make_mut(&mut self.extensions).push(Arc::new(extension));
    }

    pub fn extensions<T: Any>(&self) -> impl Iterator<Item = &T> {
        self.extensions.iter().filter_map(|it| it.downcast_ref())
    }

    pub fn get(&self, name: &str) -> Option<&PluginSpec> {
        self.iter().find(|spec| spec.name() == name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &PluginSpec> {
        self.specs.iter()
    }

    /// All but the core plugin.
    pub fn listed(&self) -> impl Iterator<Item = &PluginSpec> {
        self.iter().filter(|spec| spec.name() != CORE)
    }

    /// The names of the plugins that are not optional.
    pub fn default_set(&self) -> Vec<String> {
        let specs = self.iter().filter(|spec| !spec.optional);
        specs.map(|spec| spec.name().to_owned()).collect()
    }

    /// Takes the plugins with other names out of the default set.
    pub fn narrow_default_set(&mut self, is_kept: impl Fn(&str) -> bool) {
        for spec in Arc::make_mut(&mut self.specs) {
            spec.optional |= !is_kept(spec.name());
        }
    }

    pub(crate) fn built_in(&self, name: &str) -> Option<BuiltIn> {
        self.get(name)?.built_in
    }
}
