//! Plays a match of the server's lockstep plugin. It starts at [`Client::lockstep`].

use std::{ops::Deref, sync::Arc};

use evershard_protocol::lockstep::proto::LockstepFollow;
pub use evershard_protocol::lockstep::{
    EndCause, Follower, InputRefused, Operation, ResyncCause, Simulation, Step,
};
use prost::{Message, Name};

use super::{Client, state::SharedState};
use crate::Closed;

/// A [`Follower`] on a client's connection, which it dereferences to. Frames run only inside
/// [`next_step`](Self::next_step) and [`try_step`](Self::try_step), on the caller's thread.
///
/// ```no_run
/// use evershard_client::{Client, lockstep::{Simulation, Step}};
///
/// async fn play<Battle: Simulation>(client: &Client) -> Result<(), Box<dyn std::error::Error>> {
///     let mut battle = client.lockstep::<Battle>();
///     loop {
///         match battle.next_step().await? {
///             Step::Ran { frame: 100, .. } => println!("at frame {}", battle.submit(b"attack")?),
///             Step::Ended { .. } => return Ok(()),
///             _ => {}
///         }
///     }
/// }
/// ```
pub struct LockstepClient<S> {
    client: Arc<SharedState>,
    follower: Follower<S>,
}

impl Client {
    /// Follows the match of whichever world the character is in, until the result is dropped.
    /// Lockstep's messages are then not among the client's events.
    ///
    /// # Panics
    ///
    /// If the client is following already.
    pub fn lockstep<S: Simulation>(&self) -> LockstepClient<S> {
        let was_open = (self.state).change_quietly(|state| state.lockstep.set_open(true));
        assert!(!was_open, "this client has a `LockstepClient` already");
        let mut lockstep = LockstepClient {
            client: self.state.clone(),
            follower: Follower::default(),
        };
        lockstep.exchange();
        lockstep
    }
}

impl<S: Simulation> LockstepClient<S> {
    /// Waits for the next step, which runs one frame at most. Cancel-safe.
    pub async fn next_step(&mut self) -> Result<Step, Closed> {
        self.client.clone().wait_for(|| self.try_step()).await
    }

    /// Takes the next step, if there is one. Call it at least once a tick, since it also answers
    /// the server.
    pub fn try_step(&mut self) -> Option<Step> {
        self.exchange();
        self.follower.step()
    }

    /// See [`Follower::submit`].
    pub fn submit(&mut self, input: &[u8]) -> Result<u64, InputRefused> {
        let frame = self.follower.submit(input)?;
        self.exchange();
        Ok(frame)
    }

    fn exchange(&mut self) {
        self.client.change_quietly(|state| {
            self.follower.read(&mut state.lockstep);
            while let Some((name, payload)) = self.follower.poll_call() {
                // It fails only once the connection is ending, or is about to be replaced.
                let _ = state.call(&name, payload);
            }
            state.flush();
        });
    }
}

impl<S> Deref for LockstepClient<S> {
    type Target = Follower<S>;

    fn deref(&self) -> &Follower<S> {
        &self.follower
    }
}

impl<S> Drop for LockstepClient<S> {
    fn drop(&mut self) {
        self.client.change(|state| {
            state.lockstep.set_open(false);
            let stop = LockstepFollow::default().encode_to_vec();
            let _ = state.call(&LockstepFollow::full_name(), stop.into());
        });
    }
}
