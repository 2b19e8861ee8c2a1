//! Leaderboards, achievements and per-account storage. Only server code writes them, and a write is
//! saved in the commit of its tick, so neither a retry nor a rollback counts it twice.
//!
//! ```
//! use evershard::{prelude::*, services::*};
//! # mod protos { evershard::protos!(); }
//! # use protos::LayMine;
//!
//! const MINES_LAID: Leaderboard = Leaderboard::sum("mines_laid");
//! const SAPPER: Achievement = Achievement::new("sapper", 2);
//!
//! struct FamePlugin;
//!
//! impl Plugin for FamePlugin {
//!     fn build(&self, app: &mut App) {
//!         app.accept::<LayMine>()
//!             .add_systems(Update, count)
//!             .add_plugins((LeaderboardsPlugin::new([MINES_LAID]), AchievementsPlugin::new([SAPPER])));
//!     }
//! }
//!
//! fn count(
//!     mut calls: MessageReader<Call<LayMine>>,
//!     mut boards: Leaderboards,
//!     mut achievements: Query<&mut Achievements>,
//! ) -> Result {
//!     for call in calls.read() {
//!         boards.submit(&MINES_LAID, call.caller, 1);
//!         achievements.get_mut(call.caller)?.advance(SAPPER, 1);
//!     }
//!     Ok(())
//! }
//!
//! let mut world = TestWorld::new().with(FamePlugin);
//! let ada = world.join("ada");
//! world.call(ada, LayMine {});
//! world.call(ada, LayMine {});
//! world.save();
//! assert_eq!(world.saved_score(ada, &MINES_LAID), Some(2));
//! assert!(world.get::<Achievements>(ada).unwrap().is_unlocked(SAPPER));
//! ```

pub use evershard_plugins::{
    achievements::{Achievement, Achievements, AchievementsPlugin},
    leaderboards::{Leaderboard, Leaderboards, LeaderboardsPlugin},
    storage::{AccountStorage, StorageError, StorageQuota, Versioned},
};
pub use evershard_protocol::proto::services::{
    AchievementProgress, ShowStandings, Standing, Standings,
};
