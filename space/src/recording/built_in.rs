//! Probes for Evershard's own state that has no protobuf descriptor.

use std::sync::LazyLock;

use bevy_ecs::prelude::*;
use evershard_protocol::{ids::NetId, terrain::Point};
use prost::Message;
use serde_json::{Value, json};

use super::probes::{Observed, Probe};
use crate::{
    Facing, Goal, Online, Owner, Path, Position, Speed, Steering, Timers, WorldRandom, WorldTimers,
};

pub(super) static BUILT_IN: LazyLock<Vec<Probe>> = LazyLock::new(|| {
    vec![
        floats("Position", |at: &Position| {
            [("x", at.x), ("y", at.y), ("z", at.z)]
        }),
        floats("Facing", |facing: &Facing| [("yaw", facing.yaw)]),
        floats("Speed", |speed: &Speed| [("value", speed.0)]),
        floats("Goal", |Goal(to): &Goal| [("x", to.x), ("z", to.z)]),
        floats("Steering", |Steering(to): &Steering| {
            [("dx", to.x), ("dz", to.z)]
        }),
        floats("Online", |_: &Online| []),
        component::<Path>("Path"),
        component::<Owner>("Owner"),
        component::<Timers>("Timers"),
        resource("WorldTimers", |timers: &WorldTimers| &**timers),
        resource("WorldRandom", |random: &WorldRandom| random),
    ]
});

fn component<C: Component + Observed>(name: &str) -> Probe {
    Probe::of_component::<C>(name, |value, reader| reader(value))
}

fn floats<C: Component, const N: usize>(
    name: &str,
    fields: fn(&C) -> [(&'static str, f32); N],
) -> Probe {
    Probe::of_component::<C>(name, move |value, reader| reader(&fields(value)))
}

fn resource<R: Resource, O: Observed + 'static>(name: &str, part: fn(&R) -> &O) -> Probe {
    Probe::new(name, move |world, visitor| {
        if let Some(value) = world.get_resource() {
            visitor(None, part(value));
        }
    })
}

impl<const N: usize> Observed for [(&str, f32); N] {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.iter().flat_map(|(_, number)| number.to_le_bytes()));
    }

    fn to_json(&self) -> Value {
        // Through text, so that a float keeps its shortest form instead of a double's digits.
        let shortest = |number: f32| number.to_string().parse::<f64>().ok();
        (self.iter().map(|&(name, number)| (name, shortest(number)))).collect()
    }
}

fn coordinates(point: &Point) -> [(&'static str, f32); 2] {
    [("x", point.x), ("z", point.z)]
}

impl Observed for Path {
    fn encode(&self, bytes: &mut Vec<u8>) {
        (self.remaining().iter()).for_each(|point| coordinates(point).encode(bytes));
    }

    fn to_json(&self) -> Value {
        let waypoints = self
            .remaining()
            .iter()
            .map(|point| coordinates(point).to_json());
        json!({ "waypoints": waypoints.collect::<Value>() })
    }
}

impl Observed for Owner {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.0.id.to_le_bytes());
    }

    fn to_json(&self) -> Value {
        json!({ "id": NetId::from(self.0) })
    }
}

impl Observed for Timers {
    fn encode(&self, bytes: &mut Vec<u8>) {
        self.encode_raw(bytes);
    }

    /// The seconds left, by name.
    fn to_json(&self) -> Value {
        let seconds = |name| self.left(name).map(|left| left.as_secs_f64());
        self.names().map(|name| (name, seconds(name))).collect()
    }
}

impl Observed for WorldRandom {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.clone().bits().to_le_bytes());
    }

    fn to_json(&self) -> Value {
        json!({ "next_bits": format!("{:016x}", self.clone().bits()) })
    }
}
