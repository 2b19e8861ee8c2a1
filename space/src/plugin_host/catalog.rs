//! Named plugins, and the catalog of those that a space can run.

use std::{any::type_name, fmt, sync::Arc};

use bevy_app::Plugin;

const MAX_NAME_LENGTH: usize = 64;

/// A Bevy plugin with a name, a version and its place among other plugins.
#[derive(Clone)]
pub struct PluginSpec {
    name: Arc<str>,
    version: String,
    needs: Vec<String>,
    after: Vec<String>,
    optional: bool,
    /// Of a script file's text, which has no version to tell it by. Otherwise 0.
    pub(crate) source_hash: u64,
    pub(super) plugin: Arc<dyn Plugin>,
    pub(super) plugin_type: &'static str,
}

impl PluginSpec {
    /// Names a plugin: 1 to 64 of `a-z`, `0-9`, `_`, `-` and `.`.
    ///
    /// The one value is built many times, in many worlds, so `build` must be repeatable.
    pub fn new<P: Plugin>(name: impl Into<String>, plugin: P) -> Self {
        Self {
            name: name.into().into(),
            version: "1".to_owned(),
            needs: Vec::new(),
            after: Vec::new(),
            optional: false,
            source_hash: 0,
            plugin: Arc::new(plugin),
            plugin_type: type_name::<P>(),
        }
    }

    /// Sets the version that listings show. The default is `1`.
    #[must_use]
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.version = version.into();
        self
    }

    /// Requires another plugin: it must be running, its systems run before this plugin's in
    /// every schedule, and it cannot be removed while this one runs.
    #[must_use]
    pub fn needs(mut self, name: impl Into<String>) -> Self {
        self.needs.push(name.into());
        self
    }

    /// Runs this plugin's systems after another's in every schedule, whenever both are running.
    #[must_use]
    pub fn after(mut self, name: impl Into<String>) -> Self {
        self.after.push(name.into());
        self
    }

    /// Leaves the plugin out of the default set: a world runs it only when asked to.
    #[must_use]
    pub fn optional(mut self) -> Self {
        self.optional = true;
        self
    }

    /// The plugin's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The version given to [`version`](Self::version).
    pub(crate) fn get_version(&self) -> &str {
        &self.version
    }

    /// The names given to [`needs`](Self::needs).
    pub(crate) fn get_needs(&self) -> &[String] {
        &self.needs
    }

    /// Whether the plugin is left out of the default set.
    pub(crate) fn is_optional(&self) -> bool {
        self.optional
    }

    pub(super) fn follows(&self, other: &Self) -> bool {
        let mut earlier = self.needs.iter().chain(&self.after);
        earlier.any(|name| name == other.name())
    }

    pub(super) fn check_name(&self) -> Result<(), InvalidPluginName> {
        let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-' | b'.');
        if (1..=MAX_NAME_LENGTH).contains(&self.name.len()) && self.name.bytes().all(allowed) {
            Ok(())
        } else {
            Err(InvalidPluginName(self.name().to_owned()))
        }
    }
}

impl fmt::Debug for PluginSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "PluginSpec({} {})", self.name, self.version)
    }
}

/// A name that no plugin may have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a plugin name: use 1 to {MAX_NAME_LENGTH} of a-z, 0-9, `_`, `-` and `.`")]
pub struct InvalidPluginName(String);

/// Why a plugin was not put in the catalog.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CatalogError {
    /// The name breaks the rules.
    #[error(transparent)]
    InvalidName(#[from] InvalidPluginName),
    /// The name is taken.
    #[error("the catalog already has a plugin named `{0}`")]
    Duplicate(String),
}

/// The plugins that a space can run, in the order that breaks ties between their systems.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    specs: Arc<Vec<PluginSpec>>,
}

impl Catalog {
    /// Appends a plugin.
    pub fn insert(&mut self, spec: PluginSpec) -> Result<(), CatalogError> {
        spec.check_name()?;
        if self.get(spec.name()).is_some() {
            return Err(CatalogError::Duplicate(spec.name().to_owned()));
        }
        Arc::make_mut(&mut self.specs).push(spec);
        Ok(())
    }

    /// Finds a plugin by name.
    pub fn get(&self, name: &str) -> Option<&PluginSpec> {
        self.iter().find(|spec| spec.name() == name)
    }

    /// Every plugin, in catalog order.
    pub fn iter(&self) -> impl Iterator<Item = &PluginSpec> {
        self.specs.iter()
    }

    /// The names of the plugins that are not optional, in catalog order.
    pub fn default_set(&self) -> Vec<String> {
        let specs = self.iter().filter(|spec| !spec.optional);
        specs.map(|spec| spec.name().to_owned()).collect()
    }

    /// A plugin's position in the catalog.
    pub fn rank(&self, name: &str) -> Option<usize> {
        self.iter().position(|spec| spec.name() == name)
    }
}

/// Reorders plugins so that each comes after those it needs, and otherwise keeps their order.
///
/// Plugins that need each other go last, where adding them fails with the missing need.
pub fn sort_by_needs(specs: &mut Vec<PluginSpec>) {
    let mut waiting = std::mem::take(specs);
    while let Some(ready) = waiting.iter().position(|spec| {
        let is_waiting = |need: &String| waiting.iter().any(|other| other.name() == need);
        !spec.needs.iter().any(is_waiting)
    }) {
        specs.push(waiting.remove(ready));
    }
    specs.append(&mut waiting);
}
