//! `define`: how a script's top level adds components, RPCs, messages and tables of its own.

use std::collections::BTreeMap;

use mlua::{Error, FromLua, Lua, Result, Table, Value};

use super::{Key, Library, refuse};
use crate::{
    prelude::*,
    scripting::luau::definitions::{self, Definition, Definitions, MessageKind, Shape},
};

const MAX_DEFINITIONS: usize = 64;
const STEPS_PER_DEFINITION: usize = 500;

type Read = fn(&str, &Table, &mut Options) -> Result<Definition>;

pub(super) fn install(define: &Library) -> Result<()> {
    for (kind, read) in [
        ("component", component as Read),
        ("rpc", rpc),
        ("table", table),
    ] {
        let meter = define.meter.clone();
        let add = move |lua: &Lua, (Key(name), fields, given): (Key, Table, Option<Table>)| {
            meter.charge(lua, STEPS_PER_DEFINITION)?;
            let mut options = Options::new(lua, given)?;
            let definition = read(&name, &fields, &mut options)?;
            options.refuse_unread()?;
            register(lua, kind, name, definition)
        };
        (define.table).raw_set(kind, define.lua.create_function(add)?)?;
    }
    let meter = define.meter.clone();
    let message = move |lua: &Lua, (Key(name), fields): (Key, Option<Table>)| {
        meter.charge(lua, STEPS_PER_DEFINITION)?;
        let (short, definition) = match (name.rsplit_once('.'), fields) {
            (Some((_, short)), None) => (short, Definition::CompiledMessage(name.clone())),
            (_, Some(fields)) => {
                let shape = Shape::new(MessageKind::Message, &name, &fields)?;
                (&*name, Definition::Message(shape))
            }
            (None, None) => return refuse("give its fields, or a compiled message's full name"),
        };
        register(lua, "message", short.to_owned(), definition)
    };
    (define.table).raw_set("message", define.lua.create_function(message)?)
}

fn register(lua: &Lua, kind: &'static str, name: String, definition: Definition) -> Result<()> {
    // The VM takes them away once the top level has run.
    let Some(mut all) = lua.app_data_mut::<Definitions>() else {
        return refuse(format!(
            "call define.{kind} at the top level, not in a handler"
        ));
    };
    if all.0.contains_key(&(kind, name.clone())) {
        return refuse(format!("the {kind} `{name}` is defined already"));
    }
    if all.0.len() == MAX_DEFINITIONS {
        return refuse(format!(
            "a script has at most {MAX_DEFINITIONS} definitions"
        ));
    }
    all.0.insert((kind, name), definition);
    Ok(())
}

fn component(name: &str, fields: &Table, options: &mut Options) -> Result<Definition> {
    let audience = options.take::<String>("audience", "a string")?;
    let audience = audience.map(|name| match name.as_str() {
        "in_range" => Ok(Audience::InRange),
        "everyone" => Ok(Audience::Everyone),
        "owner" => Ok(Audience::Owner),
        "team" => Ok(Audience::Team),
        _ => refuse(format!(
            "{name:?} is no audience: write in_range, everyone, owner or team"
        )),
    });
    Ok(Definition::Component(definitions::Component {
        shape: Shape::new(MessageKind::Component, name, fields)?,
        audience: audience.transpose()?,
        is_saved: options.flag("saved")?.unwrap_or(true),
    }))
}

fn rpc(name: &str, fields: &Table, options: &mut Options) -> Result<Definition> {
    let shape = Shape::new(MessageKind::Rpc, name, fields)?;
    let mut rpc = RpcType::new(shape.descriptor.clone());
    let is_accepted = options.flag("accept")?.unwrap_or(false);
    if let Some(rate) = options.take::<f64>("per_second", "a number")? {
        if !(0.001..=1000.0).contains(&rate) {
            return refuse("per_second is from 0.001 to 1000");
        }
        (rpc.per_second, rpc.burst) = (rate as f32, rate.ceil() as u32);
    }
    Ok(Definition::Rpc {
        shape,
        rpc,
        is_accepted,
        role: options.take("role", "a role's name")?,
    })
}

fn table(name: &str, fields: &Table, options: &mut Options) -> Result<Definition> {
    let shape = Shape::new(MessageKind::Row, name, fields)?;
    let mut rules = match options.take::<String>("key", "a field's name")? {
        Some(key) => TableRules::new().key(&key),
        None => TableRules::new().without_key(),
    };
    let references =
        options.take::<BTreeMap<String, String>>("refers", "tables' names by field")?;
    for (field, table) in references.into_iter().flatten() {
        rules = rules.refers(&field, &table);
    }
    if options.flag("sent_to_clients")? == Some(true) {
        rules = rules.sent_to_clients();
    }
    let layout = Layout::new(name, shape.descriptor, &shape.identity, rules);
    layout.map(Definition::Table).map_err(Error::runtime)
}

/// A definition's last argument. One that is misspelt must not quietly leave a default in place.
struct Options<'a> {
    lua: &'a Lua,
    unread: BTreeMap<String, Value>,
    known: Vec<&'static str>,
}

impl<'a> Options<'a> {
    fn new(lua: &'a Lua, given: Option<Table>) -> Result<Self> {
        let pairs = given.iter().flat_map(Table::pairs);
        Ok(Self {
            lua,
            unread: pairs.collect::<Result<_>>()?,
            known: Vec::new(),
        })
    }

    fn take<T: FromLua>(&mut self, name: &'static str, wanted: &str) -> Result<Option<T>> {
        self.known.push(name);
        let value = self.unread.remove(name).map(|it| T::from_lua(it, self.lua));
        (value.transpose()).or_else(|_| refuse(format!("the option `{name}` takes {wanted}")))
    }

    /// Luau itself would take any other value for true.
    fn flag(&mut self, name: &'static str) -> Result<Option<bool>> {
        match self.take(name, "")? {
            None => Ok(None),
            Some(Value::Boolean(flag)) => Ok(Some(flag)),
            Some(_) => refuse(format!("the option `{name}` takes true or false")),
        }
    }

    fn refuse_unread(&self) -> Result<()> {
        let known = self.known.join(", ");
        let unknown = |name| refuse(format!("`{name}` is no option here; there are {known}"));
        self.unread.keys().next().map_or(Ok(()), unknown)
    }
}
