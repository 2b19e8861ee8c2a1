//! A world's last ticks before it goes on elsewhere, with its characters still held.

use evershard_protocol::{proto::world::FromWorld, wire::MAIN_LANE};

use super::hosted::{HostedWorld, Lifecycle};
use crate::{
    Outbox,
    commits::{Commits, Ending},
    connections::Connections,
    info::hooks,
};

/// How long a hand-over waits for what is under way and not saved, such as a teleport.
const DEPARTURE_SECONDS: u64 = 1;

impl HostedWorld {
    /// Whether it has sent the last commit of a hand-over, and only waits for the answer.
    pub fn is_frozen(&self) -> bool {
        self.lifecycle == Lifecycle::Frozen
    }

    pub(super) fn begin_handover(&mut self) {
        let info = self.info();
        let deadline = info.tick() + DEPARTURE_SECONDS * u64::from(info.tick_hz());
        self.lifecycle = Lifecycle::HandingOver { deadline };
        self.world.resource_mut::<Commits>().ending = Ending::Soon;
    }

    /// Makes this tick's commit the last, unless something would be lost with it.
    pub(super) fn freeze_if_ready(&mut self, outbox: &Outbox) {
        if let Lifecycle::HandingOver { deadline } = self.lifecycle
            && (outbox.commit.as_ref()).is_some_and(|commit| commit.claims.is_empty())
            && (self.info().tick() >= deadline || !self.has_unsaved_work())
        {
            self.world.resource_mut::<Commits>().ending = Ending::LastIsSent;
            self.lifecycle = Lifecycle::Frozen;
        }
    }

    fn has_unsaved_work(&self) -> bool {
        let world = &self.world;
        self.seats.has_departures()
            || hooks(world).any(|it| it.delays_handover(world) || it.wants_commit(world))
    }

    /// Tells every client that its calls without an outcome were not applied.
    pub(super) fn announce_move(&mut self) {
        let frame = FromWorld {
            left: true,
            moving: true,
            ..FromWorld::default()
        };
        (self.world.resource_mut::<Connections>()).send_to_all(MAIN_LANE, frame);
    }
}
