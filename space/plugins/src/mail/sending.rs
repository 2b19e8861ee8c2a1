use bevy_ecs::system::SystemParam;
pub use evershard_protocol::proto::store::CharacterNamed;
use evershard_protocol::{
    proto::store::{FindCharacterNamed, Posting, posting::To},
    services::{MAX_LETTER_BYTES, MAX_RETURNED_LETTERS},
};

use crate::prelude::*;

/// What may wait for one commit.
const MAX_WAITING_LETTERS: usize = 10_000;
const MAX_WAITING_BYTES: usize = 4 << 20;
const MAX_NAME_BYTES: usize = 256;

/// Whom a letter is for: a [`CharacterId`], or a name in any letter case.
#[derive(Clone, Debug)]
pub struct Recipient(To);

impl From<CharacterId> for Recipient {
    fn from(id: CharacterId) -> Self {
        Self(To::Character(id.0))
    }
}

impl From<&str> for Recipient {
    fn from(name: &str) -> Self {
        Self(To::Name(name.trim().to_owned()))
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
    /// The sender is no character of this world.
    #[error("the sender is not a character")]
    NoSender,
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
    characters: Query<'w, 's, (&'static Character, &'static ReturnedLetters)>,
}

impl Mail<'_, '_> {
    /// Sends a letter from a character, to which it comes back if it cannot be delivered.
    pub fn send<T: Described>(
        &mut self,
        from: Entity,
        to: impl Into<Recipient>,
        payload: T,
    ) -> Result<(), MailError> {
        let (sender, returned) = self.characters.get(from).map_err(|_| MailError::NoSender)?;
        if returned.0 >= MAX_RETURNED_LETTERS {
            return Err(MailError::TooManyReturned);
        }
        self.post(sender.id().0, to.into(), &payload)
    }

    /// Sends a letter in nobody's name. It goes into a full mailbox too, and is dropped if there
    /// is no such character.
    pub fn send_from_server<T: Described>(
        &mut self,
        to: impl Into<Recipient>,
        payload: T,
    ) -> Result<(), MailError> {
        self.post(0, to.into(), &payload)
    }

    /// Asks the store whether a character has this name. A [`JobDone<CharacterNamed>`] follows, with
    /// the id 0 if none has, in a world that accepts any letters. A world has at most 64 reads of the store under way.
    pub fn look_up(&mut self, name: &str) -> Result<JobId, MailError> {
        let name = name.trim().to_owned();
        check_name(&name)?;
        let find = FindCharacterNamed { name };
        read_store(&self.requests, &find, write_done).map_err(|_| MailError::Backlog)
    }

    fn post<T: Described>(
        &mut self,
        sender: u64,
        Recipient(to): Recipient,
        payload: &T,
    ) -> Result<(), MailError> {
        if let To::Name(name) = &to {
            check_name(name)?;
        }
        // Not dereferenced yet, so that a refusal is not taken for a change.
        let (postings, bytes) = (&mut self.postings, payload.encoded_len());
        if bytes > MAX_LETTER_BYTES {
            return Err(MailError::TooLarge);
        }
        if !self.saving.is_on() {
            return Err(MailError::NotSaving);
        }
        if postings.all.len() == MAX_WAITING_LETTERS || postings.bytes + bytes > MAX_WAITING_BYTES {
            return Err(MailError::Backlog);
        }
        postings.bytes += bytes;
        postings.all.push(Posting {
            sender,
            to: Some(to),
            kind: T::full_name(),
            payload: payload.encode_to_vec().into(),
        });
        Ok(())
    }
}

fn check_name(name: &str) -> Result<(), MailError> {
    // PostgreSQL would refuse a NUL, and with it the commit, for ever.
    let is_valid = (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control);
    is_valid.then_some(()).ok_or(MailError::BadName)
}

/// On every character: how many of its letters wait in its own mailbox, as the store last said.
#[derive(Component, Default)]
pub(super) struct ReturnedLetters(pub u32);

impl ReturnedLetters {
    pub fn update(world: &mut World, character: Entity, change: impl FnOnce(u32) -> u32) {
        if let Some(mut returned) = world.get_mut::<Self>(character) {
            returned.0 = change(returned.0);
        }
    }
}

/// What waits for the next commit.
#[derive(Default)]
pub(super) struct Postings {
    pub all: Vec<Posting>,
    bytes: usize,
}

table_resource!(Postings);
