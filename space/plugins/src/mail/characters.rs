//! The letters of the characters in a map's world.

use evershard_protocol::proto::store::{self, Collection, TakenLetter};
use tracing::warn;

use crate::{
    base::mail::{LetterType, Mailboxes, ReturnedLetters},
    prelude::*,
};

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
        let accepted = LetterType::named(world, &letter.kind);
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
