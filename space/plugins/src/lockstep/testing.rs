//! A test's players in a lockstep match.

use evershard_protocol::lockstep::{Follower, Simulation, Step};

use crate::testing::{Player, TestWorld};

impl TestWorld {
    /// Does for a player what a lockstep client does between two ticks: runs the frames that have
    /// arrived, and sends its inputs and hashes. Start each player with `Follower::default()`.
    pub fn follow<S: Simulation>(&mut self, player: Player, with: &mut Follower<S>) -> Vec<Step> {
        let client = &mut self.clients[player.0];
        client.lockstep.set_open(true);
        with.read(&mut client.lockstep);
        let steps = std::iter::from_fn(|| with.step()).collect();
        while let Some((name, payload)) = with.poll_call() {
            let _logged_out = client.viewer.call(&name, payload, 0);
        }
        steps
    }
}
