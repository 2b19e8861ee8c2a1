use std::{any::type_name, ops::Deref, sync::Arc};

use evershard_kernel::prelude::*;
use evershard_protocol::{
    actors::Actor,
    proto::store::{self, TakenLetter, letter::Returned},
};
use prost_reflect::{DynamicMessage, MessageDescriptor};

use super::mailboxes::Mailboxes;
use crate::base::{JobDone, WallTime, descriptors, foreign};

/// Adds mail to an [`App`].
pub trait MailAppExt {
    /// Has this world take its characters' letters of type `T` from their mailboxes, or an actor
    /// its own, as [`Letter<T>`] messages.
    /// Letters are stored under `T`'s full protobuf name.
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

/// Those that wait for a script. What is still here at the commit stays in its mailbox.
#[derive(Default)]
pub(crate) struct UnreadLetters(pub Vec<Letter<DynamicMessage>>);

table_resource!(UnreadLetters);

impl UnreadLetters {
    pub fn take(world: &mut World) -> Vec<Letter<DynamicMessage>> {
        let unread = world.get_resource_mut::<Self>();
        unread.map_or(Vec::new(), |mut it| std::mem::take(&mut it.0))
    }
}

/// Accepts letters that have only a descriptor. They wait among the [`UnreadLetters`].
pub(crate) fn accept_dynamic(app: &mut App, descriptor: &MessageDescriptor, identity: &str) {
    let letter_type = LetterType {
        descriptor: descriptor.clone(),
        encode: foreign::encode,
        deliver: deliver_dynamic,
    };
    let key = format!("the letter `{}`", descriptor.name());
    declare(app, key, identity, letter_type);
}

/// A letter, which dereferences to its payload. It has left its mailbox, so act on it in this
/// tick: what you then change is saved together with its taking. It stays in the mailbox if the
/// system that reads it is skipped, returns an error before changing anything, or passes it over
/// because its reader has none of the components that the system writes.
#[derive(Message, Clone, Debug)]
pub struct Letter<T: Send + Sync + 'static> {
    /// The character whose mailbox it was in, which has been in the world for at least a tick. In an
    /// actor, the entity that stands for the actor.
    pub reader: Entity,
    /// Where it comes from.
    pub origin: LetterOrigin,
    pub(crate) stored: Arc<store::Letter>,
    payload: T,
}

impl<T: Send + Sync> Letter<T> {
    /// When it was put in its mailbox.
    pub fn sent_at(&self) -> WallTime {
        WallTime::from_unix_millis(self.stored.sent_at)
    }

    /// For a letter that has come back: the character that it was for, which may be gone.
    pub fn addressee(&self) -> Option<CharacterId> {
        CharacterId::from_field(self.stored.correspondent).filter(|_| self.stored.is_returned())
    }
}

impl<T: Send + Sync> handlers::Delivery for Letter<T> {
    const IS_RETRIED: bool = true;

    fn subject(&self) -> Entity {
        self.reader
    }

    fn stored(&self) -> Option<StoredInput> {
        let TakenLetter { recipient, id } = self.stored.taken();
        let owner = recipient;
        Some(StoredInput { owner, id })
    }

    fn withdraw(world: &mut World, queue: &Messages<Self>, ids: &[usize]) {
        for (letter, _) in ids.iter().filter_map(|&id| queue.get_message(id)) {
            Mailboxes::keep(world, &letter.stored, None);
        }
    }
}

impl<T: Send + Sync> Deref for Letter<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.payload
    }
}

/// Where a letter comes from. The store fills this in, so it cannot be forged.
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
    /// An actor sent it.
    Actor(Actor),
    /// The admin API granted it, or a world sent it in nobody's name.
    Server,
    /// Its reader sent it, and it has come back.
    Returned {
        /// The name or the actor's address that it was sent to, if that is known.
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
    /// The mailbox was full. For a character's letter to an actor, it may have been the sender's own.
    MailboxFull,
    /// The actor deleted itself before it read the letter.
    ActorDeleted,
    /// The actor does not accept letters of this type.
    NotAccepted,
    /// Its reader sent it back, or an operator did.
    SentBack,
}

#[derive(Clone)]
pub(crate) struct LetterType {
    pub descriptor: MessageDescriptor,
    pub encode: fn(&DynamicMessage) -> Vec<u8>,
    pub deliver: fn(&mut World, Entity, &store::Letter) -> Result<(), Rejection>,
}

impl LetterType {
    /// The type with this full name, if a running plugin accepts it.
    pub fn named<'a>(world: &'a World, kind: &str) -> Option<&'a Self> {
        let mut types = world.resource::<Declarations>().iter::<Self>();
        types.find(|it| it.descriptor.full_name() == kind)
    }
}

fn deliver_one<T: Described>(
    world: &mut World,
    reader: Entity,
    letter: &store::Letter,
) -> Result<(), Rejection> {
    let (payload, has_foreign_fields) =
        foreign::decode::<T>(&letter.payload).map_err(Rejection::new)?;
    handlers::deliver(world, open(reader, letter, payload, has_foreign_fields)?);
    Ok(())
}

fn deliver_dynamic(
    world: &mut World,
    reader: Entity,
    letter: &store::Letter,
) -> Result<(), Rejection> {
    let accepted = LetterType::named(world, &letter.kind).ok_or("it is not accepted")?;
    let payload = DynamicMessage::decode(accepted.descriptor.clone(), &*letter.payload);
    let payload = payload.map_err(Rejection::new)?;
    let has_foreign_fields = foreign::encode_known(&payload) != foreign::encode(&payload);
    let letter = open(reader, letter, payload, has_foreign_fields)?;
    world.get_resource_or_init::<UnreadLetters>().0.push(letter);
    Ok(())
}

fn open<T: Send + Sync>(
    reader: Entity,
    letter: &store::Letter,
    payload: T,
    has_foreign_fields: bool,
) -> Result<Letter<T>, Rejection> {
    // Reading it would lose whatever a newer build put in it.
    if has_foreign_fields {
        return Err("it has a field that this build does not know".into());
    }
    Ok(Letter {
        reader,
        origin: origin(letter)?,
        stored: Arc::new(letter.clone()),
        payload,
    })
}

fn origin(letter: &store::Letter) -> Result<LetterOrigin, Rejection> {
    let (name, actor) = (&letter.correspondent_name, &letter.correspondent_actor);
    let cause = match Returned::try_from(letter.returned) {
        Ok(Returned::Not) => {
            return Ok(match CharacterId::from_field(letter.correspondent) {
                Some(id) => LetterOrigin::Character {
                    id,
                    name: name.clone(),
                },
                None if actor.is_empty() => LetterOrigin::Server,
                None => LetterOrigin::Actor(actor.parse().map_err(Rejection::new)?),
            });
        }
        Ok(Returned::NoSuchCharacter) => ReturnCause::NoSuchCharacter,
        Ok(Returned::MailboxFull) => ReturnCause::MailboxFull,
        Ok(Returned::ActorDeleted) => ReturnCause::ActorDeleted,
        Ok(Returned::NotAccepted) => ReturnCause::NotAccepted,
        Ok(Returned::SentBack) => ReturnCause::SentBack,
        Err(_) => return Err("it came back for a cause that this build does not know".into()),
    };
    let to = if actor.is_empty() { name } else { actor }.clone();
    Ok(LetterOrigin::Returned { to, cause })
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
