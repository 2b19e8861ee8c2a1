//! Builders for the built-in calls whose messages may gain fields.

use crate::proto::builtin::Enter;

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
