//! Frame sync: the server relays inputs, and every client runs the same [`Simulation`].
//!
//! A world that runs [`LockstepPlugin`] holds one match at a time, which gameplay starts and
//! seats through [`Lockstep`]. A client plays it through
//! [`Client::lockstep`](crate::client::Client::lockstep), and a test through
//! [`TestWorld::follow`](crate::TestWorld::follow).
//!
//! ```
//! use evershard::{lockstep::*, prelude::*};
//!
//! struct Sum(u8);
//!
//! impl Simulation for Sum {
//!     fn load(state: &[u8]) -> Result<Self, String> {
//!         Ok(Self(*state.first().ok_or("there is no sum")?))
//!     }
//!
//!     fn save(&self) -> Vec<u8> {
//!         vec![self.0]
//!     }
//!
//!     fn step(&mut self, _frame: u64, operations: &[Operation]) {
//!         for operation in operations {
//!             if let Operation::Input { data: &[more], .. } = *operation {
//!                 self.0 = self.0.wrapping_add(more);
//!             }
//!         }
//!     }
//! }
//!
//! fn seat(mut joined: MessageReader<Joined>, all: Query<&Character>, mut lockstep: ResMut<Lockstep>) -> Result {
//!     for joined in joined.read() {
//!         if !lockstep.is_running() {
//!             lockstep.start(&Sum(0).save())?;
//!         }
//!         lockstep.add_player(all.get(joined.entity)?.id(), &[])?;
//!     }
//!     Ok(())
//! }
//!
//! let mut world = TestWorld::new()
//!     .with(LockstepPlugin::new().referee::<Sum>())
//!     .with(|app: &mut App| _ = app.add_systems(Update, seat));
//! let (ada, mut follower) = (world.join("ada"), Follower::<Sum>::default());
//! for tick in 0..20 {
//!     if tick == 10 {
//!         follower.submit(&[7]).unwrap();
//!     }
//!     world.follow(ada, &mut follower);
//!     world.run_ticks(1);
//! }
//! assert_eq!(follower.state().unwrap().0, 7);
//! assert_eq!(world.world().resource::<Lockstep>().referee::<Sum>().unwrap().0, 7);
//! ```

pub use evershard_client::lockstep::{
    EndCause, Follower, InputRefused, LockstepClient, Operation, ResyncCause, Simulation, Step,
};
pub use evershard_plugins::lockstep::{
    Desync, Lockstep, LockstepError, LockstepPlugin, MatchEnded,
};
