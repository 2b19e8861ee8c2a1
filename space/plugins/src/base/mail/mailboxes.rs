//! What a world has done with the letters that it was brought, since its last commit.

use std::{collections::BTreeMap, time::Duration};

use evershard_kernel::prelude::*;
use evershard_protocol::proto::store::{Letter, TakenLetter};

use crate::base::WallTime;

/// How long a letter that no system handled waits to be tried again.
const RETRY_DELAY: Duration = Duration::from_secs(5);
/// An actor's waits for half its age, up to this, since each try loads the actor.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub(crate) struct Mailboxes {
    pub taken: Vec<TakenLetter>,
    /// By kind and character: the tick from which to try again a letter that was not read or not
    /// handled. Later ones wait behind it, and the store is asked for none.
    pub delayed: BTreeMap<(String, u64), u64>,
    /// An actor's letters by id, with when to bring them again, or with why they are set aside.
    pub postponed: BTreeMap<u64, u64>,
    pub dead: BTreeMap<u64, String>,
}

table_resource!(Mailboxes);

impl Mailboxes {
    /// Leaves a letter in its mailbox for a while: by default, until it is worth trying again.
    pub fn keep(world: &mut World, letter: &Letter, delay: Option<Duration>) {
        let taken = &mut world.resource_mut::<Self>().into_inner().taken;
        let was_taken = taken.extract_if(.., |it| *it == letter.taken()).count() > 0;
        let info = world.resource::<WorldInfo>();
        if info.is_actor() {
            let now = WallTime::from_unix_millis(info.clock.peek());
            let age = now.since(WallTime::from_unix_millis(letter.sent_at));
            let until = now + delay.unwrap_or((age / 2).clamp(RETRY_DELAY, MAX_RETRY_DELAY));
            (world.resource_mut::<Self>().postponed).insert(letter.id, until.unix_millis());
            return;
        }
        let retry = info.tick() + info.ticks_in(delay.unwrap_or(RETRY_DELAY));
        let key = (letter.kind.clone(), letter.recipient);
        world.resource_mut::<Self>().delayed.insert(key, retry);
        if was_taken
            && letter.is_returned()
            && let Some(reader) = find_entity(world, letter.recipient)
        {
            ReturnedLetters::update(world, reader, |count| count + 1);
        }
    }
}

/// On every character: how many of its letters wait in its own mailbox, as the store last said.
#[derive(Component, Default)]
pub(crate) struct ReturnedLetters(pub u32);

impl ReturnedLetters {
    pub fn update(world: &mut World, character: Entity, change: impl FnOnce(u32) -> u32) {
        if let Some(mut returned) = world.get_mut::<Self>(character) {
            returned.0 = change(returned.0);
        }
    }
}
