use std::{
    any::type_name,
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
    time::Duration,
};

use evershard_protocol::proto::store::{self, Collection, TakenLetter, letter::Returned};
use prost_reflect::{DynamicMessage, MessageDescriptor};
use tracing::warn;

use super::sending::ReturnedLetters;
use crate::prelude::*;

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
            descriptor: descriptors::of::<T>(),
            // Through `T`, whose maps are ordered, so that a repeated grant has the same bytes.
            encode: |it| it.transcode_to::<T>().unwrap_or_default().encode_to_vec(),
            deliver: deliver_one::<T>,
        };
        declare(
            self,
            format!("the letter `{}`", T::NAME),
            type_name::<T>(),
            letter_type,
        );
        self.add_message::<Letter<T>>()
            .add_message::<JobDone<store::CharacterNamed>>()
    }
}

/// A letter, which dereferences to its payload. It has left its mailbox, so act on it in this
/// tick: what you then change is saved together with its taking. It stays in the mailbox if the
/// system that reads it is skipped, returns an error before changing anything, or passes it over
/// because its reader has none of the components that the system writes.
#[derive(Message, Clone, Debug)]
pub struct Letter<T: Send + Sync + 'static> {
    /// The character whose mailbox it was in. It has been in the world for at least a tick.
    pub reader: Entity,
    /// Where it comes from.
    pub origin: LetterOrigin,
    stored: TakenLetter,
    payload: T,
}

impl<T: Described> handlers::Delivery for Letter<T> {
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
            (world.resource_mut::<Mailboxes>().delayed).insert((T::full_name(), recipient), retry);
            if let LetterOrigin::Returned { .. } = letter.origin {
                ReturnedLetters::update(world, letter.reader, |count| count + 1);
            }
        }
        let taken = &mut world.resource_mut::<Mailboxes>().taken;
        taken.retain(|it| !staying.contains(&(it.recipient, it.id)));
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
pub(super) struct LetterType {
    pub descriptor: MessageDescriptor,
    pub encode: fn(&DynamicMessage) -> Vec<u8>,
    deliver: fn(&mut World, Entity, &store::Letter) -> Result<(), Rejection>,
}

#[derive(Default)]
pub(super) struct Mailboxes {
    /// The letters that were read since the last commit.
    pub taken: Vec<TakenLetter>,
    /// By kind and reader: the tick from which to try again a letter that was not read or not
    /// handled. Later ones wait behind it, and the store is asked for none.
    delayed: BTreeMap<(String, u64), u64>,
}

table_resource!(Mailboxes);

/// The letters that the running plugins accept, and that this world can read.
pub(super) fn wanted(world: &mut World) -> Vec<Collection> {
    let mut delayed = std::mem::take(&mut world.resource_mut::<Mailboxes>().delayed);
    delayed.retain(|&(_, reader), _| find_entity(world, reader).is_some());
    // Characters' ids come first.
    let first = world.resource::<IdRegistry>().range(..).next();
    let can_take = first.is_some_and(|(id, _)| id.is_character()) && is_saving(world);
    let tick = world.resource::<WorldInfo>().tick();
    let collection = |LetterType { descriptor, .. }: &LetterType| {
        let kind = descriptor.full_name().to_owned();
        let waiting = (delayed.iter()).filter(|((it, _), until)| *it == kind && **until > tick);
        let except = waiting.map(|((_, reader), _)| *reader).collect();
        Collection { kind, except }
    };
    let types = world.resource::<Declarations>().iter().filter(|_| can_take);
    let wanted = types.map(collection).collect();
    world.resource_mut::<Mailboxes>().delayed = delayed;
    wanted
}

/// Whatever cannot be handed over now stays in the store, and comes with a later answer.
pub(super) fn deliver(world: &mut World, letters: &[store::Letter]) {
    let key = |letter: &store::Letter| (letter.kind.clone(), letter.recipient);
    let delay =
        |world: &World, letter| (world.resource::<Mailboxes>().delayed.get(&key(letter))).copied();
    let mut letters: Vec<_> = letters.iter().filter(|_| is_saving(world)).collect();
    // A retry goes first, where all that its system changes is known to be for its sake.
    letters.sort_by_key(|letter| delay(world, letter).is_none());
    for letter in letters {
        let (recipient, id) = (letter.recipient, letter.id);
        let is_due = delay(world, letter) <= Some(world.resource::<WorldInfo>().tick());
        let is_ready = |&it: &Entity| is_due && world.get::<Unrestored>(it).is_none();
        let types = world.resource::<Declarations>().iter::<LetterType>();
        let accepted = { types }.find(|it| it.descriptor.full_name() == letter.kind);
        let (Some(reader), Some(accepted)) =
            (find_entity(world, recipient).filter(is_ready), accepted)
        else {
            continue;
        };
        let delivered = (accepted.deliver)(world, reader, letter);
        let mut mailboxes = world.resource_mut::<Mailboxes>();
        if let Err(error) = delivered {
            warn!(id, recipient, letter.kind, %error, "an unreadable letter holds up its kind");
            mailboxes.delayed.insert(key(letter), u64::MAX);
            continue;
        }
        mailboxes.taken.push(TakenLetter { recipient, id });
        mailboxes.delayed.remove(&key(letter));
        if letter.is_returned() {
            ReturnedLetters::update(world, reader, |count| count.saturating_sub(1));
        }
    }
}

fn deliver_one<T: Described>(
    world: &mut World,
    reader: Entity,
    letter: &store::Letter,
) -> Result<(), Rejection> {
    let (payload, has_foreign_fields) =
        foreign::decode::<T>(&letter.payload).map_err(Rejection::new)?;
    // Reading it would lose whatever a newer build put in it.
    if has_foreign_fields {
        return Err("it has a field that this build does not know".into());
    }
    let (name, id) = (
        letter.correspondent_name.clone(),
        CharacterId(letter.correspondent),
    );
    let returned = |cause| LetterOrigin::Returned {
        to: name.clone(),
        cause,
    };
    let origin = match Returned::try_from(letter.returned) {
        Ok(Returned::Not) if id.0 == 0 => LetterOrigin::Server,
        Ok(Returned::Not) => LetterOrigin::Character { id, name },
        Ok(Returned::NoSuchCharacter) => returned(ReturnCause::NoSuchCharacter),
        Ok(Returned::MailboxFull) => returned(ReturnCause::MailboxFull),
        Err(_) => return Err("it came back for a cause that this build does not know".into()),
    };
    let (recipient, id) = (letter.recipient, letter.id);
    let stored = TakenLetter { recipient, id };
    handlers::deliver(
        world,
        Letter {
            reader,
            origin,
            stored,
            payload,
        },
    );
    Ok(())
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
        assert!(result.unwrap_err().0.contains("came back"));
    }
}
