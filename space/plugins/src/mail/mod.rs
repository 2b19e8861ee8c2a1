//! Letters, which leave in their sender's commit and are taken in their reader's.

mod actor;
mod characters;
mod grants;
#[cfg(feature = "testing")]
mod testing;

use std::{mem::take, time::Duration};

use bytes::Bytes;
use evershard_protocol::{
    calls::{self, Method},
    proto::{
        actors::BlameLetters,
        store::{self, Commit, CommitAnswer, HeldCharacter, TakenLetter},
    },
};
use evershard_space::Routes;
use prost::Message as _;
use tracing::warn;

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
        for letter in UnreadLetters::take(world) {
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

    fn stored_inputs(&self, answer: &CommitAnswer) -> Vec<StoredInput> {
        let letters = answer.letters.iter().map(store::Letter::taken);
        Vec::from_iter(letters.map(|it| StoredInput {
            owner: it.recipient,
            id: it.id,
        }))
    }

    fn set_aside(&self, suspects: &Suspects) -> Option<(Method, Bytes)> {
        let (letters, certain) = (suspects.inputs.len(), suspects.is_certain);
        warn!(
            letters,
            certain, "letters are blamed for the tick; see `ctl dead-letters list`"
        );
        let letter = |it: &StoredInput| TakenLetter {
            recipient: it.owner,
            id: it.id,
        };
        let blame = BlameLetters {
            world: suspects.world,
            epoch: suspects.epoch,
            letters: suspects.inputs.iter().map(letter).collect(),
            certain,
            problem: suspects.problem.clone(),
        };
        let method = <BlameLetters as calls::Call>::METHOD;
        Some((method, blame.encode_to_vec().into()))
    }
}
