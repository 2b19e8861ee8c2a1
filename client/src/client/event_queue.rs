//! The events that the application has not read yet.

use std::collections::VecDeque;

use crate::{CallOutcome, Event, WorldEvent};

/// The most payload bytes in unread events.
const MAX_BYTES: usize = 16 << 20;

impl Event {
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

/// Unread events, in order. The two kinds are kept apart, so that one can be dropped first.
#[derive(Default)]
pub(super) struct EventQueue {
    capacity: usize,
    view_changes: VecDeque<(u64, Event)>,
    others: VecDeque<(u64, Event)>,
    pushed: u64,
    bytes: usize,
    dropped: u64,
}

impl EventQueue {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity: capacity.max(1),
            ..Self::default()
        }
    }

    pub fn push(&mut self, event: Event) {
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
