//! Letters, which leave in their sender's commit and are taken in their reader's.

mod grants;
mod receiving;
mod sending;
#[cfg(feature = "testing")]
mod testing;

use evershard_protocol::proto::store::{Commit, CommitAnswer, HeldCharacter};
use evershard_space::Routes;
pub use receiving::{Letter, LetterOrigin, MailAppExt, ReturnCause};
pub use sending::{CharacterNamed, Mail, MailError, Recipient};

use self::{
    receiving::Mailboxes,
    sending::{Postings, ReturnedLetters},
};
use crate::prelude::*;

struct MailHooks;

pub(crate) fn register(catalog: &mut Catalog) {
    catalog.add_hooks(&MailHooks);
    catalog.add_extension(Routes(grants::route));
}

impl Hooks for MailHooks {
    fn build(&self, app: &mut App) {
        app.init_resource::<Postings>().init_resource::<Mailboxes>();
        app.register_required_components::<Character, ReturnedLetters>();
    }

    fn enter(&self, entity: &mut EntityWorldMut, held: &HeldCharacter, _: bool) {
        if held.returned_letters > 0 {
            entity.insert(ReturnedLetters(held.returned_letters));
        }
    }

    fn wants_commit(&self, world: &World) -> bool {
        !world.resource::<Postings>().all.is_empty()
            || !world.resource::<Mailboxes>().taken.is_empty()
    }

    fn add_to_commit(&self, world: &mut World, commit: &mut Commit) {
        let ledger = commit.ledger.get_or_insert_default();
        ledger.postings = std::mem::take(&mut *world.resource_mut::<Postings>()).all;
        ledger.taken = std::mem::take(&mut world.resource_mut::<Mailboxes>().taken);
        commit.collect = receiving::wanted(world);
    }

    fn committed(&self, world: &mut World, answer: &CommitAnswer) {
        // The store's counts include the letters that the same answer brings.
        for (&id, &count) in &answer.returned_letters {
            if let Some(character) = find_entity(world, id) {
                ReturnedLetters::update(world, character, |_| count);
            }
        }
        receiving::deliver(world, &answer.letters);
    }
}
