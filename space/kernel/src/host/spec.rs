//! Named plugins.

use std::{any::type_name, fmt, sync::Arc};

use bevy_app::Plugin;

const MAX_NAME_LENGTH: usize = 64;

/// A Bevy plugin with a name, a version and its place among other plugins.
#[derive(Clone)]
pub struct PluginSpec {
    name: Arc<str>,
    #[doc(hidden)]
    pub version: String,
    #[doc(hidden)]
    pub needs: Vec<String>,
    after: Vec<String>,
    #[doc(hidden)]
    pub optional: bool,
    /// Of the source file that it was compiled from at start. Otherwise 0.
    #[doc(hidden)]
    pub source_hash: u64,
    pub(crate) built_in: Option<BuiltIn>,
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
            built_in: None,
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

    pub(super) fn follows(&self, other: &Self) -> bool {
        let mut earlier = self.needs.iter().chain(&self.after);
        earlier.any(|name| name == other.name())
    }

    pub(crate) fn check_name(&self) -> Result<(), InvalidPluginName> {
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

/// How the kernel treats a plugin that every catalog has.
#[derive(Clone, Copy, Debug, Default)]
pub struct BuiltIn {
    /// What a map fails to do without it. A map that leaves it out gets a warning.
    pub without_it: Option<&'static str>,
    /// Why players must not go on without it. Removing it from under them then takes `--force`,
    /// and it is not switched off after panics.
    pub essential: Option<&'static str>,
    /// Whether it fills clients' views, which start afresh when it comes or goes.
    pub fills_views: bool,
    /// Whether actors run it too, whatever the rules say.
    pub in_actors: bool,
}

/// A name that no plugin may have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a plugin name: use 1 to {MAX_NAME_LENGTH} of a-z, 0-9, `_`, `-` and `.`")]
pub struct InvalidPluginName(String);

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
