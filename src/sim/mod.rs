//! A whole failing cluster inside `cargo test`.
//!
//! The real login, game, space, appmgr, dbmgr and client code runs on one thread, on virtual time
//! and a simulated network. A seed decides everything, so a failure repeats.
//!
//! ```no_run
//! use evershard::{prelude::*, sim::{Saved, TestCluster}};
//! # mod protos { evershard::protos!(); }
//! # use protos::Wallet;
//! # fn wallets(_: &mut App) {}
//!
//! fn nobody_is_rich(saved: &Saved) -> Result<(), String> {
//!     let mut wallets = saved.characters().filter_map(|it| it.get::<Wallet>("wallet"));
//!     match wallets.find(|wallet| wallet.credits > 1_000_000) {
//!         Some(wallet) => Err(format!("somebody has {} credits", wallet.credits)),
//!         None => Ok(()),
//!     }
//! }
//!
//! let game = Game::new("my-game").plugin("wallets", wallets).invariant("wealth", nobody_is_rich);
//! let cluster = TestCluster::new(&game);
//! for seed in 1..=3 {
//!     cluster.run(seed).assert_passed();
//! }
//! ```

mod bot;
mod checks;
mod cluster;
mod fault;
mod hosts;
mod infrastructure;
mod invariant;
mod logs;
mod machine;
mod misconfiguration;
mod nemesis;
mod operator;
mod player;
mod probe;
mod process;
mod report;
mod run;
mod saved;
mod supervisor;
mod test_cluster;
mod timeline;

pub use cluster::Cluster;
pub use fault::{Fault, Whim};
pub use infrastructure::calls::{Moment, Participants};
pub(crate) use invariant::GameChecks;
pub use invariant::Invariant;
pub use machine::Machine;
pub use report::{Report, Violation};
pub use saved::{Saved, SavedCharacter};
pub use test_cluster::TestCluster;
/// Lets simulated time pass, in a script.
pub use tokio::time::sleep;

/// The parts from which Evershard's own tests build clusters node by node. Not part of the API.
#[doc(hidden)]
pub mod __internal {
    pub use super::{
        infrastructure::{Infrastructure, calls::SentCall},
        process::{ADMIN_TOKEN, Process, admin_request},
        run::Run,
    };
}
