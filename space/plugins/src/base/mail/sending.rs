use std::{sync::Arc, time::Duration};

use bevy_ecs::system::SystemParam;
use evershard_kernel::prelude::*;
pub use evershard_protocol::proto::store::CharacterNamed;
use evershard_protocol::{
    actors::{Actor, AddressError},
    proto::store::{self, FindCharacterNamed, Posting, letter::Returned, posting::To},
    services::{MAX_LETTER_BYTES, MAX_RETURNED_LETTERS},
};

use super::{letter::Letter, mailboxes::ReturnedLetters};
use crate::base::{
    JobId, Saving,
    actors::{RecentActors, TOO_MANY_ACTORS},
    read_store, write_done,
};

/// What may wait for one commit.
const MAX_WAITING_LETTERS: usize = 10_000;
const MAX_WAITING_BYTES: usize = 4 << 20;
const MAX_NAME_BYTES: usize = 256;

/// Whom a letter is for: a [`CharacterId`], a character's name in any letter case, or an [`Actor`].
#[derive(Clone, Debug)]
pub struct Recipient(Addressee);

#[derive(Clone, Debug)]
enum Addressee {
    Character(CharacterId),
    Name(String),
    Actor(Actor),
}

impl From<CharacterId> for Recipient {
    fn from(id: CharacterId) -> Self {
        Self(Addressee::Character(id))
    }
}

impl From<&str> for Recipient {
    fn from(name: &str) -> Self {
        Self(Addressee::Name(name.trim().to_owned()))
    }
}

impl From<Actor> for Recipient {
    fn from(actor: Actor) -> Self {
        Self(Addressee::Actor(actor))
    }
}

/// Why a letter was not sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MailError {
    /// The payload is over 16 KiB.
    #[error("a letter has at most {MAX_LETTER_BYTES} bytes")]
    TooLarge,
    /// It is empty or too long, or has a control character.
    #[error("nobody can have that name")]
    BadName,
    /// There can be no actor at the address.
    #[error(transparent)]
    Address(#[from] AddressError),
    /// The sender is no character of this world, and does not stand for this actor.
    #[error("the sender is neither a character nor this actor")]
    NoSender,
    /// The letter to answer came from the server, or has itself come back.
    #[error("that letter has no sender to go to")]
    NoReturnAddress,
    /// The sender is a character that has reached too many different actors lately.
    #[error("{TOO_MANY_ACTORS}")]
    TooManyActors,
    /// 1,000 of the sender's letters have come back, and are unread.
    #[error("too many of your letters have come back")]
    TooManyReturned,
    /// The store is behind, and 10,000 letters or 4 MiB are waiting for it, or 64 reads.
    #[error("too much mail is waiting; try again later")]
    Backlog,
    /// The `persistence` plugin is not running.
    #[error("this world saves nothing, so it sends no mail")]
    NotSaving,
}

/// Sends letters. One leaves in the commit of its tick, so take what it carries from the sender
/// in the same tick, and only once the result is `Ok`.
#[derive(SystemParam)]
pub struct Mail<'w, 's> {
    postings: ResMut<'w, Postings>,
    saving: Saving<'w>,
    requests: Res<'w, Requests>,
    info: Res<'w, WorldInfo>,
    characters: Query<
        'w,
        's,
        (
            &'static Character,
            &'static ReturnedLetters,
            &'static RecentActors,
        ),
    >,
}

impl Mail<'_, '_> {
    /// Sends a letter from a character, or from the entity that stands for this actor. It comes back
    /// to its sender if it cannot be delivered.
    pub fn send<T: Described>(
        &mut self,
        from: Entity,
        to: impl Into<Recipient>,
        payload: T,
    ) -> Result<(), MailError> {
        let posting = self.write(Some(from), to.into(), encode(&payload))?;
        self.post(posting)
    }

    /// Sends a letter from the reader of `letter` to its sender. An actor's reply fits a full mailbox.
    pub fn reply<L: Send + Sync, T: Described>(
        &mut self,
        letter: &Letter<L>,
        payload: T,
    ) -> Result<(), MailError> {
        let posting = self.write_reply(letter, encode(&payload))?;
        self.post(posting)
    }

    /// Returns a letter to its sender, for whom its origin is `Returned`. It fits a full mailbox.
    pub fn send_back<L: Send + Sync>(&mut self, letter: &Letter<L>) -> Result<(), MailError> {
        self.post(letter.sent_back()?)
    }

    /// Leaves a letter in its mailbox, to come again after this long. Change nothing for it.
    ///
    /// An actor's later letters overtake it. A character's later ones of the same type wait behind
    /// it, and it comes sooner if the character changes worlds or its world is reloaded.
    pub fn defer<L: Send + Sync>(&mut self, letter: &Letter<L>, delay: Duration) {
        self.postings.deferred.push((letter.stored.clone(), delay));
    }

    /// Sends a letter in nobody's name. It goes into a full mailbox too, and is dropped if there
    /// is no such character.
    pub fn send_from_server<T: Described>(
        &mut self,
        to: impl Into<Recipient>,
        payload: T,
    ) -> Result<(), MailError> {
        let posting = self.write(None, to.into(), encode(&payload))?;
        self.post(posting)
    }

    /// Asks the store whether a character has this name. A [`JobDone<CharacterNamed>`](crate::base::JobDone) follows, with
    /// the id 0 if none has, in a world that accepts any letters. A world has at most 64 reads of the store under way.
    pub fn look_up(&mut self, name: &str) -> Result<JobId, MailError> {
        let name = name.trim().to_owned();
        check_name(&name)?;
        let find = FindCharacterNamed { name };
        read_store(&self.requests, &find, write_done).map_err(|_| MailError::Backlog)
    }

    /// Addresses a posting, and changes nothing.
    pub(crate) fn write(
        &self,
        from: Option<Entity>,
        Recipient(to): Recipient,
        posting: Posting,
    ) -> Result<Posting, MailError> {
        let mut posting = from.map_or(Ok(posting.clone()), |from| self.sign(from, posting))?;
        posting.to = Some(match to {
            Addressee::Character(id) => To::Character(id.0),
            Addressee::Name(name) => check_name(&name).map(|()| To::Name(name))?,
            Addressee::Actor(actor) => {
                self.info.check_address(&actor)?;
                let character = from.and_then(|from| self.characters.get(from).ok());
                if character.is_some_and(|(.., recent)| !recent.admit(&actor, &self.info)) {
                    return Err(MailError::TooManyActors);
                }
                To::Actor(actor.to_string())
            }
        });
        Ok(posting)
    }

    pub(crate) fn write_reply<L: Send + Sync>(
        &self,
        letter: &Letter<L>,
        posting: Posting,
    ) -> Result<Posting, MailError> {
        Ok(Posting {
            to: Some(letter.stored.sender().ok_or(MailError::NoReturnAddress)?),
            is_reply: true,
            ..self.sign(letter.reader, posting)?
        })
    }

    fn sign(&self, from: Entity, mut posting: Posting) -> Result<Posting, MailError> {
        if self.info.actor_entity == Some(from) {
            posting.sender_actor = self
                .info
                .row
                .actor()
                .map(|it| it.to_string())
                .unwrap_or_default();
            return Ok(posting);
        }
        let (sender, returned, _) = self.characters.get(from).map_err(|_| MailError::NoSender)?;
        posting.sender = sender.id().0;
        (returned.0 < MAX_RETURNED_LETTERS)
            .then_some(posting)
            .ok_or(MailError::TooManyReturned)
    }

    pub(crate) fn post(&mut self, posting: Posting) -> Result<(), MailError> {
        // Not dereferenced mutably yet, so that a refusal is not taken for a change.
        let (postings, bytes) = (&mut self.postings, posting.payload.len());
        if bytes > MAX_LETTER_BYTES {
            return Err(MailError::TooLarge);
        }
        if !self.saving.is_on() {
            return Err(MailError::NotSaving);
        }
        if postings.all.len() >= MAX_WAITING_LETTERS || postings.bytes + bytes > MAX_WAITING_BYTES {
            return Err(MailError::Backlog);
        }
        postings.bytes += bytes;
        postings.all.push(posting);
        Ok(())
    }
}

impl<T: Send + Sync> Letter<T> {
    pub(crate) fn sent_back(&self) -> Result<Posting, MailError> {
        (self.stored.sent_back(Returned::SentBack)).ok_or(MailError::NoReturnAddress)
    }
}

fn encode<T: Described>(payload: &T) -> Posting {
    Posting {
        kind: T::full_name(),
        payload: payload.encode_to_vec().into(),
        ..Posting::default()
    }
}

fn check_name(name: &str) -> Result<(), MailError> {
    // PostgreSQL would refuse a NUL, and with it the commit, for ever.
    let is_valid = (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control);
    is_valid.then_some(()).ok_or(MailError::BadName)
}

/// What waits for the next commit.
#[derive(Default)]
pub(crate) struct Postings {
    pub all: Vec<Posting>,
    pub deferred: Vec<(Arc<store::Letter>, Duration)>,
    bytes: usize,
}

table_resource!(Postings);

impl Postings {
    pub fn take_back_last(&mut self) {
        self.bytes -= self.all.pop().map_or(0, |it| it.payload.len());
    }
}
