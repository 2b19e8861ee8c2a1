//! Luau scripts as plugins. `docs/guides/scripting.md` is the manual.

#[cfg(not(feature = "scripting"))]
mod absent;
mod file;
#[cfg(feature = "scripting")]
mod luau;

use evershard_protocol::proto::store::Script;
pub use file::ScriptFile;

#[cfg(not(feature = "scripting"))]
use self::absent as engine;
pub(crate) use self::engine::{expose_component, last_failure, start_problem};
#[cfg(feature = "scripting")]
use self::luau as engine;
use crate::PluginSpec;

/// The version of a script that comes from the assets, and not from the store.
const FILE_VERSION: &str = "file";

/// The plugin for a script that the store has.
pub(crate) fn stored_plugin(name: &str, script: &Script) -> Result<PluginSpec, String> {
    Ok(engine::plugin(name, &script.source)?.version(script.version.to_string()))
}

/// Whether a plugin of the catalog is a script, which a stored one may replace.
pub(crate) fn is_script(spec: &PluginSpec) -> bool {
    spec.get_version() == FILE_VERSION
}
