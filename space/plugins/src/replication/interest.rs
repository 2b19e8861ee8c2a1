//! Which entities, and which of their parts, one client may see.

use std::cell::OnceCell;

use super::{
    hot::FAR,
    records::{MOTION, Parts, Record, Records, Relations, Value, value_positions},
};
use crate::prelude::*;

/// A game's rule that panicked: the component that it is for, and the message.
pub(super) type BrokenRule = (Option<u32>, Panicked);

/// One client's point of view.
pub(super) struct Viewpoint<'a> {
    pub world: &'a World,
    pub records: &'a Records,
    pub tick: u64,
    pub settings_changed: bool,
    pub any_woke: bool,
    pub entity: Entity,
    pub id: StableId,
    /// The viewer's own record.
    pub own: Option<u32>,
    pub point: Option<Point>,
    pub radius: f32,
    /// The square of the distance at which an entity comes into range, and at which it leaves.
    pub reach: [f32; 2],
    /// The same for the difference in height, not squared.
    pub vertical_reach: [f32; 2],
    pub broken_rule: OnceCell<BrokenRule>,
}

impl<'a> Viewpoint<'a> {
    pub fn team(&self) -> Option<&'a InTeam> {
        let own = &self.records.records[self.own? as usize];
        own.relations.team.as_ref()
    }

    pub fn distance(&self, record: u32) -> Option<f32> {
        Some(squared_distance(self.point?, self.records.hot.point(record)?).sqrt())
    }

    #[inline]
    pub fn reaches(&self, point: Point, was_in_range: bool) -> bool {
        let reach = self.reach[usize::from(was_in_range)];
        let vertical_reach = self.vertical_reach[usize::from(was_in_range)];
        (self.point).is_some_and(|own| {
            // A height that is not a number hides nothing.
            let is_too_high = (own.y - point.y).abs() > vertical_reach;
            (squared_distance(own, point) <= reach) & !is_too_high
        })
    }

    pub fn is_in_range(&self, record: u32, was_in_range: bool) -> bool {
        Some(record) == self.own
            || self.reaches(self.records.hot.points[record as usize], was_in_range)
    }

    /// The parts of an entity that this client may see; 0 if it may not see the entity.
    pub fn parts(&self, index: u32, in_range: bool) -> Parts {
        if !in_range && !self.records.hot.is(index, FAR) {
            return 0;
        }
        let record = &self.records.records[index as usize];
        let (Relations { owner, team, gate }, reach) = (&record.relations, record.reach);
        let is_owner = *owner == Some(self.id);
        let is_teammate = || is_owner || (team.is_some() && team.as_ref() == self.team());
        let admits = |audience: Audience, part: Parts, in_range: bool| match audience {
            Audience::InRange => in_range,
            Audience::Everyone => true,
            Audience::Owner => is_owner,
            Audience::Team => is_teammate(),
            Audience::Rule(_) if self.records.hot.is_ghost[index as usize] => {
                in_range && (record.verdicts.get(&self.id)).is_some_and(|it| it & part != 0)
            }
            Audience::Rule(rule) => in_range && self.ask(rule, record),
        };
        let is_own = Some(index) == self.own;
        let (mut parts, near) = match *gate {
            Some(gate) if !is_own && !admits(gate, MOTION, in_range) => return 0,
            Some(_) => (MOTION, true),
            None => (Parts::from(is_own), in_range),
        };
        parts |= reach.everyone
            | if near { reach.in_range } else { 0 }
            | if is_owner { reach.owner } else { 0 };
        if reach.team != 0 && is_teammate() {
            parts |= reach.team;
        }
        for position in value_positions(reach.ruled)
            .filter(|&position| admits(record.values[position].audience, 2 << position, near))
        {
            parts |= 2 << position;
        }
        if parts == 0 { 0 } else { parts | MOTION }
    }

    fn ask(&self, rule: fn(EntityRef, EntityRef) -> bool, record: &Record) -> bool {
        let entity = |entity: Entity| self.world.get_entity(entity).ok();
        let Some((viewer, subject)) = entity(self.entity).zip(entity(record.entity)) else {
            return false;
        };
        guarded(|| rule(viewer, subject)).unwrap_or_else(|message| {
            // A rule for a whole entity is put down to the plugin of one of its components.
            let is_ruled = |value: &&Value| matches!(value.audience, Audience::Rule(_));
            let suspect = record.values.iter().find(is_ruled).or(record.values.last());
            let _ = (self.broken_rule).set((suspect.map(|it| it.component), message));
            false
        })
    }
}
