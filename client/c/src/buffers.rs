//! The memory behind what a poll hands out.

use bytes::Bytes;

use crate::types::{Data, Entity, Event, EventKind, Portal, Text};

/// Nothing in it moves or is freed until [`Buffers::clear`], once the poll has returned.
#[derive(Default)]
pub struct Buffers {
    pub events: Vec<Event>,
    pub entities: Vec<Entity>,
    pub portals: Vec<Portal>,
    pub tables: Vec<Vec<Data>>,
    pub ids: Vec<Vec<u64>>,
    kept: Vec<Bytes>,
}

// SAFETY: its pointers lead only into what it owns, and to statics.
unsafe impl Send for Buffers {}

impl Buffers {
    pub fn clear(&mut self) {
        self.events.clear();
        self.entities.clear();
        self.portals.clear();
        self.tables.clear();
        self.ids.clear();
        self.kept.clear();
    }

    pub fn data(&mut self, bytes: Bytes) -> Data {
        Data::of(self.kept.push_mut(bytes))
    }

    pub fn text(&mut self, text: &str) -> Text {
        if text.is_empty() {
            return Text::default();
        }
        let data = self.data([text, "\0"].concat().into()).data.cast();
        let size = text.len();
        Text { data, size }
    }

    /// Adds an event, and returns it for the rest of its fields to be set.
    pub fn push(&mut self, kind: EventKind, name: &str, text: &str, data: Bytes) -> &mut Event {
        let event = Event {
            kind,
            name: self.text(name),
            text: self.text(text),
            data: self.data(data),
            ..Event::default()
        };
        self.events.push_mut(event)
    }

    /// Adds an event that has only a kind and a text.
    pub fn tell(&mut self, kind: EventKind, text: &str) -> &mut Event {
        self.push(kind, "", text, Bytes::new())
    }
}
