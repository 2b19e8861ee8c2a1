use std::{any::type_name, collections::BTreeSet, ops::Deref, sync::Arc};

use bevy_app::App;
use bevy_ecs::prelude::*;
use evershard_shared::{
    ids::CharacterId,
    proto::{
        Described,
        store::{self, TakenLetter},
    },
    services::MAX_LETTER_BYTES,
    wire::short_name,
};
use prost::Message as _;
use prost_reflect::DynamicMessage;
use tracing::warn;

use super::MailError;
use crate::{
    basics::{StableId, stable_id::IdRegistry},
    descriptors,
    persistence::foreign,
    plugin_host::{Declarations, declare},
    services::ledger::Saving,
    world::sections::Unrestored,
};

/// Adds mail to an [`App`].
pub trait MailAppExt: crate::sealed::Sealed {
    /// Has this world take its characters' letters of type `T` from their mailboxes, as
    /// [`Letter<T>`] messages. Letters are stored under `T`'s full protobuf name.
    fn accept_letters<T: Described>(&mut self) -> &mut Self;
}

impl MailAppExt for App {
    fn accept_letters<T: Described>(&mut self) -> &mut Self {
        let letter_type = LetterType {
            kind: T::full_name(),
            deliver: deliver_one::<T>,
            from_json: from_json::<T>,
        };
        let key = format!("the letter `{}`", T::NAME);
        declare(self, key, type_name::<T>().into(), Arc::new(letter_type));
        self.add_message::<Letter<T>>()
    }
}

/// A letter, which dereferences to its payload. It has left its mailbox, so act on it in this
/// tick: what you then change is saved together with its taking.
#[derive(Message, Clone, Debug)]
#[non_exhaustive]
pub struct Letter<T: Send + Sync + 'static> {
    /// The character whose mailbox it was in. It has been in the world for at least a tick.
    pub reader: Entity,
    /// Where it comes from.
    pub origin: LetterOrigin,
    payload: T,
}

impl<T: Send + Sync> Deref for Letter<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.payload
    }
}

/// Where a letter comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LetterOrigin {
    /// A character sent it.
    #[non_exhaustive]
    Character {
        /// The sender.
        id: CharacterId,
        /// A player chose it, so treat it as text.
        name: String,
    },
    /// The admin API granted it, or a world sent it in nobody's name.
    Server,
    /// Its reader sent it, and it has come back.
    #[non_exhaustive]
    Returned {
        /// The name that it was sent to, if that is known.
        to: String,
        /// Why it has come back.
        cause: ReturnCause,
    },
}

/// Why a letter has come back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReturnCause {
    /// There is no such character, or it was deleted before it read the letter.
    NoSuchCharacter,
    /// The mailbox had 1,000 letters.
    MailboxFull,
}

pub(crate) struct LetterType {
    pub kind: String,
    deliver: fn(&mut World, Entity, &store::Letter) -> Result<(), String>,
    pub from_json: fn(&str) -> Result<Vec<u8>, String>,
}

impl LetterType {
    pub fn is_named(&self, name: &str) -> bool {
        self.kind == name || short_name(&self.kind) == name
    }
}

/// The letters that were read since the last commit.
#[derive(Resource, Default)]
pub(crate) struct Taken(pub Vec<TakenLetter>);

/// The kinds of which a letter could not be decoded, as the log has been told.
#[derive(Resource, Default)]
struct Unreadable(BTreeSet<String>);

/// The kinds that the running plugins accept.
pub(crate) fn wanted_kinds(world: &World) -> Vec<String> {
    let types = world.resource::<Declarations>().iter::<LetterType>();
    let is_saving = world.resource::<Saving>().0;
    (types.filter(|_| is_saving).map(|(_, it)| it.kind.clone())).collect()
}

/// Whatever cannot be handed over now stays in the store, and comes with a later answer.
pub(crate) fn deliver(world: &mut World, letters: Vec<store::Letter>) {
    if !world.resource::<Saving>().0 {
        return;
    }
    for letter in letters {
        let (recipient, id) = (letter.recipient, letter.id);
        let reader = (world.resource::<IdRegistry>()).entity(StableId { id: recipient });
        let Some(reader) = reader.filter(|&it| world.get::<Unrestored>(it).is_none()) else {
            continue;
        };
        let types = world.resource::<Declarations>().iter::<LetterType>();
        let mut types = types.filter(|(_, it)| it.kind == letter.kind);
        let deliver = types.next().map(|(_, it)| it.deliver);
        drop(types);
        match deliver.map(|deliver| deliver(world, reader, &letter)) {
            None => {}
            Some(Ok(())) => {
                let taken = TakenLetter { recipient, id };
                world.resource_mut::<Taken>().0.push(taken);
            }
            Some(Err(error)) => {
                let mut known = world.get_resource_or_init::<Unreadable>();
                if known.0.insert(letter.kind.clone()) {
                    warn!(id, letter.kind, %error, "an unreadable letter stays in its mailbox");
                }
            }
        }
    }
}

fn deliver_one<T: Described>(
    world: &mut World,
    reader: Entity,
    letter: &store::Letter,
) -> Result<(), String> {
    // Reading it would lose whatever a newer build put in it.
    if foreign::has_fields::<T>(&letter.payload)? {
        return Err("it has a field that this build does not know".into());
    }
    let name = letter.correspondent_name.clone();
    let origin = match (letter.returned(), letter.correspondent) {
        (store::letter::Returned::Not, 0) => LetterOrigin::Server,
        (store::letter::Returned::Not, id) => LetterOrigin::Character {
            id: CharacterId(id),
            name,
        },
        (store::letter::Returned::NoSuchCharacter, _) => LetterOrigin::Returned {
            to: name,
            cause: ReturnCause::NoSuchCharacter,
        },
        (store::letter::Returned::MailboxFull, _) => LetterOrigin::Returned {
            to: name,
            cause: ReturnCause::MailboxFull,
        },
    };
    world.write_message(Letter {
        reader,
        origin,
        payload: T::decode(&letter.payload[..]).map_err(|error| error.to_string())?,
    });
    Ok(())
}

fn from_json<T: Described>(json: &str) -> Result<Vec<u8>, String> {
    let invalid = |error: &dyn std::fmt::Display| format!("that is not a {}: {error}", T::NAME);
    let json = &mut serde_json::Deserializer::from_str(json);
    let value = DynamicMessage::deserialize(descriptors::of::<T>(), json);
    let bytes = value.map_err(|error| invalid(&error))?.encode_to_vec();
    // Through `T`, whose maps are ordered, so that a repeated grant has the same bytes.
    let value = T::decode(&bytes[..]).map_err(|error| invalid(&error))?;
    if value.encoded_len() > MAX_LETTER_BYTES {
        return Err(MailError::TooLarge.to_string());
    }
    Ok(value.encode_to_vec())
}
