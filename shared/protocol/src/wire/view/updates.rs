//! Applies what a world sends.

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;

use super::{
    NO_SLOT, View,
    entity::{Secondary, Version},
};
use crate::{
    ids::NetId,
    proto::world::{self, Patch, Spawn},
    wire::{
        Event, Schema, WireError, delta,
        obstacles::BLOCKS,
        packed::unpack,
        packet::{Entry, read_body},
    },
};

/// No view holds more entities, which bounds what a server can make a client allocate.
const MAX_SLOTS: u32 = 1 << 20;

impl View {
    pub(in crate::wire) fn advance_to(&mut self, tick: u64) {
        self.tick = self.tick.max(tick);
    }

    pub(in crate::wire) fn set_schema(
        &mut self,
        listed: world::Schema,
        tick: u64,
        events: &mut VecDeque<Event>,
    ) {
        let before = std::mem::replace(&mut self.schema, Arc::new(Schema::new(listed)));
        for secondary in self.slots.iter_mut().flatten() {
            for (&id, known) in &mut secondary.components {
                let removed = Version {
                    tick,
                    ..Version::default()
                };
                if self.schema.component(id).is_none()
                    && std::mem::replace(known, removed).value.is_some()
                    && let Some(component) = before.component(id)
                {
                    let (entity, component) = (secondary.id, component.name.clone());
                    events.push_back(Event::Removed {
                        entity,
                        component,
                        tick,
                    });
                }
            }
        }
        events.push_back(Event::SchemaChanged);
    }

    /// Returns its id, unless the view had it before a crossing.
    pub(in crate::wire) fn spawn(
        &mut self,
        spawn: Spawn,
        tick: u64,
    ) -> Result<Option<NetId>, WireError> {
        let (id, index) = (NetId(spawn.id), spawn.slot as usize);
        if spawn.slot >= MAX_SLOTS
            || self.at_slot(spawn.slot).is_some()
            || self.slot_of.get(&id).is_some_and(|&slot| slot != NO_SLOT)
        {
            return Err(WireError(format!("entity {id} cannot take slot {index}")));
        }
        if self.slots.len() <= index {
            self.slots.resize_with(index + 1, || None);
        }
        let kept = self.kept.remove(&id);
        let is_new = kept.is_none();
        let (motions, components) = kept
            .map(|it| (it.motions, it.components))
            .unwrap_or_default();
        self.slots[index] = Some(Secondary {
            id,
            spawned: tick,
            motion_tick: 0,
            motions,
            components,
        });
        self.slot_of.insert(id, spawn.slot);
        Ok(is_new.then_some(id))
    }

    pub(in crate::wire) fn despawn(&mut self, slot: u32) -> Option<NetId> {
        let id = self.slots.get_mut(slot as usize)?.take()?.id;
        self.slot_of.remove(&id);
        self.obstacles.set(id, None);
        Some(id)
    }

    /// Applies whatever in `body` is newer than what the view has, so it may be applied twice.
    pub(in crate::wire) fn apply(
        &mut self,
        body: &[u8],
        tick: u64,
        report_motion: bool,
        events: &mut VecDeque<Event>,
    ) -> Result<(), WireError> {
        read_body(body, tick.wrapping_sub(self.tick_offset), |slot, entry| {
            let secondary = self.slots.get_mut(slot as usize).and_then(Option::as_mut);
            let Some(secondary) = secondary.filter(|secondary| secondary.spawned <= tick) else {
                return Ok(());
            };
            match entry {
                Entry::Motion(mut motion) => {
                    if let Some(motion) = &mut motion {
                        motion.shift(self.tick_offset as i64, &self.walls);
                    }
                    if secondary.set_motion(motion, tick) && report_motion {
                        let entity = secondary.id;
                        events.push_back(Event::Moved { entity, tick });
                    }
                    Ok(())
                }
                Entry::Component(id, value) => self.set_component(slot, id, value, tick, events),
            }
        })
    }

    /// Skips a patch whose base the view lacks: something newer has overtaken that.
    pub(in crate::wire) fn patch(
        &mut self,
        patch: &Patch,
        tick: u64,
        events: &mut VecDeque<Event>,
    ) -> Result<(), WireError> {
        let base_tick = tick.checked_sub(patch.age).filter(|&base| base < tick);
        let base_tick = base_tick.ok_or_else(|| WireError("a patch has no base".into()))?;
        let secondary = self.at_slot(patch.slot);
        let Some(base) = secondary.and_then(|it| it.as_sent(patch.component, base_tick)) else {
            return Ok(());
        };
        if patch.deltas.len() > delta::MAX_DELTAS {
            return Err(WireError("a patch has too many deltas".into()));
        }
        let value =
            (patch.deltas.iter()).try_fold(base.to_vec(), |old, it| delta::apply(&old, it))?;
        self.set_component(patch.slot, patch.component, Some(&value), tick, events)
    }

    pub(super) fn set_component(
        &mut self,
        slot: u32,
        id: u32,
        value: Option<&[u8]>,
        tick: u64,
        events: &mut VecDeque<Event>,
    ) -> Result<(), WireError> {
        let secondary = self.slots.get_mut(slot as usize).and_then(Option::as_mut);
        let Some((secondary, component)) = secondary.zip(self.schema.component(id)) else {
            return Ok(());
        };
        let unpacked = value.map(|it| unpack(&component.packed, it)).transpose()?;
        let known = secondary.components.entry(id).or_default();
        if tick < known.tick {
            return Ok(());
        }
        let new = Version {
            tick,
            value: unpacked.map(Bytes::from),
            packed: value
                .filter(|_| !component.packed.is_empty())
                .map(Box::from),
            is_kept: false,
        };
        if std::mem::replace(known, new).value == known.value {
            return Ok(());
        }
        let entity = secondary.id;
        if component.name == BLOCKS {
            self.obstacles.set(entity, known.value.as_deref());
        }
        let component = component.name.clone();
        events.push_back(match value {
            Some(_) => Event::Changed {
                entity,
                component,
                tick,
            },
            None => Event::Removed {
                entity,
                component,
                tick,
            },
        });
        Ok(())
    }
}
