//! Luau scripts as plugins.

use evershard_shared::proto::store::Script;

use crate::PluginSpec;

/// The plugin for a script that the store has.
pub(crate) fn stored_plugin(name: &str, _script: &Script) -> Result<PluginSpec, String> {
    Err(format!(
        "`{name}` is a script, and this build has no scripting"
    ))
}

/// Whether a plugin of the catalog is a script, which a stored one may replace.
pub(crate) fn is_script(_spec: &PluginSpec) -> bool {
    false
}
