//! One entity, as a client knows it.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use prost::Name;
use serde_json::{Map, Value, json};

use crate::{
    ids::NetId,
    terrain::Terrain,
    wire::{
        Schema, WireError,
        motion::{Course, Motion, Pose},
        short_name,
    },
};

/// How many motions are kept of each entity, for drawing it slightly in the past.
const KEPT_MOTIONS: usize = 8;

/// A client's copy of an entity.
#[derive(Debug)]
pub(super) struct Secondary {
    pub id: NetId,
    /// Anything older is about the slot's last occupant.
    pub spawned: u64,
    pub motion_tick: u64,
    /// Oldest first; empty if it has no position.
    pub motions: VecDeque<Motion>,
    /// By id. A removal is remembered, so no late value undoes it.
    pub components: BTreeMap<u32, Version>,
}

/// The latest that a client has heard of a component.
#[derive(Debug, Default)]
pub(super) struct Version {
    pub tick: u64,
    pub value: Option<Bytes>,
    /// The bytes that a patch applies to, if they are not the value's.
    pub packed: Option<Box<[u8]>>,
    /// It is from before a crossing.
    pub is_kept: bool,
}

impl Secondary {
    /// Returns whether anything changed.
    pub fn set_motion(&mut self, motion: Option<Motion>, tick: u64) -> bool {
        if tick <= self.motion_tick {
            return false;
        }
        self.motion_tick = tick;
        let Some(motion) = motion else {
            return !std::mem::take(&mut self.motions).is_empty();
        };
        if self.motions.back() == Some(&motion) {
            return false;
        }
        if self.motions.len() == KEPT_MOTIONS {
            self.motions.pop_front();
        }
        self.motions.push_back(motion);
        true
    }

    /// A component's bytes as the world sent them, if they are of this tick.
    pub fn as_sent(&self, id: u32, tick: u64) -> Option<&[u8]> {
        let known = self.components.get(&id).filter(|it| it.tick == tick)?;
        known.packed.as_deref().or(known.value.as_deref())
    }
}

/// One entity of a [`View`](crate::wire::View).
#[derive(Clone, Copy)]
pub struct EntityView<'a> {
    pub(super) secondary: &'a Secondary,
    pub(super) schema: &'a Schema,
    pub(super) walls: &'a Terrain,
    /// The view's latest.
    pub(super) tick: u64,
}

impl<'a> EntityView<'a> {
    /// Its lasting id.
    pub fn id(&self) -> NetId {
        self.secondary.id
    }

    /// Its `C`, if it has one that this client may see.
    pub fn get<C: Name + Default>(&self) -> Option<C> {
        let mut components = self.components();
        let (_, bytes) = components.find(|(name, _)| {
            name.strip_suffix(C::NAME)
                .is_some_and(|package| package.trim_end_matches('.') == C::PACKAGE)
        })?;
        C::decode(bytes.clone()).ok()
    }

    /// Each component's full name and protobuf bytes.
    pub fn components(&self) -> impl Iterator<Item = (&'a str, &'a Bytes)> + use<'a> {
        let schema = self.schema;
        self.secondary
            .components
            .iter()
            .filter_map(move |(&id, known)| {
                Some((schema.component(id)?.name.as_str(), known.value.as_ref()?))
            })
    }

    /// Its latest pose and course, as the world sent them.
    pub fn motion(&self) -> Option<&'a Motion> {
        self.secondary.motions.back()
    }

    /// Where it is at the view's latest tick, if it has a position.
    pub fn pose(&self) -> Option<Pose> {
        self.pose_at(self.tick as f64)
    }

    /// Where it is at a moment between ticks. For smooth drawing, ask a little in the past.
    pub fn pose_at(&self, tick: f64) -> Option<Pose> {
        let motions = &self.secondary.motions;
        let current = motions
            .iter()
            .rposition(|motion| motion.tick as f64 <= tick);
        let Some(current) = current else {
            return motions.front().map(|oldest| oldest.pose);
        };
        let motion = &motions[current];
        let elapsed = (tick - motion.tick as f64) as f32;
        Some(match (&motion.course, motions.get(current + 1)) {
            (Course::Unknown, Some(next)) => {
                // A long gap means that it stood still, and moved only at the end.
                let gap = next.tick.saturating_sub(motion.tick).max(1) as f32;
                let moving = if gap > KEPT_MOTIONS as f32 { 1.0 } else { gap };
                blend(
                    motion.pose,
                    next.pose,
                    ((elapsed - gap) / moving + 1.0).clamp(0.0, 1.0),
                )
            }
            _ => motion.pose_after(elapsed, self.walls),
        })
    }

    pub(super) fn to_json(self) -> Result<Value, WireError> {
        let mut components = Map::new();
        if let Some(pose @ Pose { x, y, z, yaw, .. }) = self.pose() {
            let [x, y, z, yaw] = [x, y, z, yaw].map(tidy);
            components.insert("Position".into(), json!({ "x": x, "y": y, "z": z }));
            components.insert("Facing".into(), json!({ "yaw": yaw }));
            if let Some([x, y, z, w]) = pose.orientation.map(|it| it.to_array().map(tidy)) {
                components.insert(
                    "Orientation".into(),
                    json!({ "x": x, "y": y, "z": z, "w": w }),
                );
            }
            if pose.flying {
                components.insert("Flying".into(), json!({}));
            }
        }
        for (name, bytes) in self.components() {
            components.insert(short_name(name).into(), self.schema.to_json(name, bytes)?);
        }
        Ok(json!({ "id": self.id(), "components": components }))
    }
}

fn blend(from: Pose, to: Pose, share: f32) -> Pose {
    use std::f32::consts::{PI, TAU};
    let between = |from: f32, to: f32| from + (to - from) * share;
    let turn = (to.yaw - from.yaw + PI).rem_euclid(TAU) - PI;
    Pose {
        x: between(from.x, to.x),
        y: between(from.y, to.y),
        z: between(from.z, to.z),
        yaw: (from.yaw + turn * share).rem_euclid(TAU),
        orientation: (to.orientation)
            .map(|to| from.orientation.map_or(to, |it| it.toward(to, share))),
        flying: to.flying,
    }
}

/// The double that prints as the float does.
fn tidy(float: f32) -> f64 {
    float.to_string().parse().unwrap_or_default()
}
