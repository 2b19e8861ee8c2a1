//! An actor's own letters. The store brings all that are due, whatever their types.

use std::collections::BTreeMap;

use evershard_kernel::actor::ActorState;
use evershard_protocol::proto::store::{Letter, letter::Returned};
use tracing::warn;

use crate::{
    base::mail::{LetterType, Mailboxes, Postings},
    prelude::*,
};

/// Whatever is not dealt with now stays in the store, and comes with a later answer.
pub(super) fn deliver(world: &mut World, reader: Entity, letters: &[Letter]) {
    let actor = world.resource::<ActorState>();
    if actor.is_deleted || actor.has_new_plugins {
        return;
    }
    // Systems read one type after another. So that a sender's letters are read in order, a tick gets
    // only those before the first of another type.
    let mut kinds = BTreeMap::new();
    for letter in letters {
        let sender = (letter.correspondent, &letter.correspondent_actor);
        let kind = kinds.entry(sender).or_insert(Some(&letter.kind));
        *kind = kind.filter(|kind| **kind == letter.kind || letter.sender().is_none());
        if kind.is_some() {
            deliver_one(world, reader, letter);
        }
    }
}

fn deliver_one(world: &mut World, reader: Entity, letter: &Letter) {
    let Some(accepted) = LetterType::named(world, &letter.kind) else {
        return refuse(world, letter);
    };
    match (accepted.deliver)(world, reader, letter) {
        Ok(()) => world.resource_mut::<Mailboxes>().taken.push(letter.taken()),
        Err(error) => {
            warn!(letter.id, letter.kind, %error, "an unreadable letter waits for another build");
            Mailboxes::keep(world, letter, None);
        }
    }
}

fn refuse(world: &mut World, letter: &Letter) {
    // The plugin that is away may be the one that accepts it.
    if world.resource::<ActorState>().lacks_plugin {
        return Mailboxes::keep(world, letter, None);
    }
    match letter.sent_back(Returned::NotAccepted) {
        Some(posting) => {
            world.resource_mut::<Postings>().all.push(posting);
            world.resource_mut::<Mailboxes>().taken.push(letter.taken());
        }
        None => {
            let problem = "the actor does not accept its type, and it has no sender to go back to";
            warn!(letter.id, letter.kind, problem, "a letter is set aside");
            (world.resource_mut::<Mailboxes>().dead).insert(letter.id, problem.into());
        }
    }
}
