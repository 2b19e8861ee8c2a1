//! Builders for the built-in calls whose messages may gain fields.

use crate::proto::{
    builtin::Enter,
    services::{CreateMatch, JoinMatch, SearchMatches, ShowStandings},
};

impl Enter {
    /// Asks to go to this map.
    pub fn map(name: impl Into<String>) -> Self {
        Self {
            map: name.into(),
            ..Self::default()
        }
    }

    /// Those who give the same party share a dungeon.
    #[must_use]
    pub fn party(mut self, party: impl Into<String>) -> Self {
        self.party = party.into();
        self
    }
}

impl CreateMatch {
    /// A private match on this map, with as many seats as the map has room for.
    pub fn on(map: impl Into<String>) -> Self {
        Self {
            map: map.into(),
            ..Self::default()
        }
    }

    /// How many can be in it, its creator included.
    #[must_use]
    pub fn seats(self, seats: u32) -> Self {
        Self { seats, ..self }
    }

    /// Lets searches find it.
    #[must_use]
    pub fn listed(mut self) -> Self {
        self.listed = true;
        self
    }

    /// Gives it an attribute to be found by.
    #[must_use]
    pub fn attribute(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.attributes.insert(name.into(), value.into());
        self
    }
}

impl SearchMatches {
    /// Any listed match, full or not.
    pub fn all() -> Self {
        Self::default()
    }

    /// Only those on this map.
    #[must_use]
    pub fn on(mut self, map: impl Into<String>) -> Self {
        self.map = map.into();
        self
    }

    /// Only those with this attribute and value.
    #[must_use]
    pub fn attribute(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.attributes.insert(name.into(), value.into());
        self
    }

    /// Only those with room for this many.
    #[must_use]
    pub fn open_seats(self, open_seats: u32) -> Self {
        Self { open_seats, ..self }
    }
}

impl JoinMatch {
    /// A listed match, by the `world` that a search gave.
    pub fn by_id(world: u64) -> Self {
        Self {
            world,
            ..Self::default()
        }
    }

    /// Any match, by its code.
    pub fn by_code(code: impl Into<String>) -> Self {
        Self {
            code: code.into(),
            ..Self::default()
        }
    }
}

impl ShowStandings {
    /// The first ten rows of this leaderboard.
    pub fn top(board: impl Into<String>) -> Self {
        Self {
            board: board.into(),
            ..Self::default()
        }
    }

    /// The ten rows round the caller's own.
    pub fn around_me(board: impl Into<String>) -> Self {
        Self {
            around_me: true,
            ..Self::top(board)
        }
    }

    /// Another number of rows, up to 100.
    #[must_use]
    pub fn count(self, count: u32) -> Self {
        Self { count, ..self }
    }
}
