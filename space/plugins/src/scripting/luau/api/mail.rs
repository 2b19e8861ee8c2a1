//! `mail`: letters to characters and actors.

use std::time::Duration;

use bevy_ecs::system::SystemState;
use evershard_protocol::proto::store::Posting;
use mlua::{Error, FromLua, Lua, Result, Table, Value};
use prost_reflect::DynamicMessage;

use super::{Context, Key, Library, actors::Address, refuse};
use crate::{
    base::mail::{Letter, Mail, MailError, Mailboxes, Postings, Recipient},
    prelude::*,
    scripting::luau::messages::whole,
};

const STEPS_PER_LETTER: usize = 100;

/// A character's id, a character's name or an actor's address.
struct Addressee(Recipient);

impl FromLua for Addressee {
    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        Ok(Self(match value {
            Value::String(name) => (&*name.to_str()?).into(),
            Value::Table(_) => Address::from_lua(value, lua)?.0.into(),
            other => match whole(f64::from_lua(other, lua).ok()) {
                Some(id) if (StableId { id }).is_character() => CharacterId(id).into(),
                _ => return refuse("write to a character's id, a name or an actor's address"),
            },
        }))
    }
}

pub(super) fn install(mail: &Library) -> Result<()> {
    mail.add(
        "send",
        |mut context, (from, Addressee(to), name, fields)| {
            let (from, posting) = (context.tx.entity(from)?, encode(&context, name, &fields)?);
            post(&mut context, |mail| mail.write(Some(from), to, posting))
        },
    )?;
    mail.add(
        "send_from_server",
        |mut context, (Addressee(to), name, fields)| {
            let posting = encode(&context, name, &fields)?;
            post(&mut context, |mail| mail.write(None, to, posting))
        },
    )?;
    mail.add("reply", |mut context, (name, fields)| {
        let (letter, posting) = (in_hand(&mut context)?, encode(&context, name, &fields)?);
        post(&mut context, |mail| mail.write_reply(&letter, posting))
    })?;
    mail.add("send_back", |mut context, (): ()| {
        let letter = in_hand(&mut context)?;
        post(&mut context, |_| letter.sent_back())?;
        *context.tx.letter() = None;
        Ok(())
    })?;
    mail.add("defer", |mut context, seconds: f64| {
        let Ok(delay) = Duration::try_from_secs_f64(seconds) else {
            return refuse(format!("{seconds} is not a number of seconds"));
        };
        let letter = in_hand(&mut context)?;
        *context.tx.letter() = None;
        (context.tx).later(move |world| Mailboxes::keep(world, &letter.stored, Some(delay)));
        Ok(())
    })
}

fn in_hand(context: &mut Context) -> Result<Letter<DynamicMessage>> {
    let none = "there is no letter in hand: this is not on.letter, or it was sent back or deferred";
    (context.tx.letter().clone()).ok_or_else(|| Error::runtime(none))
}

fn encode(context: &Context, Key(name): Key, fields: &Table) -> Result<Posting> {
    let descriptor = context.tx.message(&name)?;
    Ok(Posting {
        kind: descriptor.full_name().to_owned(),
        payload: context.converter().encode(descriptor, fields)?,
        ..Posting::default()
    })
}

/// It is posted at once, so that a refusal fails the handler that would take what it carries.
fn post(
    context: &mut Context,
    write: impl FnOnce(&Mail) -> std::result::Result<Posting, MailError>,
) -> Result<()> {
    context.charge(STEPS_PER_LETTER)?;
    let world = &mut context.tx.world;
    let mut state = SystemState::<Mail>::new(world);
    let mut mail = state.get_mut(world).map_err(Error::runtime)?;
    (write(&mail).and_then(|posting| mail.post(posting))).map_err(Error::runtime)?;
    (context.tx).on_failure(|world| world.resource_mut::<Postings>().take_back_last());
    Ok(())
}
