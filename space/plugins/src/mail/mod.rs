//! Letters, which leave in their sender's commit and are taken in their reader's.

mod actor;
mod characters;
mod grants;
#[cfg(feature = "testing")]
mod testing;

use std::{mem::take, time::Duration};

use evershard_protocol::proto::store::{Commit, CommitAnswer, HeldCharacter};
use evershard_space::Routes;

use crate::{
    base::mail::{Mailboxes, Postings, ReturnedLetters, UnreadLetters},
    prelude::*,
};

struct MailHooks;

pub(crate) fn register(catalog: &mut Catalog) {
    catalog.add_hooks(&MailHooks);
    catalog.add_extension(Routes(grants::route));
}

impl Hooks for MailHooks {
    fn build(&self, app: &mut App) {
        app.init_resource::<Postings>().init_resource::<Mailboxes>();
        app.init_resource::<UnreadLetters>();
        app.register_required_components::<Character, ReturnedLetters>();
    }

    fn enter(&self, entity: &mut EntityWorldMut, held: &HeldCharacter, _: bool) {
        if held.returned_letters > 0 {
            entity.insert(ReturnedLetters(held.returned_letters));
        }
    }

    fn wants_commit(&self, world: &World) -> bool {
        let Mailboxes {
            taken,
            postponed,
            dead,
            ..
        } = world.resource();
        !world.resource::<Postings>().all.is_empty()
            || taken.len() + postponed.len() + dead.len() > 0
    }

    fn add_to_commit(&self, world: &mut World, commit: &mut Commit) {
        let postings = take(&mut *world.resource_mut::<Postings>());
        for (letter, delay) in postings.deferred {
            Mailboxes::keep(world, &letter, Some(delay));
        }
        for letter in take(&mut world.resource_mut::<UnreadLetters>().0) {
            Mailboxes::keep(world, &letter.stored, Some(Duration::ZERO));
        }
        let (ledger, mut mailboxes) = (
            commit.ledger.get_or_insert_default(),
            world.resource_mut::<Mailboxes>(),
        );
        ledger.postings = postings.all;
        ledger.taken = take(&mut mailboxes.taken);
        ledger.postponed = take(&mut mailboxes.postponed);
        ledger.dead = take(&mut mailboxes.dead);
        commit.collect = characters::wanted(world);
    }

    fn committed(&self, world: &mut World, answer: &CommitAnswer) {
        // The store's counts include the letters that the same answer brings.
        for (&id, &count) in &answer.returned_letters {
            if let Some(character) = find_entity(world, id) {
                ReturnedLetters::update(world, character, |_| count);
            }
        }
        match world.resource::<WorldInfo>().actor_entity {
            Some(reader) => actor::deliver(world, reader, &answer.letters),
            None => characters::deliver(world, &answer.letters),
        }
    }
}
