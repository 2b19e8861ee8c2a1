//! Each replicated entity's state, encoded once for all who see it.

use std::collections::{BTreeMap, BTreeSet};

use evershard_protocol::{
    terrain::Terrain,
    wire::motion::{Course, Motion, Pose},
};

use super::{
    deltas::History,
    hot::{CHANGED, FAR, GONE, HotData, MOVED, RULED, ShortMotion, UNDER_WAY, UNSETTLED},
};
use crate::prelude::*;

/// One bit for each part of a record: bit 0 for its motion, bit i + 1 for `values[i]`.
pub(super) type Parts = u128;
/// How many types of replicated component one entity can have had.
const MAX_COMPONENTS: usize = 127;
const _: () = assert!(MAX_COMPONENTS < Parts::BITS as usize);
pub(super) const MOTION: Parts = 1;
/// A value over this size does not go in a state packet.
const LARGE_BYTES: usize = 512;
/// An entity that moves further than this in a tick is looked for by everyone at once.
const JUMP: f32 = 4.0;

/// A record that stands for no entity and never changes, so that free slots need no test.
pub(super) const NOBODY: u32 = 0;

#[derive(Debug, thiserror::Error)]
#[error("an entity can have had at most {MAX_COMPONENTS} types of replicated component")]
pub(super) struct TooManyComponents;

pub(super) struct Value {
    pub component: u32,
    pub audience: Audience,
    /// `None` once it is removed. It keeps its bit, for the removal to be sent.
    pub bytes: Option<Vec<u8>>,
    /// While it is large.
    pub history: Option<Box<History>>,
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

/// An entity with a course, as clients have it.
pub(super) struct Extrapolated {
    /// Decoded from the bytes that they got.
    pub motion: Motion,
    pub sent_tick: u64,
}

impl Extrapolated {
    /// Where clients have it. Call it with ticks that never fall.
    pub fn pose_at(&mut self, tick: u64, walls: &Terrain) -> Pose {
        let pose = (self.motion).pose_after(tick.saturating_sub(self.motion.tick) as f32, walls);
        if let Course::Steer(_) = self.motion.course {
            // The same steps as from the start, without taking them all again.
            (self.motion.pose, self.motion.tick) = (pose, tick.max(self.motion.tick));
        }
        pose
    }
}

pub(super) struct Record {
    /// A ghost's is the placeholder.
    pub entity: Entity,
    pub id: StableId,
    pub born: u64,
    /// Its motion record, if that is too long for a [`ShortMotion`].
    long_motion: Vec<u8>,
    /// The components that changed this tick, if it is flagged [`CHANGED`].
    pub changed: Parts,
    pub extrapolated: Option<Extrapolated>,
    pub values: Vec<Value>,
    pub relations: Relations,
    pub reach: Reach,
    pub large: Parts,
    pub weight: f32,
    /// What its rules allow to each character near it, while a neighbour has it or it is a ghost.
    /// The rule for the whole entity has [`MOTION`]'s bit.
    pub verdicts: BTreeMap<StableId, Parts>,
    /// Its entries in [`Records::far`].
    listed: Vec<Far>,
}

/// An audience that distance does not limit.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Far {
    Everyone,
    Owner(StableId),
    Team(InTeam),
}

pub(super) struct Records {
    pub records: Vec<Record>,
    pub hot: Box<HotData>,
    /// This tick's unsettled records.
    pub unsettled: Vec<u32>,
    /// Records whose entities have no id yet.
    pub new: Vec<u32>,
    /// A ghost that may own something here has come, gone or changed its team.
    pub teams_changed: bool,
    far: BTreeSet<(Far, u32)>,
    ruled_count: usize,
    /// By entity index.
    of_entity: Vec<(Entity, u32)>,
    of_id: BTreeMap<StableId, u32>,
    free: Vec<u32>,
    /// Where a motion is encoded.
    scratch: Vec<u8>,
}

table_resource!(Records);

const VACANT: (Entity, u32) = (Entity::PLACEHOLDER, NOBODY);

impl Default for Records {
    fn default() -> Self {
        let mut hot = Box::<HotData>::default();
        hot.reset(NOBODY as usize);
        Self {
            records: vec![Record::new(Entity::PLACEHOLDER)],
            hot,
            unsettled: Vec::new(),
            new: Vec::new(),
            far: BTreeSet::new(),
            ruled_count: 0,
            of_entity: Vec::new(),
            of_id: BTreeMap::new(),
            free: Vec::new(),
            scratch: Vec::new(),
            teams_changed: false,
        }
    }
}

impl Records {
    #[inline]
    pub fn find(&self, entity: Entity) -> Option<u32> {
        let (known, index) = *self.of_entity.get(entity.index_u32() as usize)?;
        (known == entity).then_some(index)
    }

    pub fn find_id(&self, id: StableId) -> Option<u32> {
        self.of_id.get(&id).copied()
    }

    /// Whether a game's rule decides who sees anything.
    pub fn has_rules(&self) -> bool {
        self.ruled_count > 0
    }

    pub fn find_or_add(&mut self, entity: Entity) -> u32 {
        if let Some(index) = self.find(entity) {
            return index;
        }
        let index = self.add();
        self.set_entity(index, Some(entity));
        index
    }

    pub fn add_ghost(&mut self, id: StableId, tick: u64) -> u32 {
        let index = self.add();
        self.set_entity(index, None);
        self.name(index, id, tick);
        index
    }

    /// Whether the entity with this id is here, and has a record.
    pub fn has_entity(&self, id: StableId) -> bool {
        (self.find_id(id))
            .is_some_and(|it| !self.hot.is_ghost[it as usize] && !self.hot.is(it, GONE))
    }

    fn add(&mut self) -> u32 {
        let (index, record) = (
            self.free.pop().unwrap_or(self.records.len() as u32),
            Record::new(Entity::PLACEHOLDER),
        );
        if index as usize == self.records.len() {
            self.records.push(record);
        } else {
            self.records[index as usize] = record;
        }
        self.hot.reset(index as usize);
        let mut nowhere = Vec::new();
        Motion::encode(None, &mut nowhere);
        self.set_motion(index, &nowhere);
        index
    }

    /// Makes a record a ghost's, or an entity's. It keeps its values until the collectors run.
    pub fn set_entity(&mut self, index: u32, entity: Option<Entity>) {
        self.unlist(index);
        self.hot.is_ghost[index as usize] = entity.is_none();
        let record = &mut self.records[index as usize];
        record.entity = entity.unwrap_or(Entity::PLACEHOLDER);
        let Some(entity) = entity else {
            return;
        };
        let place = entity.index_u32() as usize;
        if self.of_entity.len() <= place {
            self.of_entity.resize(place + 1, VACANT);
        }
        // A despawned entity's index may be in use again before its record is known to be gone.
        let (_, former) = std::mem::replace(&mut self.of_entity[place], (entity, index));
        if former != NOBODY {
            self.mark_despawned(former);
        }
        self.new.push(index);
        self.unsettle(index);
    }

    /// Has the collectors fill a record that was a ghost's as a new one. If its entity has gone
    /// again in the tick in which it came, it stays as its viewers have it.
    pub fn empty_new(&mut self) {
        let hot = &self.hot;
        (self.new).retain(|&it| !hot.is_ghost[it as usize] && !hot.is(it, GONE));
        for &index in &self.new {
            let values = &mut self.records[index as usize].values;
            values.iter_mut().for_each(|it| it.bytes = None);
        }
    }

    fn unlist(&mut self, index: u32) {
        let place = self.records[index as usize].entity.index_u32() as usize;
        if let Some(place) = self.of_entity.get_mut(place).filter(|it| it.1 == index) {
            *place = VACANT;
        }
    }

    #[inline]
    pub fn place(&mut self, index: u32, point: Option<Point>) {
        let before = self.hot.place(index, point);
        let is_jump = |(from, to)| squared_distance(from, to) > JUMP * JUMP;
        if before.zip(point).is_none_or(is_jump) {
            self.unsettle(index);
        }
    }

    /// Sets its motion, and notes the course that clients will follow.
    pub fn publish(&mut self, index: u32, motion: Option<&Motion>) {
        let mut bytes = std::mem::take(&mut self.scratch);
        bytes.clear();
        Motion::encode(motion, &mut bytes);
        let under_way = motion.filter(|motion| motion.course != Course::Unknown);
        let extrapolated = under_way.and_then(
            |&Motion {
                 tick: sent_tick, ..
             }| {
                let motion = Motion::decode(&mut bytes.as_slice(), sent_tick).ok()??;
                Some(Extrapolated { motion, sent_tick })
            },
        );
        if extrapolated.is_some() || self.hot.is(index, UNDER_WAY) {
            self.hot.set(index, UNDER_WAY, extrapolated.is_some());
            self.records[index as usize].extrapolated = extrapolated;
        }
        self.set_motion(index, &bytes);
        self.scratch = bytes;
    }

    pub fn motion(&self, index: u32) -> &[u8] {
        let short = self.hot.motions[index as usize].get();
        short.unwrap_or_else(|| &self.records[index as usize].long_motion)
    }

    #[inline]
    pub fn set_motion(&mut self, index: u32, record: &[u8]) {
        let (known, new) = (
            &mut self.hot.motions[index as usize],
            ShortMotion::new(record),
        );
        let mut differs = std::mem::replace(known, new) != new;
        if new.get().is_none() {
            let known = &mut self.records[index as usize].long_motion;
            differs |= known != record;
            record.clone_into(known);
        }
        self.hot.longest_motion = self.hot.longest_motion.max(new.len);
        self.hot.flags[index as usize] |= MOVED * u8::from(differs);
    }

    pub fn name(&mut self, index: u32, id: StableId, tick: u64) {
        let record = &mut self.records[index as usize];
        (record.id, record.born) = (id, tick);
        self.of_id.insert(id, index);
    }

    pub fn set_value(
        &mut self,
        index: u32,
        component: u32,
        audience: Audience,
        bytes: Vec<u8>,
        tick: u64,
    ) -> Result<(), TooManyComponents> {
        let record = &mut self.records[index as usize];
        let position = (record.values.iter()).position(|it| it.component == component);
        if position.is_none() {
            if record.values.len() == MAX_COMPONENTS {
                return Err(TooManyComponents);
            }
            record.values.push(Value {
                component,
                audience,
                bytes: None,
                history: None,
            });
        }
        let position = position.unwrap_or(record.values.len() - 1);
        let (value, part) = (&mut record.values[position], 2 << position);
        if value.bytes.as_ref() == Some(&bytes) {
            return Ok(());
        }
        let is_large = bytes.len() > LARGE_BYTES;
        record.large = record.large & !part | (part * Parts::from(is_large));
        match (&mut value.history, &value.bytes) {
            (Some(history), Some(old)) if is_large => history.push(old, &bytes, tick),
            (history, _) => *history = is_large.then(|| Box::new(History::starting_at(tick))),
        }
        let earlier = Parts::from(self.hot.is(index, CHANGED)) * record.changed;
        record.changed = earlier | part;
        self.hot.set(index, CHANGED, true);
        if value.bytes.replace(bytes).is_none() {
            value.audience = audience;
            self.unsettle(index);
        }
        Ok(())
    }

    /// The component's plugin has gone.
    pub fn remove_everywhere(&mut self, component: u32) {
        for index in 0..self.records.len() as u32 {
            self.edit_value(index, component, |it| it.bytes = None);
        }
    }

    /// The entity was despawned. Its record stays for this tick, for the calls that name it.
    pub fn mark_despawned(&mut self, index: u32) {
        self.hot.set(index, GONE, true);
        self.unsettle(index);
    }

    pub fn unsettle(&mut self, index: u32) {
        if !self.hot.is(index, UNSETTLED) {
            self.hot.set(index, UNSETTLED, true);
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
            let (record, is_here) = (&mut self.records[index as usize], !self.hot.is(index, GONE));
            record.reach = record.work_out_reach();
            let is_gated = matches!(record.relations.gate, Some(Audience::Rule(_)));
            let is_ruled = is_here && (is_gated || record.reach.ruled != 0);
            self.ruled_count += usize::from(is_ruled);
            self.ruled_count -= usize::from(self.hot.is(index, RULED));
            self.hot.set(index, RULED, is_ruled);
            for far in record.listed.drain(..) {
                self.far.remove(&(far, index));
            }
            if is_here {
                record.listed = record.far_audiences();
                self.far
                    .extend(record.listed.iter().map(|far| (far.clone(), index)));
            }
            self.hot.set(index, FAR, !record.listed.is_empty());
        }
        self.hot.index(cell_size);
    }

    /// Every client has seen this tick's changes.
    pub fn finish_tick(&mut self, tick: u64) {
        let mut unsettled = std::mem::take(&mut self.unsettled);
        for index in unsettled.drain(..) {
            if !self.hot.is(index, GONE) {
                continue;
            }
            self.unlist(index);
            let record = &mut self.records[index as usize];
            if self.of_id.get(&record.id) == Some(&index) {
                self.of_id.remove(&record.id);
            }
            (record.values, record.extrapolated) = (Vec::new(), None);
            record.verdicts.clear();
            self.hot.place(index, None);
            self.hot.set(index, UNDER_WAY, false);
            self.free.push(index);
        }
        self.unsettled = unsettled;
        self.hot.finish_tick(tick);
    }

    pub fn edit_value(&mut self, index: u32, component: u32, edit: impl FnOnce(&mut Value)) {
        if self.hot.is(index, GONE) {
            return;
        }
        let mut values = self.records[index as usize].values.iter_mut();
        if let Some(value) = values.find(|value| value.component == component) {
            edit(value);
            self.unsettle(index);
        }
    }
}

impl Record {
    fn new(entity: Entity) -> Self {
        Self {
            entity,
            id: StableId::default(),
            born: 0,
            long_motion: Vec::new(),
            changed: 0,
            extrapolated: None,
            values: Vec::new(),
            relations: Relations::default(),
            reach: Reach::default(),
            large: 0,
            weight: 1.0,
            verdicts: BTreeMap::new(),
            listed: Vec::new(),
        }
    }

    /// A value's bytes, or `None` if the client is to remove it.
    pub fn value_for(&self, shown: Parts, position: usize) -> Option<&[u8]> {
        self.values[position]
            .bytes
            .as_deref()
            .filter(|_| shown & 2 << position != 0)
    }

    /// Whether anyone in range may see it.
    pub fn is_public(&self) -> bool {
        match self.relations.gate {
            Some(gate) => matches!(gate, Audience::InRange | Audience::Everyone),
            None => self.reach.in_range | self.reach.everyone != 0,
        }
    }

    fn work_out_reach(&self) -> Reach {
        let mut reach = Reach::default();
        let values = self.values.iter().enumerate();
        for (position, value) in values.filter(|(_, it)| it.bytes.is_some()) {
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
    let (low, high) = ((parts >> 1) as u64, (parts >> 65) as u64);
    ones(low).chain(ones(high).map(|position| position + 64))
}

/// The position of each set bit, lowest first.
pub(super) fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize % 64)?;
        bits &= bits - 1;
        Some(position)
    })
}
