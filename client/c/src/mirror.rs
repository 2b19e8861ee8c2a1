//! The entities and components that the game has been told of.

use std::collections::BTreeMap;

use bytes::Bytes;
use evershard_client::{NetId, View, WorldEvent};

use crate::{buffers::Buffers, types::EventKind};

/// Follows the view, a poll behind. What it reports is always well formed, even after lost
/// events: an entity spawns before it changes, and despawns before it spawns again.
#[derive(Default)]
pub struct Mirror(BTreeMap<NetId, BTreeMap<String, Bytes>>);

impl Mirror {
    pub fn component(&self, entity: NetId, name: &str) -> Option<&Bytes> {
        self.0.get(&entity)?.get(name)
    }

    /// Takes a change to the view, and ignores any other event.
    pub fn apply(&mut self, event: &WorldEvent, view: &View, out: &mut Buffers) {
        match *event {
            WorldEvent::Spawned { entity, tick } => self.spawn(entity, tick, out),
            WorldEvent::Despawned { entity, tick } if self.0.remove(&entity).is_some() => {
                report(out, EventKind::Despawned, entity, tick, "", Bytes::new());
            }
            WorldEvent::Changed {
                entity,
                ref component,
                tick,
            } => {
                // If it has gone from the view since, a later event says so.
                let mut values = view
                    .entity(entity)
                    .into_iter()
                    .flat_map(|it| it.components());
                if let Some((name, value)) = values.find(|(name, _)| name == component) {
                    self.set(entity, name, value, tick, out);
                }
            }
            WorldEvent::Removed {
                entity,
                ref component,
                tick,
            } if (self.0.get_mut(&entity)).is_some_and(|it| it.remove(component).is_some()) => {
                report(
                    out,
                    EventKind::Removed,
                    entity,
                    tick,
                    component,
                    Bytes::new(),
                );
            }
            _ => {}
        }
    }

    pub fn clear(&mut self, out: &mut Buffers) {
        for entity in std::mem::take(&mut self.0).into_keys() {
            report(out, EventKind::Despawned, entity, 0, "", Bytes::new());
        }
    }

    /// Starts again from the view, for when events were lost.
    pub fn rebuild(&mut self, view: &View, out: &mut Buffers) {
        self.clear(out);
        for entity in view.entities() {
            self.spawn(entity.id(), view.tick(), out);
            for (name, value) in entity.components() {
                self.set(entity.id(), name, value, view.tick(), out);
            }
        }
    }

    fn spawn(&mut self, entity: NetId, tick: u64, out: &mut Buffers) {
        self.0.insert(entity, BTreeMap::new());
        report(out, EventKind::Spawned, entity, tick, "", Bytes::new());
    }

    fn set(&mut self, entity: NetId, name: &str, value: &Bytes, tick: u64, out: &mut Buffers) {
        if let Some(components) = self.0.get_mut(&entity)
            && components.get(name) != Some(value)
        {
            components.insert(name.to_owned(), value.clone());
            report(out, EventKind::Changed, entity, tick, name, value.clone());
        }
    }
}

fn report(out: &mut Buffers, kind: EventKind, entity: NetId, tick: u64, name: &str, data: Bytes) {
    let event = out.push(kind, name, "", data);
    (event.entity, event.tick) = (entity.0, tick);
}
