use std::collections::BTreeSet;

use evershard_protocol::{
    actors::Actor,
    proto::{actors::DeadLetter, store},
};
use evershard_store::tables::LetterFilter;

use crate::{
    prelude::*,
    testing::{Player, TestWorld},
};

impl TestWorld {
    /// Puts a letter in a player's mailbox, as the admin API does.
    pub fn grant<T: Described>(&mut self, player: Player, payload: T) {
        let letter = store::Letter {
            recipient: self.id(player).id,
            kind: T::full_name(),
            payload: payload.encode_to_vec().into(),
            ..store::Letter::default()
        };
        (self.store).transact(async |tx| tx.insert_letters(&[letter]).await);
    }

    /// Puts a letter from the server in an actor's mailbox.
    pub fn send_to_actor<T: Described>(&mut self, actor: &Actor, payload: T) {
        let letter = store::Letter {
            recipient_actor: actor.to_string(),
            kind: T::full_name(),
            payload: payload.encode_to_vec().into(),
            sent_at: self.now().unix_millis(),
            ..store::Letter::default()
        };
        (self.store).transact(async |tx| tx.insert_actor_letters(&[letter]).await);
    }

    /// The letters of this type that the store has for an actor.
    pub fn actor_mailbox<T: Described>(&self, actor: &Actor) -> Vec<T> {
        let actor = actor.to_string();
        let letters =
            (self.store).transact(async |tx| tx.actor_letters(LetterFilter::To(&actor)).await);
        let own = letters.iter().filter(|it| it.kind == T::full_name());
        own.flat_map(|it| T::decode(&it.payload[..])).collect()
    }

    /// The letters of this type that were set aside for the operator, each with the reason.
    pub fn dead_letters<T: Described>(&self) -> Vec<(T, String)> {
        let dead = (self.store).transact(async |tx| tx.dead_letters(0, usize::MAX).await);
        let read = |dead: DeadLetter| {
            let letter = dead.letter.filter(|it| it.kind == T::full_name())?;
            Some((T::decode(letter.payload).ok()?, dead.problem))
        };
        dead.into_iter().filter_map(read).collect()
    }

    /// The letters of this type that the store has for a player.
    pub fn mailbox<T: Described>(&self, player: Player) -> Vec<T> {
        let reader = BTreeSet::from([CharacterId(self.id(player).id)]);
        let letters = (self.store).transact(async |tx| tx.letters_to(&reader).await);
        let own = letters.iter().filter(|it| it.kind == T::full_name());
        own.flat_map(|it| T::decode(&it.payload[..])).collect()
    }
}
