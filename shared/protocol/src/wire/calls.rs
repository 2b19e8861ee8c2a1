use std::collections::VecDeque;

use bytes::Bytes;

use super::{CHANNELS, CallId, CallOutcome, CallRefused, Event, Schema};
use crate::proto::world::{Call, Outcome};

/// Past this many calls without an outcome, new ones are refused.
const MAX_PENDING: usize = 4096;
/// The largest call. A gateway takes frames of 64 KiB.
const MAX_PAYLOAD: usize = 60 << 10;
/// The largest unreliable call, which has to fit a datagram.
const MAX_UNRELIABLE_PAYLOAD: usize = 1000;

/// A call to put on the wire.
pub(super) struct Outgoing {
    /// `None` if it is unreliable.
    pub channel: Option<u8>,
    pub call: Call,
}

/// The client's calls, from when it makes them until it knows what became of them.
#[derive(Default)]
pub(super) struct Calls {
    last_id: u64,
    /// Oldest first, and all older than the unsent.
    sent: VecDeque<Sent>,
    unsent: VecDeque<Request>,
    last_numbers: [u64; CHANNELS as usize],
    last_unreliable: u64,
}

struct Request {
    id: CallId,
    name: String,
    payload: Bytes,
    seen_tick: u64,
}

struct Sent {
    request: Request,
    channel: u8,
    number: u64,
    world_bound: bool,
}

impl Request {
    fn end(self, outcome: CallOutcome) -> Event {
        Event::Outcome {
            call: self.id,
            name: self.name,
            outcome,
        }
    }
}

impl Calls {
    pub fn is_empty(&self) -> bool {
        self.sent.is_empty() && self.unsent.is_empty()
    }

    pub fn ids(&self) -> impl Iterator<Item = CallId> {
        let sent = self.sent.iter().map(|sent| &sent.request);
        sent.chain(&self.unsent).map(|request| request.id)
    }

    pub fn any_sent(&self) -> bool {
        !self.sent.is_empty()
    }

    pub fn queue(
        &mut self,
        name: &str,
        payload: Bytes,
        seen_tick: u64,
    ) -> Result<CallId, CallRefused> {
        let size = payload.len();
        if size > MAX_PAYLOAD {
            let message = format!("{name} has {size} bytes; the limit is {MAX_PAYLOAD}");
            return Err(CallRefused(message));
        }
        if self.sent.len() + self.unsent.len() >= MAX_PENDING {
            return Err(CallRefused(format!(
                "{MAX_PENDING} calls are still unanswered"
            )));
        }
        self.last_id += 1;
        let id = CallId(self.last_id);
        self.unsent.push_back(Request {
            id,
            name: name.to_owned(),
            payload,
            seen_tick,
        });
        Ok(id)
    }

    pub fn next_outgoing(
        &mut self,
        schema: &Schema,
        events: &mut VecDeque<Event>,
    ) -> Option<Outgoing> {
        loop {
            let request = self.unsent.pop_front()?;
            let rpc = schema.rpc_named(&request.name);
            let Some(rpc) = rpc.filter(|rpc| rpc.accepted && rpc.channel < u32::from(CHANNELS))
            else {
                let refusal = schema.no_such_rpc(&request.name).0;
                events.push_back(request.end(CallOutcome::Refused(refusal)));
                continue;
            };
            if rpc.unreliable && request.payload.len() > MAX_UNRELIABLE_PAYLOAD {
                let refusal =
                    format!("an unreliable call has at most {MAX_UNRELIABLE_PAYLOAD} bytes");
                events.push_back(request.end(CallOutcome::Refused(refusal)));
                continue;
            }
            let channel = (!rpc.unreliable).then_some(rpc.channel as u8);
            let last = match channel {
                Some(channel) => &mut self.last_numbers[usize::from(channel)],
                None => &mut self.last_unreliable,
            };
            *last += 1;
            let call = Call {
                rpc: rpc.id,
                payload: request.payload.clone(),
                number: *last,
                seen_tick: request.seen_tick,
            };
            if let Some(channel) = channel {
                self.sent.push_back(Sent {
                    request,
                    channel,
                    number: *last,
                    world_bound: rpc.world_bound,
                });
            }
            return Some(Outgoing { channel, call });
        }
    }

    pub fn settle(&mut self, outcome: Outcome) -> Option<Event> {
        let same = |sent: &Sent| {
            (u32::from(sent.channel), sent.number) == (outcome.channel, outcome.number)
        };
        let sent = self.sent.remove(self.sent.iter().position(same)?)?;
        Some(sent.request.end(match (outcome.refusal, outcome.reply) {
            (Some(refusal), _) => CallOutcome::Refused(refusal),
            (None, Some(reply)) => CallOutcome::Replied(reply),
            (None, None) => CallOutcome::Applied,
        }))
    }

    /// Whether a state that reflects channel 0 up to `settled` is still without this call.
    pub fn is_ahead_of(&self, call: CallId, settled: u64) -> bool {
        let later =
            |sent: &Sent| sent.request.id == call && (sent.channel != 0 || sent.number > settled);
        self.unsent.iter().any(|request| request.id == call) || self.sent.iter().any(later)
    }

    /// The world has said that it applied none of the open calls, so the next world may.
    pub fn take_back(&mut self, same_world: bool, events: &mut VecDeque<Event>) {
        let is_void = |sent: &Sent| sent.world_bound && !same_world;
        let (void, kept): (Vec<_>, Vec<_>) = self.sent.drain(..).partition(is_void);
        let refusal = || CallOutcome::Refused("the character has left that world".into());
        events.extend(void.into_iter().map(|sent| sent.request.end(refusal())));
        for Sent { mut request, .. } in kept.into_iter().rev() {
            request.seen_tick = 0;
            self.unsent.push_front(request);
        }
    }

    /// The view has ended. Whatever is still open may or may not have been applied.
    pub fn end_view(&mut self, events: &mut VecDeque<Event>) {
        for sent in self.sent.drain(..) {
            events.push_back(sent.request.end(CallOutcome::Unknown));
        }
        (self.last_numbers, self.last_unreliable) = Default::default();
    }

    /// No world will come any more.
    pub fn refuse_unsent(&mut self, events: &mut VecDeque<Event>) {
        let refusal = || CallOutcome::Refused("the connection has ended".into());
        events.extend(self.unsent.drain(..).map(|request| request.end(refusal())));
    }
}
