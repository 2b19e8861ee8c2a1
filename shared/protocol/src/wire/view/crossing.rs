//! A view goes on when its character crosses into another region.

use std::{collections::VecDeque, sync::Arc};

use super::{NO_SLOT, View, entity::Version};
use crate::{
    proto::world,
    wire::{Event, Schema, WireError},
};

impl View {
    /// A tick of the world, as the view counts.
    pub(in crate::wire) fn own_tick(&self, world_tick: u64) -> u64 {
        world_tick.wrapping_add(self.tick_offset)
    }

    /// The reverse, or 0 for one from before the world was loaded.
    #[doc(hidden)]
    pub fn world_tick(&self, own_tick: u64) -> u64 {
        (own_tick.wrapping_sub(self.tick_offset) as i64).max(0) as u64
    }

    /// Goes on in another region, whose tick `world_tick` is the last one's `former_tick`.
    pub(in crate::wire) fn cross(
        &mut self,
        world: u64,
        (former_tick, world_tick): (u64, u64),
        listed: world::Schema,
        events: &mut VecDeque<Event>,
    ) {
        let tick = self.own_tick(former_tick).max(self.tick.saturating_add(1));
        (self.entered.world, self.tick_offset) = (world, tick.wrapping_sub(world_tick));
        self.kept
            .extend(self.slots.drain(..).flatten().map(|it| (it.id, it)));
        self.slot_of.values_mut().for_each(|slot| *slot = NO_SLOT);
        let before = self.schema.clone();
        if !before.lists(&listed) {
            self.schema = Arc::new(Schema::new(listed));
            events.push_back(Event::SchemaChanged);
        }
        for secondary in self.kept.values_mut() {
            for (id, known) in std::mem::take(&mut secondary.components) {
                let Some(name) = before
                    .component(id)
                    .map(|it| &it.name)
                    .filter(|_| known.value.is_some())
                else {
                    continue;
                };
                match self.schema.component_id(name) {
                    Some(id) => {
                        _ = secondary.components.insert(
                            id,
                            Version {
                                is_kept: true,
                                ..known
                            },
                        )
                    }
                    None => events.push_back(Event::Removed {
                        entity: secondary.id,
                        component: name.clone(),
                        tick,
                    }),
                }
            }
        }
    }

    /// The region has sent all that the client is to see there.
    pub(in crate::wire) fn drop_kept(
        &mut self,
        tick: u64,
        events: &mut VecDeque<Event>,
    ) -> Result<(), WireError> {
        for entity in std::mem::take(&mut self.kept).into_keys() {
            self.slot_of.remove(&entity);
            self.obstacles.set(entity, None);
            events.push_back(Event::Despawned { entity, tick });
        }
        let mut unconfirmed = Vec::new();
        for (slot, secondary) in (0..).zip(&self.slots) {
            let components = secondary.iter().flat_map(|it| &it.components);
            unconfirmed.extend(
                components
                    .filter(|(_, it)| it.is_kept)
                    .map(|(&id, _)| (slot, id)),
            );
        }
        (unconfirmed.into_iter())
            .try_for_each(|(slot, id)| self.set_component(slot, id, None, tick, events))
    }
}
