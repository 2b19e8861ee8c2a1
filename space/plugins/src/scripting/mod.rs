//! Luau scripts as plugins. `docs/guides/scripting.md` is the manual.

mod compile;
mod file;
#[cfg(feature = "scripting")]
mod luau;
#[cfg(feature = "testing")]
mod testing;

use evershard_protocol::proto::store::Source;
pub use file::ScriptFile;

use crate::prelude::*;

struct ScriptHooks;

pub(crate) fn register(catalog: &mut Catalog) {
    catalog.add_hooks(&ScriptHooks);
}

impl Hooks for ScriptHooks {
    fn compile(&self, name: &str, source: &Source) -> Option<Result<PluginSpec, Rejection>> {
        let compiled = compile::plugin(name, &String::from_utf8_lossy(&source.text));
        Some(compiled.map(|spec| spec.version(source.version.to_string())))
    }
}
