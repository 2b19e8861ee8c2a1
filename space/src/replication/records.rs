//! Each replicated entity's state, encoded once for all who see it.

use std::collections::{BTreeMap, BTreeSet};

use bevy_ecs::prelude::*;
use evershard_shared::{terrain::Point, wire::motion::Motion};
use tracing::error;

use super::{Audience, InTeam, sight::Pair, tracking::Ghost};
use crate::basics::{StableId, cells::Cells};

/// One bit for each part of a record: bit 0 for its motion, bit i + 1 for `values[i]`.
pub(super) type Parts = u64;
pub(super) const MOTION: Parts = 1;
/// A value over this size does not go in a state packet.
const LARGE_BYTES: usize = 512;
const NO_RECORD: u32 = u32::MAX;

pub(super) struct Value {
    pub component: u32,
    pub audience: Audience,
    /// `None` once it is removed. It keeps its bit, for the removal to be sent.
    pub bytes: Option<Vec<u8>>,
}

/// The parts that each audience sees.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Reach {
    pub in_range: Parts,
    pub everyone: Parts,
    pub owner: Parts,
    pub team: Parts,
    pub ruled: Parts,
}

/// Who an entity belongs to, and who may see it at all.
#[derive(Clone, Default)]
pub(super) struct Relations {
    pub owner: Option<StableId>,
    pub team: Option<InTeam>,
    pub gate: Option<Audience>,
}

pub(super) struct Record {
    pub entity: Entity,
    pub id: StableId,
    pub born: u64,
    pub motion: Vec<u8>,
    pub ghost: Option<Ghost>,
    pub values: Vec<Value>,
    pub relations: Relations,
    pub reach: Reach,
    pub large: Parts,
    pub weight: f32,
    /// Its entries in [`Records::far`].
    listed: Vec<Far>,
}

/// What every client's loop reads of every entity in its view, kept small and together.
#[derive(Clone, Copy, Default)]
pub(super) struct Pulse {
    /// The parts that changed this tick.
    pub changed: Parts,
    pub point: Option<Point>,
    pub motion_len: u8,
    /// Its motion has a course.
    pub under_way: bool,
    /// Who sees what of it has to be worked out again.
    pub unsettled: bool,
    /// A game's rule decides, so that is needed every tick.
    pub ruled: bool,
    pub gone: bool,
}

/// An audience that distance does not limit.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Far {
    Everyone,
    Owner(StableId),
    Team(InTeam),
}

#[derive(Resource, Default)]
pub(super) struct Records {
    pub records: Vec<Record>,
    pub pulses: Vec<Pulse>,
    pub cells: Cells<u32>,
    /// Whether `cells` is out of date.
    pub moved: bool,
    /// This tick's unsettled records.
    pub unsettled: Vec<u32>,
    /// Records whose entities have no id yet.
    pub new: Vec<u32>,
    far: BTreeSet<(Far, u32)>,
    /// By entity index.
    of_entity: Vec<u32>,
    of_id: BTreeMap<StableId, u32>,
    free: Vec<u32>,
}

impl Records {
    pub fn find(&self, entity: Entity) -> Option<u32> {
        let index = *self.of_entity.get(entity.index_u32() as usize)?;
        (index != NO_RECORD && self.records[index as usize].entity == entity).then_some(index)
    }

    pub fn find_id(&self, id: StableId) -> Option<u32> {
        self.of_id.get(&id).copied()
    }

    pub fn find_or_add(&mut self, entity: Entity) -> u32 {
        if let Some(index) = self.find(entity) {
            return index;
        }
        let mut motion = Vec::new();
        Motion::encode(None, &mut motion);
        let record = Record {
            entity,
            id: StableId::default(),
            born: 0,
            motion,
            ghost: None,
            values: Vec::new(),
            relations: Relations::default(),
            reach: Reach::default(),
            large: 0,
            weight: 1.0,
            listed: Vec::new(),
        };
        let index = self.free.pop().unwrap_or(self.records.len() as u32);
        if index as usize == self.records.len() {
            self.records.push(record);
            self.pulses.push(Pulse::default());
        } else {
            self.records[index as usize] = record;
        }
        self.pulses[index as usize] = Pulse {
            motion_len: 1,
            ..Pulse::default()
        };
        let place = entity.index_u32() as usize;
        if self.of_entity.len() <= place {
            self.of_entity.resize(place + 1, NO_RECORD);
        }
        // A despawned entity's index may be in use again before its record is known to be gone.
        let former = std::mem::replace(&mut self.of_entity[place], index);
        if former != NO_RECORD {
            self.bury(former);
        }
        self.new.push(index);
        self.unsettle(index);
        index
    }

    pub fn name(&mut self, index: u32, id: StableId, tick: u64) {
        let record = &mut self.records[index as usize];
        (record.id, record.born) = (id, tick);
        self.of_id.insert(id, index);
    }

    pub fn set_value(
        &mut self,
        entity: Entity,
        component: u32,
        audience: Audience,
        bytes: Vec<u8>,
    ) {
        let index = self.find_or_add(entity);
        let record = &mut self.records[index as usize];
        let position = record
            .values
            .iter()
            .position(|value| value.component == component);
        if position.is_none() {
            if record.values.len() == Parts::BITS as usize - 1 {
                return error!(%entity, "an entity can have at most 63 replicated components");
            }
            record.values.push(Value {
                component,
                audience,
                bytes: None,
            });
        }
        let position = position.unwrap_or(record.values.len() - 1);
        let (value, part) = (&mut record.values[position], 2 << position);
        if value.bytes.as_ref() == Some(&bytes) {
            return;
        }
        record.large = if bytes.len() > LARGE_BYTES {
            record.large | part
        } else {
            record.large & !part
        };
        self.pulses[index as usize].changed |= part;
        if value.bytes.replace(bytes).is_none() {
            value.audience = audience;
            self.unsettle(index);
        }
    }

    pub fn set_audience(&mut self, entity: Entity, component: u32, audience: Audience) {
        self.edit_value(entity, component, |value| value.audience = audience);
    }

    pub fn remove_value(&mut self, entity: Entity, component: u32) {
        self.edit_value(entity, component, |value| value.bytes = None);
    }

    /// The component's plugin has gone.
    pub fn remove_everywhere(&mut self, component: u32) {
        for index in 0..self.records.len() {
            self.remove_value(self.records[index].entity, component);
        }
    }

    /// The entity was despawned. Its record stays for this tick, for the calls that name it.
    pub fn bury(&mut self, index: u32) {
        self.pulses[index as usize].gone = true;
        self.moved = true;
        self.unsettle(index);
    }

    pub fn unsettle(&mut self, index: u32) {
        if !std::mem::replace(&mut self.pulses[index as usize].unsettled, true) {
            self.unsettled.push(index);
        }
    }

    pub fn seen_from_afar(&self, far: Far) -> impl Iterator<Item = u32> + '_ {
        self.far
            .range((far.clone(), 0)..=(far, u32::MAX))
            .map(|(_, index)| *index)
    }

    /// Works out the reach of each unsettled record, and indexes the positions.
    pub fn settle(&mut self, cell_size: f32) {
        for &index in &self.unsettled {
            let (record, pulse) = (
                &mut self.records[index as usize],
                &mut self.pulses[index as usize],
            );
            record.reach = record.work_out_reach();
            pulse.ruled =
                record.reach.ruled != 0 || matches!(record.relations.gate, Some(Audience::Rule(_)));
            for far in record.listed.drain(..) {
                self.far.remove(&(far, index));
            }
            if !pulse.gone {
                record.listed = record.far_audiences();
                self.far
                    .extend(record.listed.iter().map(|far| (far.clone(), index)));
            }
        }
        if std::mem::take(&mut self.moved) {
            let placed = self.pulses.iter().zip(0..).filter(|(pulse, _)| !pulse.gone);
            self.cells.rebuild(
                cell_size,
                placed.filter_map(|(pulse, index)| Some((pulse.point?, index))),
            );
        }
    }

    /// Every client has seen this tick's changes.
    pub fn finish_tick(&mut self) {
        self.pulses.iter_mut().for_each(|pulse| pulse.changed = 0);
        for index in self.unsettled.drain(..) {
            let (record, pulse) = (
                &mut self.records[index as usize],
                &mut self.pulses[index as usize],
            );
            pulse.unsettled = false;
            if pulse.gone {
                let place = &mut self.of_entity[record.entity.index_u32() as usize];
                if *place == index {
                    *place = NO_RECORD;
                }
                if self.of_id.get(&record.id) == Some(&index) {
                    self.of_id.remove(&record.id);
                }
                (record.values, record.ghost) = (Vec::new(), None);
                self.free.push(index);
            }
        }
    }

    fn edit_value(&mut self, entity: Entity, component: u32, edit: impl FnOnce(&mut Value)) {
        let Some(index) = self
            .find(entity)
            .filter(|&index| !self.pulses[index as usize].gone)
        else {
            return;
        };
        let mut values = self.records[index as usize].values.iter_mut();
        if let Some(value) = values.find(|value| value.component == component) {
            edit(value);
            self.unsettle(index);
        }
    }
}

impl Record {
    /// A value's bytes, or `None` if the client is to remove it.
    pub fn value_for(&self, pair: &Pair, position: usize) -> Option<&[u8]> {
        self.values[position]
            .bytes
            .as_deref()
            .filter(|_| pair.shown & 2 << position != 0)
    }

    fn work_out_reach(&self) -> Reach {
        let mut reach = Reach::default();
        for (position, value) in self
            .values
            .iter()
            .enumerate()
            .filter(|(_, value)| value.bytes.is_some())
        {
            *match value.audience {
                Audience::InRange => &mut reach.in_range,
                Audience::Everyone => &mut reach.everyone,
                Audience::Owner => &mut reach.owner,
                Audience::Team => &mut reach.team,
                Audience::Rule(_) => &mut reach.ruled,
            } |= 2 << position;
        }
        reach
    }

    fn far_audiences(&self) -> Vec<Far> {
        let Relations { owner, team, gate } = &self.relations;
        let to_team = self.reach.team != 0 || matches!(gate, Some(Audience::Team));
        let to_owner = to_team || self.reach.owner != 0 || matches!(gate, Some(Audience::Owner));
        let to_everyone = self.reach.everyone != 0 || matches!(gate, Some(Audience::Everyone));
        let audiences = [
            to_everyone.then_some(Far::Everyone),
            owner.filter(|_| to_owner).map(Far::Owner),
            team.clone().filter(|_| to_team).map(Far::Team),
        ];
        audiences.into_iter().flatten().collect()
    }
}

/// The position in `values` of each component among `parts`.
pub(super) fn value_positions(parts: Parts) -> impl Iterator<Item = usize> {
    let mut left = parts >> 1;
    std::iter::from_fn(move || {
        let position = (left != 0).then(|| left.trailing_zeros() as usize)?;
        left &= left - 1;
        Some(position)
    })
}
