#[cfg(feature = "scripting")]
pub(super) use super::luau::plugin;
#[cfg(not(feature = "scripting"))]
use crate::prelude::*;

#[cfg(not(feature = "scripting"))]
pub(super) fn plugin(name: &str, _source: &str) -> Result<PluginSpec, Rejection> {
    let why = "and this server was built without the cargo feature `scripting`";
    Err(format!("`{name}` is a script, {why}").into())
}
