//! Which stored input a tick that panics is blamed on.

use super::hosted::HostedWorld;
use crate::{
    Input, PluginPanic, StoredInput, Suspects, WorldInfo, handlers::Deliveries, info::hooks,
};

const MAX_PROBLEM_CHARACTERS: usize = 1000;

impl HostedWorld {
    /// What is suspected if the tick of this inbox fails. A map has too many other causes, so there
    /// only the input that a system has in hand is.
    pub fn suspects_in(&self, inbox: &[Input]) -> Vec<StoredInput> {
        let mut suspects = Vec::new();
        for input in inbox.iter().filter(|_| self.info().is_actor()) {
            if let Input::Committed(answer) = input {
                suspects.extend(hooks(&self.world).flat_map(|it| it.stored_inputs(answer)));
            }
        }
        suspects
    }

    /// What may have caused the last tick's panic.
    pub fn take_suspects(&mut self) -> Option<Suspects> {
        self.suspects.take()
    }

    pub(super) fn note_suspects(&mut self, panic: &PluginPanic, inbox: Vec<StoredInput>) {
        // A tick that panicked may have left any resource out of the world.
        let in_hand = self.world.get_resource().and_then(Deliveries::in_hand);
        self.suspects = self.world.get_resource::<WorldInfo>().map(|info| Suspects {
            world: info.row.id,
            epoch: info.row.epoch,
            inputs: in_hand.map_or(inbox, |input| vec![input]),
            is_certain: in_hand.is_some(),
            problem: (panic.to_string().chars().take(MAX_PROBLEM_CHARACTERS)).collect(),
        });
    }
}
