//! The globals that scripts use. Keep `evershard.d.luau` and `docs/guides/scripting.md` in step.

mod entities;
mod handlers;
mod motion;
mod saving;
mod sending;
mod surroundings;

use evershard_protocol::terrain::Point;
pub(super) use handlers::{Handlers, Hook};
use mlua::{Error, FromLua, FromLuaMulti, IntoLua, IntoLuaMulti, Lua, Result, Table, Value};

use super::{components::MAX_MAGNITUDE, messages::Converter, meter::Meter, stage::Stage};

/// What any function of the API costs, before its data.
const STEPS_PER_FUNCTION: usize = 10;
const MAX_KEY_BYTES: usize = 128;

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
    let world = library("world")?;
    entities::install(&world)?;
    motion::install(&world)?;
    surroundings::install(&world)?;
    surroundings::install_random(&library("math")?)?;
    sending::install(&library("rpc")?)?;
    saving::install_values(&library("saved")?)?;
    saving::install_timers(&library("timer")?)
}

/// A global table of functions.
struct Library<'a> {
    lua: &'a Lua,
    meter: &'a Meter,
    name: &'static str,
    table: Table,
}

/// What a function of the API works with. It checks everything before it stages anything, as a
/// script may catch its error and go on.
struct Context<'a> {
    lua: &'a Lua,
    meter: &'a Meter,
    stage: &'a mut Stage,
}

impl Library<'_> {
    fn add<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        &self,
        name: &'static str,
        function: fn(Context<'_>, A) -> Result<R>,
    ) -> Result<()> {
        let (library, meter) = (self.name, self.meter.clone());
        let function = self.lua.create_function(move |lua, arguments: A| {
            let (meter, stage) = (&meter, &mut *Stage::of(lua));
            if !stage.has_world() {
                return Err(Error::runtime(format!(
                    "the top level has no world: call {library}.{name} in a handler, such as on.start"
                )));
            }
            meter.charge(lua, STEPS_PER_FUNCTION)?;
            function(Context { lua, meter, stage }, arguments)
        })?;
        self.table.raw_set(name, function)
    }
}

impl<'a> Context<'a> {
    fn converter(&self) -> Converter<'a> {
        Converter {
            lua: self.lua,
            meter: self.meter,
        }
    }

    fn charge(&self, steps: usize) -> Result<()> {
        self.meter.charge(self.lua, steps)
    }
}

fn refuse<T>(why: impl std::fmt::Display) -> Result<T> {
    Err(Error::runtime(why))
}

/// The name of a value, timer, entity, type or map.
struct Key(String);

impl FromLua for Key {
    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        let key = String::from_lua(value, lua)?;
        if key.len() > MAX_KEY_BYTES {
            return refuse(format!("a name has at most {MAX_KEY_BYTES} bytes"));
        }
        Ok(Self(key))
    }
}

/// Any table with an `x` and a `z`.
struct Place(Point);

impl FromLua for Place {
    fn from_lua(value: Value, _: &Lua) -> Result<Self> {
        let coordinate = |name: &str| {
            let number: f64 = value.as_table()?.raw_get(name).ok()?;
            (number.abs() <= MAX_MAGNITUDE).then_some(number as f32)
        };
        match (coordinate("x"), coordinate("z")) {
            (Some(x), Some(z)) => Ok(Self(Point::new(x, z))),
            _ => refuse(format!(
                "a point is a table with numbers x and z, within {MAX_MAGNITUDE} of zero"
            )),
        }
    }
}

impl IntoLua for Place {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        (lua.create_table_from([("x", self.0.x), ("z", self.0.z)])).map(Value::Table)
    }
}
