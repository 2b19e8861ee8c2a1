//! Standing in for other worlds and for the admin API.

use evershard_protocol::proto::{
    Described,
    store::{Letter, MatchTerms},
};

use super::{Player, TestWorld};
use crate::{
    services::{channels::Channel, leaderboards::Leaderboard},
    world::Input,
};

impl TestWorld {
    /// Makes the world a listed match with these seats, and the code `TESTCASE`. It is the only
    /// one that a search can find.
    #[must_use]
    #[track_caller]
    pub fn as_match(mut self, seats: u32) -> Self {
        self.disk.tables.terms = Some(MatchTerms {
            seats,
            listed: true,
            ..MatchTerms::default()
        });
        self.restarted()
    }

    /// Puts a letter in a player's mailbox, as the admin API does.
    pub fn grant<T: Described>(&mut self, player: Player, payload: T) {
        self.disk.tables.add_letter(Letter {
            recipient: self.id(player).id,
            kind: T::full_name(),
            payload: payload.encode_to_vec().into(),
            ..Letter::default()
        });
    }

    /// The letters of this type that the store has for a player.
    pub fn mailbox<T: Described>(&self, player: Player) -> Vec<T> {
        let (id, kind) = (self.id(player).id, T::full_name());
        let letters = self.disk.tables.letters.iter();
        let own = letters.filter(|letter| letter.recipient == id && letter.kind == kind);
        own.flat_map(|it| T::decode(&it.payload[..])).collect()
    }

    /// Publishes on a channel, as another world would. It is heard in the next tick.
    pub fn publish<T: Described>(&mut self, on: &Channel, message: T) {
        self.inbox.push(Input::Broadcast(on.carry(&message)));
    }

    /// The messages of this type that the world has published on a channel.
    pub fn published<T: Described>(&self, on: &Channel) -> Vec<T> {
        let like = on.carry(&T::default());
        let all = self.published.iter();
        let those = all.filter(|it| it.channel == like.channel && it.kind == like.kind);
        those.flat_map(|it| T::decode(&it.payload[..])).collect()
    }

    /// A player's score, as last committed.
    pub fn saved_score(&self, player: Player, board: &Leaderboard) -> Option<i64> {
        let key = (board.name.to_string(), board.ranking, self.id(player).id);
        self.disk.tables.scores.get(&key).map(|&(score, _)| score)
    }
}
