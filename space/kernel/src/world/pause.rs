//! Backpressure on durable calls. A world that has as many waiting as it may stands still until the
//! store answers. So no call is dropped, and no system has a failure to handle.

use std::time::Duration;

use bevy_ecs::prelude::*;
use evershard_protocol::{
    proto::{relay::session_event::Kind, world::FromWorld},
    wire::MAIN_LANE,
};
use tracing::{info, warn};

use crate::{Input, WorldInfo, commits::Commits, connections::Connections};

/// Past this, clients' messages are shed. One whose call is lost is closed at its next.
const MAX_HELD_BYTES: usize = 64 << 20;
/// Clients take a longer silence for a lost world.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// What has come since the world paused.
#[derive(Default)]
pub(super) struct Pause {
    inputs: Vec<Input>,
    bytes: usize,
    skipped_ticks: u64,
}

impl Pause {
    fn hold(&mut self, input: Input) {
        let payload = match &input {
            Input::Session(_, event) => match &event.kind {
                Some(Kind::Datagram(_)) => return,
                Some(Kind::Detach(_)) => None,
                Some(Kind::Frame(frame)) => Some(frame.len()),
                _ => Some(0),
            },
            // The inbox that ends the pause has a later one.
            Input::Time(_) => return,
            Input::Broadcast(broadcast) => Some(prost::Message::encoded_len(broadcast)),
            _ => None,
        };
        if payload.is_none() || self.bytes < MAX_HELD_BYTES {
            self.bytes += size_of::<Input>() + payload.unwrap_or(0);
            self.inputs.push(detached(input));
        }
    }
}

/// Copies a frame, which would keep its gateway's whole message alive.
fn detached(mut input: Input) -> Input {
    if let Input::Session(_, event) = &mut input
        && let Some(Kind::Frame(frame)) = &mut event.kind
    {
        *frame = frame.to_vec().into();
    }
    input
}

impl Pause {
    /// Returns all the inputs for a tick, or none while the world stands still.
    pub fn filter(&mut self, world: &mut World, inbox: Vec<Input>) -> Option<Vec<Input>> {
        let is_answer = |input: &Input| matches!(input, Input::Committed(_));
        if !world.resource::<Commits>().is_backed_up() || inbox.iter().any(is_answer) {
            if self.skipped_ticks == 0 {
                return Some(inbox);
            }
            let mut pause = std::mem::take(self);
            info!(
                pause.skipped_ticks,
                "the store has answered; the world goes on"
            );
            pause.inputs.extend(inbox);
            return Some(pause.inputs);
        }
        if self.skipped_ticks == 0 {
            warn!("too many durable calls wait for the store; the world pauses until it answers");
        }
        inbox.into_iter().for_each(|input| self.hold(input));
        self.skipped_ticks += 1;
        let heartbeat = world.resource::<WorldInfo>().ticks_in(HEARTBEAT);
        if self.skipped_ticks.is_multiple_of(heartbeat) {
            (world.resource_mut::<Connections>()).send_to_all(MAIN_LANE + 1, FromWorld::default());
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use evershard_protocol::proto::{node::Done, relay::SessionEvent};

    use super::*;
    use crate::GatewayId;

    #[test]
    fn what_is_held_is_bounded_and_no_detach_is_lost() {
        let event = |kind| {
            let event = SessionEvent {
                kind: Some(kind),
                ..SessionEvent::default()
            };
            Input::Session(GatewayId(1), event)
        };
        let (mut pause, megabyte) = (Pause::default(), Bytes::from(vec![0; 1 << 20]));
        pause.hold(event(Kind::Datagram(megabyte.clone())));
        assert!(pause.inputs.is_empty());
        (0..100).for_each(|_| pause.hold(event(Kind::Frame(megabyte.clone()))));
        pause.hold(event(Kind::Detach(Done {})));
        assert_eq!(pause.inputs.len(), 65);
    }
}
