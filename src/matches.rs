//! Matches that clients search for, create, and join by id or code.
//!
//! ```
//! use evershard::{matches::*, prelude::*};
//!
//! /// Locks a match once it has two players, and says so to searches.
//! fn begin(mut terms: If<ResMut<Match>>, players: Query<&Character>) -> Result {
//!     if players.count() == 2 && terms.seats() > 0 {
//!         terms.set_seats(0);
//!         terms.set_attribute("state", "playing")?;
//!     }
//!     Ok(())
//! }
//!
//! struct DuelPlugin;
//!
//! impl Plugin for DuelPlugin {
//!     fn build(&self, app: &mut App) {
//!         app.add_systems(Update, begin);
//!     }
//! }
//!
//! let matches = MatchesPlugin::on_maps(["arena"]);
//! let mut world = TestWorld::new().with(matches).with(DuelPlugin).as_match(4);
//! let (ada, _bob) = (world.join("ada"), world.join("bob"));
//! world.save();
//! assert_eq!(world.rpcs::<MatchInfo>(ada).last().unwrap().attributes["state"], "playing");
//! assert!(world.try_join("cy", &[]).is_err());
//! ```

pub use evershard_plugins::matches::{AttributeError, Match, MatchRequest, MatchesPlugin};
pub use evershard_protocol::proto::services::{
    CreateMatch, JoinMatch, MatchInfo, MatchList, SearchMatches,
};
