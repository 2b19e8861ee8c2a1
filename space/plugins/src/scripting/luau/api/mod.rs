//! The globals that scripts use. Keep `evershard.d.luau` and `docs/guides/scripting.md` in step.

mod actors;
mod alarms;
mod define;
mod entities;
mod followers;
mod ghosts;
mod handlers;
mod library;
mod mail;
mod motion;
mod queries;
mod rays;
mod saving;
mod sending;
mod tables;

pub(super) use actors::Address;
pub(super) use alarms::seconds;
pub(super) use handlers::{Handlers, Hook};
use mlua::{Error, Lua, Result, Table};

use self::library::*;
use super::meter::Meter;

pub(super) fn install(lua: &Lua, meter: &Meter) -> Result<()> {
    let library = |name| {
        let existing: Option<Table> = lua.globals().raw_get(name)?;
        let table = existing.map_or_else(|| lua.create_table(), Ok)?;
        lua.globals().raw_set(name, &table)?;
        Ok::<_, Error>(Library {
            lua,
            meter,
            name,
            table,
        })
    };
    handlers::install(lua, &library("on")?.table)?;
    define::install(&library("define")?)?;
    let world = library("world")?;
    entities::install(&world)?;
    followers::install(&world)?;
    motion::install(&world)?;
    queries::install(&world)?;
    rays::install(&world)?;
    queries::install_random(&library("math")?)?;
    ghosts::install(&library("ghosts")?)?;
    tables::install(&library("tables")?)?;
    sending::install(&library("rpc")?)?;
    mail::install(&library("mail")?)?;
    actors::install(&library("actor")?)?;
    alarms::install(&library("alarm")?)?;
    alarms::install_clock(&library("clock")?)?;
    saving::install_values(&library("saved")?)?;
    saving::install_timers(&library("timer")?)
}
