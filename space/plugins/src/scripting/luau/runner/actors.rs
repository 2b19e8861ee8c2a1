//! The handlers for letters, alarms, questions and publications.

use std::{collections::BTreeSet, sync::Arc};

use bytes::Bytes;
use evershard_kernel::actor::ActorState;
use mlua::{Error, IntoLuaMulti, Lua, MultiValue, Result, Table, Value};
use parking_lot::Mutex;
use prost_reflect::{DynamicMessage, MessageDescriptor, ReflectMessage};

use super::{Event, Runner};
use crate::{
    base::{
        actors::{self, Answerer, Watches},
        mail::{self, Letter, LetterOrigin, Mailboxes, UnreadLetters},
    },
    prelude::*,
    scripting::luau::{
        api::{Address, Hook, seconds},
        messages::Converter,
        meter::{Meter, STEPS_PER_TICK},
        reading::Answer,
        transaction::Transaction,
    },
};

impl Runner {
    /// Declares what the script has handlers for, as a compiled plugin would.
    pub fn add_actor_handlers(runner: &Arc<Mutex<Self>>, app: &mut App) {
        let handlers = runner.lock().vm.handlers.clone();
        let messages = runner
            .lock()
            .vm
            .definitions
            .messages(app.world().resource());
        runner.lock().vm.tx().messages = messages.clone();
        // So that no other plugin reads the same letter, or takes the same news.
        let identity = format!("the script `{}`", building_plugin(app));
        for hook in handlers.hooks() {
            let (runner, own) = (runner.clone(), hook.clone());
            match hook {
                Hook::Letter(name) => mail::accept_dynamic(app, &messages[name], &identity),
                Hook::Alarm(name) => _ = app.accept_alarms(name),
                Hook::Answer(name, _) => {
                    (runner.lock().vm.tx().reading.question_types).insert(name.clone());
                }
                Hook::Watched(name) => {
                    actors::add_watches(app, messages[name].full_name(), &identity);
                    (runner.lock().vm.tx().reading.watched_types).insert(name.clone());
                }
                Hook::Question(question, answer) => {
                    let (question, answer) = (&messages[question], messages[answer].clone());
                    let asked = question.clone();
                    let answer = move |world: &mut World, bytes: &[u8]| {
                        (runner.lock())
                            .with_world(world, |it| it.answer(&own, (&asked, bytes), &answer))
                    };
                    actors::assert_is_actor(app, "on.question");
                    Answerer::declare_with(app, question.full_name(), &identity, answer);
                }
                Hook::Publish(name) => {
                    let (descriptor, latest) = (messages[name].clone(), Mutex::new(None));
                    let encode = move |world: &mut World| {
                        let read = (runner.lock())
                            .with_world(world, |it| it.read(&own, None, &descriptor));
                        let mut latest = latest.lock();
                        // After a failure, watchers keep what they have.
                        if let Ok(value) = read {
                            *latest = value;
                        }
                        latest.clone()
                    };
                    actors::assert_is_actor(app, "on.publish");
                    actors::publish_with(app, messages[name].full_name(), &identity, encode);
                }
                _ => {}
            }
        }
    }

    /// One that has no steps left stays among the unread, and so comes again.
    pub(super) fn handle_letters(&mut self) {
        let handlers = self.vm.handlers.clone();
        if !handlers.hooks().any(|it| matches!(it, Hook::Letter(_))) {
            return;
        }
        let unread = UnreadLetters::take(&mut self.vm.tx().world);
        let mut left = Vec::new();
        for letter in unread {
            let hook = Hook::Letter(letter.descriptor().name().to_owned());
            let is_deleted =
                (self.vm.tx().world.get_resource()).is_some_and(|it: &ActorState| it.is_deleted);
            let is_gone = !self.vm.tx().exists(letter.reader);
            if handlers.get(&hook).is_none()
                || self.steps >= STEPS_PER_TICK
                || is_deleted
                || is_gone
            {
                left.push(letter);
            } else if !self.call_in_time(&hook, |lua, meter| letter_arguments(lua, meter, &letter))
            {
                Mailboxes::keep(&mut self.vm.tx().world, &letter.stored, None);
            }
        }
        self.vm.tx().world.insert_resource(UnreadLetters(left));
    }

    pub(super) fn handle_alarms(&mut self) {
        let fired = fired_alarms(&self.vm.tx().world);
        for (id, AlarmFired { name, entity, .. }) in fired {
            let hook = Hook::Alarm(name.split(':').next().unwrap_or_default().to_owned());
            if self.vm.handlers.get(&hook).is_none()
                || entity.is_some_and(|it| !self.vm.tx().exists(it))
            {
                continue;
            }
            let owner = entity.map(|entity| self.vm.tx().id(entity));
            let is_handled = self.call_in_time(&hook, |lua, _| (name, owner).into_lua_multi(lua));
            (self.vm.tx().world.resource_mut::<handlers::Deliveries>()).note(id, is_handled);
        }
    }

    pub(super) fn answers_and_news(&mut self) -> Vec<Event> {
        let tx = &mut *self.vm.tx();
        renew_watches(tx);
        let (answers, mut events) = (std::mem::take(&mut *tx.reading.answers.lock()), Vec::new());
        for answer in answers {
            let hook = self.vm.handlers.hooks().find_map(|hook| match hook {
                Hook::Answer(question, name) if *question == answer.question => Some((hook, name)),
                _ => None,
            });
            if let Some((hook, name)) = hook.filter(|_| tx.exists(answer.asker)) {
                let (asker, descriptor) = (tx.id(answer.asker), tx.messages[name].clone());
                events.push(answer_event(hook.clone(), asker, descriptor, answer));
            }
        }
        for name in tx.reading.watched_types.clone() {
            let descriptor = tx.messages[&name].clone();
            let news = (tx.world.resource_mut::<Watches>()).take_news(descriptor.full_name());
            for (actor, watchers, value) in news {
                let watchers = Vec::from_iter(watchers.into_iter().map(|it| tx.id(it)));
                let descriptor = descriptor.clone();
                let arguments = move |lua: &Lua, meter: &Meter| {
                    let value = value.map(|it| Converter { lua, meter }.decode(&descriptor, &it));
                    (watchers, value.transpose()?, Address(actor)).into_lua_multi(lua)
                };
                events.push(Event::Other(
                    Hook::Watched(name.clone()),
                    Box::new(arguments),
                ));
            }
        }
        events
    }

    fn answer(
        &mut self,
        hook: &Hook,
        question: (&MessageDescriptor, &[u8]),
        answer: &MessageDescriptor,
    ) -> Reply {
        if self.veto_steps >= STEPS_PER_TICK {
            return Err("it is busy; try again".into());
        }
        let answer = self.read(hook, Some(question), answer)?;
        Ok(answer.ok_or("its script gave no answer")?.into())
    }

    /// Calls a handler that returns a message's fields, or nothing. What it changes is undone.
    fn read(
        &mut self,
        hook: &Hook,
        question: Option<(&MessageDescriptor, &[u8])>,
        returned: &MessageDescriptor,
    ) -> std::result::Result<Option<Vec<u8>>, Rejection> {
        let handler = self.vm.handlers.get(hook).filter(|_| self.started);
        let mut encoded: Option<Bytes> = None;
        let ending = self.vm.call_and_read(
            handler.ok_or("its script is starting; try again")?,
            |lua, meter| {
                let decode =
                    |(descriptor, bytes)| Converter { lua, meter }.decode(descriptor, bytes);
                question.map(decode).transpose()?.into_lua_multi(lua)
            },
            |lua, meter, value| {
                encoded = match value {
                    Value::Nil => None,
                    Value::Table(fields) => {
                        Some(Converter { lua, meter }.encode(returned.clone(), fields)?)
                    }
                    _ => {
                        return Err(Error::runtime(format!(
                            "return the fields of a {}",
                            returned.name()
                        )));
                    }
                };
                Ok(())
            },
        );
        self.veto_steps += ending.steps;
        let tx = &mut *self.vm.tx();
        tx.discard();
        match ending.failure {
            None => Ok(encoded.map(Vec::from)),
            Some(failure) => {
                tx.log.fail(&failure);
                Err("its script failed".into())
            }
        }
    }
}

fn letter_arguments(
    lua: &Lua,
    meter: &Meter,
    letter: &Letter<DynamicMessage>,
) -> Result<MultiValue> {
    *Transaction::of(lua).letter() = Some(letter.clone());
    let reader = Transaction::of(lua).id(letter.reader);
    meter.charge_bytes(lua, letter.stored.payload.len())?;
    let fields = Converter { lua, meter }.table(letter)?;
    (reader, fields, envelope(lua, letter)?).into_lua_multi(lua)
}

/// A letter that has come back has no `character` or `actor`, so it cannot pass for another's.
fn envelope(lua: &Lua, letter: &Letter<DynamicMessage>) -> Result<Table> {
    let table = lua.create_table_from([("sent_at", seconds(letter.sent_at()))])?;
    match &letter.origin {
        LetterOrigin::Character { id, name } => {
            table.raw_set("character", id.0 as f64)?;
            table.raw_set("name", name.as_str())?;
        }
        LetterOrigin::Actor(actor) => table.raw_set("actor", Address(actor.clone()))?,
        LetterOrigin::Returned { to, .. } => {
            let cause = letter.stored.returned().as_str_name();
            table.raw_set(
                "returned",
                cause.trim_start_matches("RETURNED_").to_lowercase(),
            )?;
            table.raw_set("to", to.as_str())?;
            table.raw_set("addressee", letter.addressee().map(|it| it.0 as f64))?;
        }
        LetterOrigin::Server => {}
    }
    Ok(table)
}

fn answer_event(hook: Hook, asker: f64, descriptor: MessageDescriptor, answer: Answer) -> Event {
    let arguments = move |lua: &Lua, meter: &Meter| {
        let (fields, problem) = match answer.reply {
            Ok(bytes) => (
                Some(Converter { lua, meter }.decode(&descriptor, &bytes)?),
                None,
            ),
            Err(Rejection(why)) => (None, Some(why)),
        };
        (asker, fields, Address(answer.actor), problem).into_lua_multi(lua)
    };
    Event::Other(hook, Box::new(arguments))
}

/// Drops the watchers that have gone. A change of plugins has made the world forget the others.
fn renew_watches(tx: &mut Transaction) {
    let generation = tx.world.resource::<Declarations>().generation();
    let has_restarted = std::mem::replace(&mut tx.reading.generation, generation) != generation;
    let world = &mut tx.world;
    tx.reading
        .watching
        .lock()
        .retain(|(kind, watcher), actors| {
            let exists = world.get_entity(*watcher).is_ok();
            if has_restarted || !exists {
                let actors = if exists {
                    actors.clone()
                } else {
                    BTreeSet::new()
                };
                world.resource_mut::<Watches>().set(kind, *watcher, actors);
            }
            exists
        });
}
