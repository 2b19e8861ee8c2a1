//! The components and RPCs of the running plugins, their ids, and the schema that lists them.

use std::{collections::BTreeMap, sync::Arc};

use bevy_ecs::system::BoxedSystem;
use bytes::Bytes;
use evershard_protocol::proto::{
    world,
    world::{FromWorld, Schema},
};
use prost::Message;
use prost_reflect::{Kind, MessageDescriptor};

use super::records::Records;
use crate::prelude::*;

pub(super) struct Collector {
    pub id: u32,
    pub component: ComponentType,
    pub system: BoxedSystem<(), Vec<(Entity, ComponentChange)>>,
}

/// Ids are given by name and never taken back, so a message in flight never changes its meaning.
#[derive(Default)]
pub(super) struct Registry {
    /// That of the declarations.
    pub generation: u64,
    component_ids: BTreeMap<String, u32>,
    pub collectors: Vec<Collector>,
    /// By id. Those of removed plugins stay, unaccepted, for durable calls that still wait.
    rpcs: Vec<RpcType>,
    schema: Option<Bytes>,
    /// Rises whenever the schema changes.
    version: u64,
}

table_resource!(Registry);

impl Registry {
    pub fn rpc(&self, id: u32) -> Option<&RpcType> {
        self.rpcs.get(id as usize)
    }

    pub fn rpc_id(&self, full_name: &str) -> Option<u32> {
        let position = (self.rpcs.iter()).position(|rpc| rpc.descriptor.full_name() == full_name);
        position.map(|id| id as u32)
    }

    pub fn component(&self, id: u32) -> Option<&ComponentType> {
        let collector = self.collectors.iter().find(|it| it.id == id)?;
        Some(&collector.component)
    }

    /// Adds or replaces a type.
    pub fn put_rpc(&mut self, rpc: RpcType) -> u32 {
        self.invalidate();
        let id = self.rpc_id(rpc.descriptor.full_name());
        match id {
            Some(id) => self.rpcs[id as usize] = rpc,
            None => self.rpcs.push(rpc),
        }
        id.unwrap_or(self.rpcs.len() as u32 - 1)
    }

    /// The schema, encoded as its field of a frame, and its version.
    pub fn schema(&mut self) -> (&Bytes, u64) {
        let schema = self.schema.take().unwrap_or_else(|| {
            let frame = FromWorld {
                schema: Some(self.describe()),
                ..FromWorld::default()
            };
            frame.encode_to_vec().into()
        });
        (self.schema.insert(schema), self.version)
    }

    fn invalidate(&mut self) {
        (self.schema, self.version) = (None, self.version + 1);
    }

    pub fn component_types(&self) -> impl Iterator<Item = world::ComponentType> {
        self.collectors.iter().map(|it| world::ComponentType {
            id: it.id,
            name: it.component.descriptor.full_name().to_owned(),
            packed: it.component.packed.clone(),
        })
    }

    fn describe(&self) -> Schema {
        let rpcs = self.rpcs.iter().zip(0..).map(|(rpc, id)| world::RpcType {
            id,
            name: rpc.descriptor.full_name().to_owned(),
            accepted: rpc.deliver.is_some(),
            unreliable: rpc.unreliable,
            channel: rpc.channel.into(),
            reply: rpc.reply.as_ref().map_or("", |it| it.full_name()).into(),
            world_bound: rpc.world_bound,
        });
        let of_components = self.collectors.iter().map(|it| &it.component.descriptor);
        let of_rpcs = (self.rpcs.iter()).flat_map(|rpc| rpc.reply.iter().chain([&rpc.descriptor]));
        Schema {
            descriptors: descriptors::encode_files(of_components.chain(of_rpcs)),
            components: self.component_types().collect(),
            rpcs: rpcs.collect(),
        }
    }
}

/// Whether a message of this type can hold a [`StableId`].
pub(super) fn can_name_entities(message: &MessageDescriptor) -> bool {
    let (mut seen, mut index) = (vec![message.clone()], 0);
    while let Some(message) = seen.get(index).cloned() {
        for field in message.fields() {
            if let Kind::Message(inner) = field.kind()
                && !seen.contains(&inner)
            {
                seen.push(inner);
            }
        }
        index += 1;
    }
    seen.iter()
        .any(|message| message.full_name() == StableId::FULL_NAME)
}

pub(super) fn follow_plugins(world: &mut World) {
    let declarations = world.resource::<Declarations>();
    if declarations.generation() == world.resource::<Registry>().generation {
        return;
    }
    let generation = declarations.generation();
    let components: Vec<ComponentType> = declarations.iter().cloned().collect();
    let rpcs: Vec<RpcType> = declarations.iter().cloned().collect();
    world.resource_scope(|world, mut registry: Mut<Registry>| {
        registry.generation = generation;
        registry.invalidate();
        registry.rpcs.iter_mut().for_each(|rpc| rpc.deliver = None);
        for rpc in rpcs {
            registry.put_rpc(rpc);
        }

        let is_gone = |old: &mut Collector| {
            let made_by = &old.component.make_collector;
            !(components.iter()).any(|it| Arc::ptr_eq(&it.make_collector, made_by))
        };
        for gone in registry.collectors.extract_if(.., is_gone) {
            world.resource_mut::<Records>().remove_everywhere(gone.id);
        }
        for component in components {
            let (next_id, name) = (
                registry.component_ids.len(),
                component.descriptor.full_name(),
            );
            let id = *(registry.component_ids.entry(name.to_owned())).or_insert(next_id as u32);
            if registry.component(id).is_none() {
                let mut system = (component.make_collector)();
                system.initialize(world);
                registry.collectors.push(Collector {
                    id,
                    component,
                    system,
                });
            }
        }
    });
}
