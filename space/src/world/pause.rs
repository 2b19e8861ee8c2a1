//! Backpressure on durable calls. A world that has as many waiting as it may stands still until the
//! store answers. So no call is dropped, and no system or script has a failure to handle.

use std::{ops::ControlFlow, time::Duration};

use evershard_protocol::{
    proto::{relay::session_event::Kind, world::FromWorld},
    wire::MAIN_LANE,
};
use tracing::{info, warn};

use super::{HostedWorld, Input, Outbox, links::Links};

/// Past this, clients' messages are shed. One whose call is lost is closed at its next.
const MAX_HELD_BYTES: usize = 64 << 20;
/// Clients take a longer silence for a lost world.
const HEARTBEAT: Duration = Duration::from_millis(400);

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

impl HostedWorld {
    /// Continues with all the inputs for a tick, or breaks with what goes out in its place.
    pub(super) fn pause_if_backed_up(
        &mut self,
        inbox: Vec<Input>,
    ) -> ControlFlow<Outbox, Vec<Input>> {
        let is_answer = |input: &Input| matches!(input, Input::Committed(_));
        if !self.commits.is_backed_up() || inbox.iter().any(is_answer) {
            let Some(mut pause) = self.pause.take() else {
                return ControlFlow::Continue(inbox);
            };
            info!(
                pause.skipped_ticks,
                "the store has answered; the world goes on"
            );
            pause.inputs.extend(inbox);
            return ControlFlow::Continue(pause.inputs);
        }
        let (id, heartbeat) = (self.info().id(), self.info().ticks_in(HEARTBEAT));
        let pause = self.pause.get_or_insert_with(|| {
            warn!("too many durable calls wait for the store; the world pauses until it answers");
            Pause::default()
        });
        inbox.into_iter().for_each(|input| pause.hold(input));
        pause.skipped_ticks += 1;
        let links = self.world.resource_mut::<Links>().into_inner();
        if pause.skipped_ticks.is_multiple_of(heartbeat) {
            for link in links.all.iter_mut().flatten() {
                link.send_frame(&mut links.batches, MAIN_LANE + 1, FromWorld::default());
            }
        }
        ControlFlow::Break(Outbox {
            batches: links.finish_tick(id.0, self.epoch.0),
            ..Outbox::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use evershard_protocol::proto::{node::Done, relay::SessionEvent};

    use super::*;
    use crate::world::GatewayId;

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
