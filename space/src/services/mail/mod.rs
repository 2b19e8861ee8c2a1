//! Letters, which leave in their sender's commit and are taken in their reader's.

pub(crate) mod receiving;
pub(crate) mod sending;

pub use receiving::{Letter, LetterOrigin, MailAppExt, ReturnCause};
pub use sending::{Mail, MailError, Recipient};
