use std::{collections::VecDeque, sync::Arc};

use prost::Name;

use crate::{CallOutcome, Closed, Connector, WorldEvent};

/// The most payload bytes in unread events.
const MAX_BYTES: usize = 16 << 20;

/// Something that has happened to a client. Its view already reflects it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The world said something.
    World(WorldEvent),
    /// The character's world is not running just now. The connection stays.
    Waiting {
        /// For the player.
        message: String,
    },
    /// An operator's words to every player.
    Announcement {
        /// For the player.
        text: String,
    },
    /// The link has dropped or fallen silent, and the client is trying another.
    Resuming,
    /// The link is back, or has moved off a gateway that is draining. Unless the old one
    /// recovered, a fresh view follows.
    Resumed,
    /// Events were not read in time, and are lost. Changes to the view go first, since the view
    /// still tells of them; RPCs and outcomes go last.
    Dropped {
        /// How many.
        count: u64,
    },
    /// The connection has ended for good. Always the last event.
    Closed(Closed),
}

impl Event {
    /// The message, if this is an RPC of type `R`.
    pub fn rpc<R: Name + Default>(&self) -> Option<R> {
        match self {
            Self::World(WorldEvent::Rpc { name, payload, .. }) if *name == R::full_name() => {
                R::decode(payload.clone()).ok()
            }
            _ => None,
        }
    }

    fn is_view_change(&self) -> bool {
        matches!(
            self,
            Self::World(
                WorldEvent::Spawned { .. }
                    | WorldEvent::Despawned { .. }
                    | WorldEvent::Moved { .. }
                    | WorldEvent::Changed { .. }
                    | WorldEvent::Removed { .. }
            )
        )
    }

    fn payload_bytes(&self) -> usize {
        match self {
            Self::World(WorldEvent::Rpc { payload, .. }) => payload.len(),
            Self::World(WorldEvent::Outcome { outcome, .. }) => match outcome {
                CallOutcome::Replied(reply) => reply.len(),
                CallOutcome::Refused(reason) => reason.len(),
                _ => 0,
            },
            Self::World(WorldEvent::Problem(problem)) => problem.message.len(),
            Self::Waiting { message } => message.len(),
            Self::Announcement { text } => text.len(),
            _ => 0,
        }
    }
}

pub(crate) type Watcher = Arc<dyn Fn(&Event) + Send + Sync>;

impl Connector {
    /// Shows a simulation each event as it happens, whether or not it is read.
    #[doc(hidden)]
    pub fn with_event_watcher(mut self, watch: Watcher) -> Self {
        self.settings.watcher = Some(watch);
        self
    }
}

/// Unread events, in order. The two kinds are kept apart, so that one can be dropped first.
#[derive(Default)]
pub(super) struct EventQueue {
    capacity: usize,
    view_changes: VecDeque<(u64, Event)>,
    others: VecDeque<(u64, Event)>,
    pushed: u64,
    bytes: usize,
    dropped: u64,
    watcher: Option<Watcher>,
}

impl EventQueue {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity: capacity.max(1),
            ..Self::default()
        }
    }

    pub fn watched_by(self, watcher: Option<Watcher>) -> Self {
        Self { watcher, ..self }
    }

    pub fn push(&mut self, event: Event) {
        if let Some(watch) = &self.watcher {
            watch(&event);
        }
        self.pushed += 1;
        self.bytes += event.payload_bytes();
        if event.is_view_change() {
            self.view_changes.push_back((self.pushed, event));
        } else {
            self.others.push_back((self.pushed, event));
        }
        while self.view_changes.len() + self.others.len() > self.capacity || self.bytes > MAX_BYTES
        {
            if self.bytes > MAX_BYTES || self.view_changes.pop_front().is_none() {
                self.remove_other(0);
            }
            self.dropped += 1;
        }
    }

    pub fn pop(&mut self) -> Option<Event> {
        if self.dropped > 0 {
            let count = std::mem::take(&mut self.dropped);
            return Some(Event::Dropped { count });
        }
        let next_other = self.others.front().map_or(u64::MAX, |&(order, _)| order);
        let change = (self.view_changes).pop_front_if(|(order, _)| *order < next_other);
        (change.map(|(_, event)| event)).or_else(|| self.remove_other(0))
    }

    /// Takes out the first event that `pick` makes something of, changes to the view apart.
    pub fn take<T>(&mut self, mut pick: impl FnMut(&Event) -> Option<T>) -> Option<T> {
        let mut others = self.others.iter().enumerate();
        let (index, picked) = others.find_map(|(index, (_, event))| Some((index, pick(event)?)))?;
        self.remove_other(index);
        Some(picked)
    }

    fn remove_other(&mut self, index: usize) -> Option<Event> {
        let (_, event) = self.others.remove(index)?;
        self.bytes -= event.payload_bytes();
        Some(event)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::NetId;

    fn spawned(tick: u64) -> Event {
        let entity = NetId(1);
        Event::World(WorldEvent::Spawned { entity, tick })
    }

    fn rpc(tick: u64, bytes: usize) -> Event {
        Event::World(WorldEvent::Rpc {
            name: "Said".into(),
            payload: vec![0; bytes].into(),
            entity: None,
            tick,
        })
    }

    fn through(capacity: usize, events: impl IntoIterator<Item = Event>) -> Vec<Event> {
        let mut queue = EventQueue::new(capacity);
        events.into_iter().for_each(|event| queue.push(event));
        std::iter::from_fn(|| queue.pop()).collect()
    }

    #[test]
    fn events_keep_their_order() {
        let events = [spawned(1), rpc(2, 0), rpc(3, 0), spawned(4)];
        assert_eq!(through(4, events.clone()), events);
    }

    #[test]
    fn changes_to_the_view_are_dropped_before_rpcs_and_the_reader_is_told() {
        let events = [rpc(0, 0)].into_iter().chain((1..=100).map(spawned));
        let kept = [Event::Dropped { count: 99 }, rpc(0, 0), spawned(100)];
        assert_eq!(through(2, events), kept);
    }

    #[test]
    fn large_rpcs_are_bounded_by_their_bytes() {
        let read = through(100, (0..6).map(|tick| rpc(tick, 4 << 20)));
        assert_eq!(read[0], Event::Dropped { count: 2 });
        assert_eq!(read.len(), 5);
    }
}
