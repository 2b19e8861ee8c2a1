//! Luau scripts as plugins. `docs/guides/scripting.md` is the manual.

mod compile;
mod file;
#[cfg(feature = "scripting")]
mod luau;
#[cfg(feature = "testing")]
mod testing;

use evershard_protocol::proto::store::Script;
pub use file::ScriptFile;

use crate::prelude::*;

struct ScriptHooks;

pub(crate) fn register(catalog: &mut Catalog) {
    catalog.add_hooks(&ScriptHooks);
}

impl Hooks for ScriptHooks {
    fn compile(&self, name: &str, stored: &Script) -> Option<Result<PluginSpec, Rejection>> {
        let compiled = compile::plugin(name, &stored.source);
        Some(compiled.map(|spec| spec.version(stored.version.to_string())))
    }
}
