use std::collections::BTreeSet;

use evershard_protocol::proto::store;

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

    /// The letters of this type that the store has for a player.
    pub fn mailbox<T: Described>(&self, player: Player) -> Vec<T> {
        let reader = BTreeSet::from([CharacterId(self.id(player).id)]);
        let letters = (self.store).transact(async |tx| tx.letters_to(&reader).await);
        let own = letters.iter().filter(|it| it.kind == T::full_name());
        own.flat_map(|it| T::decode(&it.payload[..])).collect()
    }
}
