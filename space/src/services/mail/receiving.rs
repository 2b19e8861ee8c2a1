use std::{
    any::type_name,
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
    sync::Arc,
    time::Duration,
};

use bevy_app::App;
use bevy_ecs::prelude::*;
use evershard_protocol::{
    ids::CharacterId,
    proto::{
        Described, store,
        store::{Collection, TakenLetter, letter::Returned},
    },
    services::MAX_LETTER_BYTES,
    wire::short_name,
};
use prost::Message as _;
use prost_reflect::DynamicMessage;
use tracing::warn;

use super::{MailError, sending::ReturnedLetters};
use crate::{
    basics::{Character, StableId, WorldInfo, stable_id::IdRegistry},
    descriptors,
    handlers::{self, Delivery},
    persistence::foreign,
    plugin_host::{Declarations, declare},
    services::ledger::Saving,
    world::sections::Unrestored,
};

/// How long a letter that no system handled waits to be tried again.
const RETRY_DELAY: Duration = Duration::from_secs(5);

/// Adds mail to an [`App`].
pub trait MailAppExt {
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
/// tick: what you then change is saved together with its taking. It stays in the mailbox if the
/// system that reads it is skipped, or returns an error before changing anything.
#[derive(Message, Clone, Debug)]
pub struct Letter<T: Send + Sync + 'static> {
    /// The character whose mailbox it was in. It has been in the world for at least a tick.
    pub reader: Entity,
    /// Where it comes from.
    pub origin: LetterOrigin,
    stored: TakenLetter,
    payload: T,
}

impl<T: Described> Delivery for Letter<T> {
    const IS_RETRIED: bool = true;

    fn subject(&self) -> Entity {
        self.reader
    }

    fn withdraw(world: &mut World, queue: &Messages<Self>, ids: &[usize]) {
        let info = world.resource::<WorldInfo>();
        let retry = info.tick() + info.ticks_in(RETRY_DELAY);
        let mut staying = BTreeSet::new();
        for (letter, _) in ids.iter().filter_map(|&id| queue.get_message(id)) {
            let TakenLetter { recipient, id } = letter.stored;
            staying.insert((recipient, id));
            (world.resource_mut::<HeldUp>()).hold(T::full_name(), recipient, retry);
            if let (LetterOrigin::Returned { .. }, Some(mut returned)) = (
                &letter.origin,
                world.get_mut::<ReturnedLetters>(letter.reader),
            ) {
                returned.0 += 1;
            }
        }
        let mut taken = world.resource_mut::<Taken>();
        taken
            .0
            .retain(|it| !staying.contains(&(it.recipient, it.id)));
    }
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
    Character {
        /// The sender.
        id: CharacterId,
        /// A player chose it, so treat it as text.
        name: String,
    },
    /// The admin API granted it, or a world sent it in nobody's name.
    Server,
    /// Its reader sent it, and it has come back.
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

#[derive(Clone)]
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

/// For each kind, the characters whose next letter of it was not read or not handled, with the
/// tick from which to try again. Their later ones wait behind it, and the store is asked for none.
#[derive(Resource, Default)]
pub(crate) struct HeldUp(BTreeMap<String, BTreeMap<u64, u64>>);

impl HeldUp {
    fn hold(&mut self, kind: String, reader: u64, until: u64) {
        self.0.entry(kind).or_default().insert(reader, until);
    }

    fn until(&self, letter: &store::Letter) -> Option<u64> {
        self.0.get(&letter.kind)?.get(&letter.recipient).copied()
    }

    fn readers(&self, kind: &str, tick: u64) -> Vec<u64> {
        let all = self.0.get(kind).into_iter().flatten();
        let waiting = all.filter(|(_, until)| **until > tick);
        waiting.map(|(&reader, _)| reader).collect()
    }
}

fn character(world: &World, id: u64) -> Option<Entity> {
    world.resource::<IdRegistry>().entity(StableId { id })
}

/// The letters that the running plugins accept, and that this world can read.
pub(crate) fn wanted(world: &mut World) -> Vec<Collection> {
    let declared = world.resource::<Declarations>();
    if declared.iter::<LetterType>().next().is_none() {
        return Vec::new();
    }
    world.resource_scope(|world, mut held_up: Mut<HeldUp>| {
        for readers in held_up.0.values_mut() {
            readers.retain(|&id, _| character(world, id).is_some());
        }
        let tick = world.resource::<WorldInfo>().tick();
        let is_occupied = world.query::<&Character>().iter(world).next().is_some();
        if !is_occupied || !world.resource::<Saving>().0 {
            return Vec::new();
        }
        let types = world.resource::<Declarations>().iter::<LetterType>();
        let collections = types.map(|(_, it)| Collection {
            kind: it.kind.clone(),
            except: held_up.readers(&it.kind, tick),
        });
        collections.collect()
    })
}

/// Whatever cannot be handed over now stays in the store, and comes with a later answer.
pub(crate) fn deliver(world: &mut World, mut letters: Vec<store::Letter>) {
    if !world.resource::<Saving>().0 {
        return;
    }
    let tick = world.resource::<WorldInfo>().tick();
    // A retry goes first, where all that its system changes is known to be for its sake.
    letters.sort_by_key(|letter| world.resource::<HeldUp>().until(letter).is_none());
    for letter in letters {
        let (recipient, id) = (letter.recipient, letter.id);
        let is_stuck = world.resource::<HeldUp>().until(&letter) > Some(tick);
        let is_ready = |&it: &Entity| !is_stuck && world.get::<Unrestored>(it).is_none();
        let Some(reader) = character(world, recipient).filter(is_ready) else {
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
                if let Some(readers) = world.resource_mut::<HeldUp>().0.get_mut(&letter.kind) {
                    readers.remove(&recipient);
                }
                if let Some(mut returned) = world.get_mut::<ReturnedLetters>(reader) {
                    returned.0 = returned.0.saturating_sub(letter.is_returned().into());
                }
            }
            Some(Err(error)) => {
                warn!(id, recipient, letter.kind, %error, "an unreadable letter holds up its kind");
                (world.resource_mut::<HeldUp>()).hold(letter.kind, recipient, u64::MAX);
            }
        }
    }
}

/// Takes the store's counts, which include the letters that the same answer brings.
pub(crate) fn note_returned(world: &mut World, counts: BTreeMap<u64, u32>) {
    for (id, count) in counts {
        let entity = character(world, id);
        if let Some(mut returned) = entity.and_then(|it| world.get_mut::<ReturnedLetters>(it)) {
            returned.0 = count;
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
    let returned = Returned::try_from(letter.returned);
    let returned =
        returned.map_err(|_| "it came back for a cause that this build does not know")?;
    let origin = match (returned, letter.correspondent) {
        (Returned::Not, 0) => LetterOrigin::Server,
        (Returned::Not, id) => LetterOrigin::Character {
            id: CharacterId(id),
            name,
        },
        (Returned::NoSuchCharacter, _) => LetterOrigin::Returned {
            to: name,
            cause: ReturnCause::NoSuchCharacter,
        },
        (Returned::MailboxFull, _) => LetterOrigin::Returned {
            to: name,
            cause: ReturnCause::MailboxFull,
        },
    };
    let letter = Letter {
        reader,
        origin,
        stored: TakenLetter {
            recipient: letter.recipient,
            id: letter.id,
        },
        payload: T::decode(&letter.payload[..]).map_err(|error| error.to_string())?,
    };
    handlers::deliver(world, letter);
    Ok(())
}

fn from_json<T: Described>(json: &str) -> Result<Vec<u8>, String> {
    let invalid = |error: &dyn std::fmt::Display| format!("that is not a {}: {error}", T::NAME);
    let descriptor = descriptors::of::<T>();
    let json = match (json, descriptor.fields().next()) {
        ("", None) => "{}",
        // Defaults would send nothing of worth, and use up the grant's key.
        ("", Some(field)) => {
            let (kind, field) = (T::NAME, field.name());
            return Err(format!(
                "a {kind} needs a value, such as {{\"{field}\": ...}}"
            ));
        }
        _ => json,
    };
    let json = &mut serde_json::Deserializer::from_str(json);
    let value = DynamicMessage::deserialize(descriptor, json);
    let bytes = value.map_err(|error| invalid(&error))?.encode_to_vec();
    // Through `T`, whose maps are ordered, so that a repeated grant has the same bytes.
    let value = T::decode(&bytes[..]).map_err(|error| invalid(&error))?;
    if value.encoded_len() > MAX_LETTER_BYTES {
        return Err(MailError::TooLarge.to_string());
    }
    Ok(value.encode_to_vec())
}

#[cfg(test)]
mod tests {
    use evershard_protocol::proto::builtin::Stop;

    use super::*;

    #[test]
    fn a_letter_that_came_back_for_a_newer_cause_is_not_read_as_a_fresh_one() {
        let letter = store::Letter {
            returned: 99,
            ..store::Letter::default()
        };
        let result = deliver_one::<Stop>(&mut World::new(), Entity::PLACEHOLDER, &letter);
        assert!(result.unwrap_err().contains("came back"));
    }
}
