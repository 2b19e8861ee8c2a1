//! What the functions of the API are made of.

use evershard_protocol::terrain::Point;
use mlua::{Error, FromLua, FromLuaMulti, IntoLua, IntoLuaMulti, Lua, Result, Table, Value};

use crate::{
    base::MAX_MAGNITUDE,
    scripting::luau::{messages::Converter, meter::Meter, transaction::Transaction},
};

/// What any function of the API costs, before its data.
const STEPS_PER_FUNCTION: usize = 10;
const MAX_KEY_BYTES: usize = 128;

/// A global table of functions.
pub(super) struct Library<'a> {
    pub lua: &'a Lua,
    pub meter: &'a Meter,
    pub name: &'static str,
    pub table: Table,
}

/// What a function of the API works with. It checks everything before it changes anything, as a
/// script may catch its error and go on.
pub(super) struct Context<'a> {
    pub lua: &'a Lua,
    pub meter: &'a Meter,
    pub tx: &'a mut Transaction,
}

impl Library<'_> {
    pub fn add<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        &self,
        name: &'static str,
        function: fn(Context<'_>, A) -> Result<R>,
    ) -> Result<()> {
        let (library, meter) = (self.name, self.meter.clone());
        let function = self.lua.create_function(move |lua, arguments: A| {
            let (meter, tx) = (&meter, &mut *Transaction::of(lua));
            if !tx.has_world() {
                return Err(Error::runtime(format!(
                    "the top level has no world: call {library}.{name} in a handler, such as on.start"
                )));
            }
            meter.charge(lua, STEPS_PER_FUNCTION)?;
            function(Context { lua, meter, tx }, arguments)
        })?;
        self.table.raw_set(name, function)
    }
}

impl<'a> Context<'a> {
    pub fn converter(&self) -> Converter<'a> {
        Converter {
            lua: self.lua,
            meter: self.meter,
        }
    }

    pub fn charge(&self, steps: usize) -> Result<()> {
        self.meter.charge(self.lua, steps)
    }
}

pub(super) fn refuse<T>(why: impl std::fmt::Display) -> Result<T> {
    Err(Error::runtime(why))
}

/// The name of a value, timer, entity, type or map.
pub(super) struct Key(pub String);

impl FromLua for Key {
    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        let key = String::from_lua(value, lua)?;
        if key.len() > MAX_KEY_BYTES {
            return refuse(format!("a name has at most {MAX_KEY_BYTES} bytes"));
        }
        Ok(Self(key))
    }
}

/// Any table with an `x` and a `z`. Its `y` is 0 unless it has one.
pub(super) struct Place(pub Point);

impl FromLua for Place {
    fn from_lua(value: Value, _: &Lua) -> Result<Self> {
        let coordinate = |name: &str| {
            let number: f64 = value.as_table()?.raw_get(name).ok()?;
            (number.abs() <= MAX_MAGNITUDE).then_some(number as f32)
        };
        match (coordinate("x"), coordinate("z")) {
            (Some(x), Some(z)) => Ok(Self(Point::xyz(x, coordinate("y").unwrap_or(0.0), z))),
            _ => refuse(format!(
                "a point is a table with numbers x and z, within {MAX_MAGNITUDE} of zero"
            )),
        }
    }
}

impl IntoLua for Place {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        (lua.create_table_from([("x", self.0.x), ("y", self.0.y), ("z", self.0.z)]))
            .map(Value::Table)
    }
}
