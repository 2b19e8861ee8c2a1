use super::Leaderboard;
use crate::{
    prelude::*,
    testing::{Player, TestWorld},
};

impl TestWorld {
    /// A player's score, as last committed.
    pub fn saved_score(&self, player: Player, board: &Leaderboard) -> Option<i64> {
        let own = board.read(1, Some(CharacterId(self.id(player).id)));
        self.store.call(&own).rows.first().map(|row| row.score)
    }
}
