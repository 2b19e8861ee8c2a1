use std::{collections::BTreeMap, sync::Arc, time::Duration};

use crate::prelude::*;

const MAX_PLAYERS: u32 = 100;

type Rating = Arc<dyn Fn(EntityRef<'_>) -> Result<i32, String> + Send + Sync>;

/// What one queue's matches are.
#[derive(Clone)]
#[must_use]
pub struct Queue {
    pub(super) map: String,
    pub(super) teams: u32,
    pub(super) team_size: u32,
    pub(super) rating: Rating,
    first_window: u32,
    widening: u32,
    widest_window: u32,
}

impl Queue {
    /// Matches on this map, which is a dungeon, between `teams` teams of `team_size` each.
    ///
    /// # Panics
    ///
    /// Unless that makes 1 to 100 players.
    #[track_caller]
    pub fn new(map: impl Into<String>, teams: u32, team_size: u32) -> Self {
        assert!(
            (1..=MAX_PLAYERS).contains(&teams.saturating_mul(team_size)),
            "a match has 1 to {MAX_PLAYERS} players, not {teams} teams of {team_size}"
        );
        Self {
            map: map.into(),
            teams,
            team_size,
            rating: Arc::new(|_| Ok(0)),
            first_window: 100,
            widening: 10,
            widest_window: u32::MAX,
        }
    }

    /// Rates each player as it enters, in its own world. A party has the mean. An error ends the
    /// ticket, and is shown to its players. Without this, all have the same rating.
    pub fn rating(
        mut self,
        rating: impl Fn(EntityRef<'_>) -> Result<i32, String> + Send + Sync + 'static,
    ) -> Self {
        self.rating = Arc::new(rating);
        self
    }

    /// How far apart the ratings in a ticket's match may be: `first`, and `per_second` more for each
    /// second that it has waited, up to `widest`. The default is 100 and 10, without end.
    pub fn window(mut self, first: u32, per_second: u32, widest: u32) -> Self {
        (self.first_window, self.widening, self.widest_window) = (first, per_second, widest);
        self
    }

    pub(super) fn window_after(&self, waited: Duration) -> u64 {
        let widened = u64::from(self.first_window)
            + u64::from(self.widening).saturating_mul(waited.as_secs());
        widened.min(self.widest_window.into())
    }

    pub(super) fn players(&self) -> u32 {
        self.teams * self.team_size
    }
}

#[derive(Resource, Clone, Default)]
pub(super) struct Queues(pub Arc<BTreeMap<String, Queue>>);

impl Queues {
    pub fn get(&self, name: &str) -> Result<&Queue, Rejection> {
        self.0.get(name).ok_or_else(|| {
            let names = Vec::from_iter(self.0.keys().map(String::as_str));
            format!("there is no such queue; there are: {}", names.join(", ")).into()
        })
    }
}
