//! Letters, as gameplay sees them. The `mail` feature carries them to the store and back.

mod letter;
mod mailboxes;
mod sending;

pub use letter::{Letter, LetterOrigin, MailAppExt, ReturnCause};
pub(crate) use letter::{LetterType, UnreadLetters, accept_dynamic};
pub(crate) use mailboxes::{Mailboxes, ReturnedLetters};
pub(crate) use sending::Postings;
pub use sending::{CharacterNamed, Mail, MailError, Recipient};
