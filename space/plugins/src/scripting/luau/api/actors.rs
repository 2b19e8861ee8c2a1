//! `actor`: addresses, questions and watching, and the actor that a script runs in.

use std::collections::BTreeSet;

use evershard_kernel::actor::ActorState;
use evershard_protocol::proto::actors::Question;
use mlua::{Error, FromLua, IntoLua, Lua, Result, Table, Value};

use super::{Context, Key, Library, refuse};
use crate::{
    base::actors::{self, Actor, AskError, MAX_WATCHED_ACTORS, Watches},
    prelude::*,
    scripting::luau::reading::Answer,
};

const STEPS_PER_QUESTION: usize = 100;
const STEPS_PER_WATCH: usize = 10;

/// A table with a `kind` and a `key`.
pub(crate) struct Address(pub Actor);

impl FromLua for Address {
    fn from_lua(value: Value, _: &Lua) -> Result<Self> {
        let part = |name: &str| value.as_table()?.raw_get::<String>(name).ok();
        match (part("kind"), part("key")) {
            (Some(kind), Some(key)) => Ok(Self(Actor::at(&kind, key))),
            _ => refuse("an actor's address is a table with a kind and a key"),
        }
    }
}

impl IntoLua for Address {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        let parts = [("kind", self.0.kind()), ("key", self.0.key())];
        lua.create_table_from(parts).map(Value::Table)
    }
}

pub(super) fn install(actor: &Library) -> Result<()> {
    // They need no world, so the top level can make addresses.
    let at = |_: &Lua, (Key(kind), key): (Key, String)| Ok(Address(Actor::at(&kind, key)));
    (actor.table).raw_set("at", actor.lua.create_function(at)?)?;
    let meter = actor.meter.clone();
    let named = move |lua: &Lua, (Key(kind), name): (Key, String)| {
        meter.charge(lua, name.len())?;
        Ok(Address(Actor::named(&kind, &name)))
    };
    (actor.table).raw_set("named", actor.lua.create_function(named)?)?;

    actor.add("address", |context, (): ()| {
        let address = context.tx.world.resource::<WorldInfo>().row.actor();
        address.map(Address).ok_or_else(not_an_actor)
    })?;
    actor.add("entity", |context, (): ()| {
        let entity = context.tx.world.resource::<WorldInfo>().actor_entity;
        Ok(context.tx.id(entity.ok_or_else(not_an_actor)?))
    })?;
    actor.add("delete", |context, (): ()| {
        (context.tx.world.get_resource::<ActorState>()).ok_or_else(not_an_actor)?;
        (context.tx).later(|world| world.resource_mut::<ActorState>().is_deleted = true);
        Ok(())
    })?;
    actor.add("ask", ask)?;
    actor.add("watch", watch)
}

fn not_an_actor() -> Error {
    Error::runtime("this world is no actor: name the script actor.KIND.luau")
}

fn ask(
    context: Context,
    (asker, Address(actor), Key(name), fields): (f64, Address, Key, Table),
) -> Result<()> {
    context.charge(STEPS_PER_QUESTION)?;
    let (asker, descriptor) = (context.tx.entity(asker)?, context.tx.message(&name)?);
    if !context.tx.reading.question_types.contains(&name) {
        return refuse(format!("there is no on.answer for `{name}`"));
    }
    let question = Question {
        actor: actor.to_string(),
        kind: descriptor.full_name().to_owned(),
        payload: context.converter().encode(descriptor, &fields)?,
    };
    let world = &context.tx.world;
    (actors::check_question(world.resource(), world.get(asker), &actor, &question))
        .map_err(Error::runtime)?;
    let answers = context.tx.reading.answers.clone();
    let end = move |reply| {
        let (question, actor) = (name.clone(), actor.clone());
        answers.lock().push(Answer {
            question,
            asker,
            actor,
            reply,
        });
    };
    context.tx.later(move |world| {
        let on_reply = end.clone();
        let sent = actors::send_question(world.resource(), &question, move |_, _, it| on_reply(it));
        sent.map(drop)
            .unwrap_or_else(|error: AskError| end(Err(Rejection::new(error))));
    });
    Ok(())
}

fn watch(context: Context, (watcher, Key(name), all): (f64, Key, Table)) -> Result<()> {
    let (watcher, descriptor) = (context.tx.entity(watcher)?, context.tx.message(&name)?);
    if !context.tx.reading.watched_types.contains(&name) {
        return refuse(format!("there is no on.watched for `{name}`"));
    }
    if all.raw_len() > MAX_WATCHED_ACTORS || all.contains_key("kind")? {
        return refuse(format!(
            "give a list of up to {MAX_WATCHED_ACTORS} addresses"
        ));
    }
    context.charge(all.raw_len() * STEPS_PER_WATCH)?;
    let mut actors = BTreeSet::new();
    for address in all.sequence_values() {
        let Address(actor) = address?;
        (context
            .tx
            .world
            .resource::<WorldInfo>()
            .check_address(&actor))
        .map_err(Error::runtime)?;
        actors.insert(actor);
    }
    let key = (descriptor.full_name().to_owned(), watcher);
    let watching = context.tx.reading.watching.clone();
    context.tx.later(move |world| {
        (world.resource_mut::<Watches>()).set(&key.0, watcher, actors.clone());
        match actors.is_empty() {
            true => watching.lock().remove(&key),
            false => watching.lock().insert(key, actors),
        };
    });
    Ok(())
}
