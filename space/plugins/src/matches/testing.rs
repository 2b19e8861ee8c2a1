use evershard_protocol::proto::store::MatchTerms;

use crate::testing::TestWorld;

impl TestWorld {
    /// Makes the world a listed match with these seats, and the code `TESTCASE`. It is the only
    /// one that a search can find.
    #[must_use]
    #[track_caller]
    pub fn as_match(mut self, seats: u32) -> Self {
        self.store.terms = Some(MatchTerms {
            seats,
            listed: true,
            ..MatchTerms::default()
        });
        self.restarted()
    }
}
