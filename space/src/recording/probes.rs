//! Reads a world's state without knowing its types, and without changing the world.

use std::{any::type_name, collections::BTreeMap, sync::Arc};

use bevy_app::App;
use bevy_ecs::prelude::*;
use evershard_protocol::{ids::NetId, proto::Described};
use prost_reflect::{DynamicMessage, SerializeOptions};
use serde_json::{Map, Value, json};

use super::built_in::BUILT_IN;
use crate::{
    basics::stable_id::Identified,
    descriptors,
    plugin_host::{Declarations, declare},
};

/// One value of a world's state.
pub(crate) trait Observed {
    /// Appends bytes that differ whenever the value does.
    fn encode(&self, bytes: &mut Vec<u8>);
    fn to_json(&self) -> Value;
}

/// Is shown each value, with its entity unless it is the world's own.
type Visitor<'a> = &'a mut dyn FnMut(Option<Entity>, &dyn Observed);

/// Is shown one value.
type Reader<'a> = &'a mut dyn FnMut(&dyn Observed);

/// Finds every value of one kind.
pub(crate) struct Probe {
    pub(super) name: String,
    pub(super) visit: Box<dyn Fn(&World, Visitor) + Send + Sync>,
    /// For a component: finds one entity's value.
    read: Option<Box<dyn Fn(EntityRef, Reader) + Send + Sync>>,
}

impl Probe {
    pub fn new(name: &str, visit: impl Fn(&World, Visitor) + Send + Sync + 'static) -> Self {
        Self {
            name: name.to_owned(),
            visit: Box::new(visit),
            read: None,
        }
    }

    pub(super) fn of_component<C: Component>(
        name: &str,
        show: impl Fn(&C, Reader) + Copy + Send + Sync + 'static,
    ) -> Self {
        let every = Self::new(name, move |world, visitor| {
            if let Some(mut holders) = world.try_query::<(Entity, &C)>() {
                for (entity, value) in holders.iter(world) {
                    show(value, &mut |value| visitor(Some(entity), value));
                }
            }
        });
        let read = move |entity: EntityRef, reader: Reader| {
            if let Some(value) = entity.get::<C>() {
                show(value, reader);
            }
        };
        Self {
            read: Some(Box::new(read)),
            ..every
        }
    }

    /// Makes it part of the state for as long as the plugin being built runs.
    pub fn declare(self, app: &mut App, key: &str) {
        let key = format!("the probe of `{key}`");
        declare(app, key, String::new(), Arc::new(self));
    }
}

/// Has recordings hash `C`, and replays and inspections show it.
pub(crate) fn probe_component<C: Component + Described>(app: &mut App) {
    let probe = Probe::of_component::<C>(C::NAME, |value, reader| reader(&AsMessage(value)));
    probe.declare(app, type_name::<C>());
}

/// Has recordings hash `R`, and replays print it.
pub(crate) fn probe_resource<R: Resource + Described>(app: &mut App) {
    let probe = Probe::new(R::NAME, |world, visitor| {
        if let Some(value) = world.get_resource::<R>() {
            visitor(None, &AsMessage(value));
        }
    });
    probe.declare(app, type_name::<R>());
}

/// Shows each component of one entity that a probe knows, with its name.
pub(crate) fn for_each_component(
    world: &World,
    entity: EntityRef,
    mut visit: impl FnMut(&str, &dyn Observed),
) {
    for probe in all(world) {
        if let Some(read) = &probe.read {
            read(entity, &mut |value| visit(&probe.name, value));
        }
    }
}

pub(super) fn all(world: &World) -> impl Iterator<Item = &Probe> {
    // A tick that panicked may have left any resource out of the world.
    let declarations = world.get_resource::<Declarations>().into_iter();
    let declared = declarations.flat_map(|all| all.iter().map(|(_, probe)| probe));
    BUILT_IN.iter().chain(declared)
}

/// Bevy's own numbers would not do: one more resource in a build shifts them all.
pub(super) fn stable_id(world: &World, entity: Entity) -> Option<u64> {
    world.get(entity).map(|Identified(stable)| stable.id)
}

/// The entities, by id, and the world's own values.
pub(super) fn to_json(world: &World) -> (Vec<Value>, Map<String, Value>) {
    let (mut entities, mut resources) = (BTreeMap::<_, Map<_, _>>::new(), Map::new());
    for probe in all(world) {
        (probe.visit)(world, &mut |entity, value| {
            let values = match entity {
                Some(entity) => entities
                    .entry((stable_id(world, entity), entity))
                    .or_default(),
                None => &mut resources,
            };
            values.insert(probe.name.clone(), value.to_json());
        });
    }
    let entities = (entities.into_iter())
        .map(|((id, _), components)| json!({ "id": id.map(NetId), "components": components }));
    (entities.collect(), resources)
}

struct AsMessage<'a, M>(&'a M);

impl<M: Described> Observed for AsMessage<'_, M> {
    fn encode(&self, bytes: &mut Vec<u8>) {
        self.0.encode_raw(bytes);
    }

    /// As the terminal client prints it.
    fn to_json(&self) -> Value {
        let options = SerializeOptions::new()
            .use_proto_field_name(true)
            .skip_default_fields(false)
            .stringify_64_bit_integers(false);
        let (mut message, mut text) = (DynamicMessage::new(descriptors::of::<M>()), Vec::new());
        let written = message.transcode_from(self.0).is_ok()
            && (message
                .serialize_with_options(&mut serde_json::Serializer::new(&mut text), &options))
            .is_ok();
        let value = written.then(|| serde_json::from_slice(&text).ok());
        value.flatten().unwrap_or_default()
    }
}
