//! A world's last ticks before it goes on elsewhere, with its characters still held.

use evershard_protocol::{proto::world::FromWorld, wire::MAIN_LANE};

use super::{HostedWorld, Input, Life, Outbox, links::Links};
use crate::services::ledger;

/// How long a hand-over waits for those who are on their way out, whose wish is not saved.
const DEPARTURE_SECONDS: u64 = 1;

impl HostedWorld {
    /// Whether it has sent the last commit of a hand-over, and only waits for the answer.
    pub fn is_frozen(&self) -> bool {
        self.life == Life::Frozen
    }

    pub(super) fn begin_handover(&mut self) {
        let info = self.info();
        let deadline = info.tick() + DEPARTURE_SECONDS * u64::from(info.tick_hz());
        self.life = Life::HandingOver { deadline };
        self.commits.hurry();
    }

    /// Makes this tick's commit the last, unless something would be lost with it.
    pub(super) fn freeze_if_ready(&mut self, tick: u64, outbox: &Outbox) {
        if let Life::HandingOver { deadline } = self.life
            && (outbox.commit.as_ref()).is_some_and(|commit| commit.claims.is_empty())
            && (tick >= deadline || !self.has_unsaved_wishes())
        {
            self.commits.seal();
            self.life = Life::Frozen;
        }
    }

    fn has_unsaved_wishes(&self) -> bool {
        !self.teleports.is_empty() || self.seats.has_departures() || ledger::is_urgent(&self.world)
    }

    /// Whatever else reaches a frozen world is sent again to its next epoch.
    pub(super) fn heeds(&self, input: &Input) -> bool {
        !self.is_frozen() || matches!(input, Input::Committed(_))
    }

    /// Tells every client that its calls without an outcome were not applied.
    pub(super) fn say_farewell(&mut self) {
        let links = &mut *self.world.resource_mut::<Links>();
        for link in links.all.iter_mut().flatten() {
            let farewell = FromWorld {
                left: true,
                moving: true,
                ..FromWorld::default()
            };
            link.send_frame(&mut links.batches, MAIN_LANE, farewell);
        }
    }
}
