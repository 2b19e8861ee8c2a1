//! The components and RPCs of the running plugins, their ids, and the schema that lists them.

use std::{collections::BTreeMap, sync::Arc};

use bevy_ecs::{prelude::*, system::BoxedSystem};
use bytes::Bytes;
use evershard_protocol::proto::{
    world,
    world::{FromWorld, PackedField, Schema},
};
use prost::Message;
use prost_reflect::{FileDescriptor, Kind, MessageDescriptor, prost_types::FileDescriptorSet};

use super::{incoming::Origin, records::Records};
use crate::{basics::StableId, plugin_host::Declarations};

type MakeCollector = Arc<dyn Fn(u32, &str) -> BoxedSystem + Send + Sync>;
/// Turns a client's bytes into a `Call` message, or says why not.
pub(super) type Deliver =
    Arc<dyn Fn(&mut World, Entity, Origin, &[u8]) -> Result<(), String> + Send + Sync>;

#[derive(Clone)]
pub(super) struct ComponentType {
    pub descriptor: MessageDescriptor,
    pub packed: Vec<PackedField>,
    pub plugin: String,
    pub make_collector: MakeCollector,
}

#[derive(Clone)]
pub(super) struct RpcType {
    pub descriptor: MessageDescriptor,
    pub reply: Option<MessageDescriptor>,
    pub channel: u8,
    pub unreliable: bool,
    pub world_bound: bool,
    /// Whether it must not share a tick with other types of its channel.
    pub keeps_order: bool,
    pub per_second: f32,
    pub burst: u32,
    /// Set if clients may call it.
    pub deliver: Option<Deliver>,
}

pub(super) struct Collector {
    id: u32,
    component: ComponentType,
    pub system: BoxedSystem,
}

impl Collector {
    pub fn plugin(&self) -> &str {
        &self.component.plugin
    }
}

/// Ids are given by name and never taken back, so a message in flight never changes its meaning.
#[derive(Resource, Default)]
pub(super) struct Registry {
    generation: u64,
    component_ids: BTreeMap<String, u32>,
    pub collectors: Vec<Collector>,
    /// By id. Those of removed plugins stay, unaccepted, for durable calls that still wait.
    rpcs: Vec<RpcType>,
    schema: Option<Bytes>,
    /// Rises whenever the schema changes.
    version: u64,
}

impl Registry {
    pub fn rpc(&self, id: u32) -> Option<&RpcType> {
        self.rpcs.get(id as usize)
    }

    pub fn rpc_id(&self, full_name: &str) -> Option<u32> {
        self.rpcs
            .iter()
            .position(|rpc| rpc.descriptor.full_name() == full_name)
            .map(|id| id as u32)
    }

    pub fn plugin_of(&self, component: u32) -> Option<&str> {
        let collector = self
            .collectors
            .iter()
            .find(|collector| collector.id == component)?;
        Some(collector.plugin())
    }

    /// A component's full name, and the protobuf bytes that a client makes of this value.
    pub fn as_decoded(&self, component: u32, value: &[u8]) -> Option<(String, Vec<u8>)> {
        let mut collectors = self.collectors.iter();
        let component = &collectors.find(|it| it.id == component)?.component;
        let bytes = evershard_protocol::wire::packed::unpack(&component.packed, value).ok()?;
        Some((component.descriptor.full_name().to_owned(), bytes))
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

    fn describe(&self) -> Schema {
        let components = self
            .collectors
            .iter()
            .map(|Collector { id, component, .. }| world::ComponentType {
                id: *id,
                name: component.descriptor.full_name().to_owned(),
                packed: component.packed.clone(),
            });
        let rpcs = self.rpcs.iter().zip(0..).map(|(rpc, id)| world::RpcType {
            id,
            name: rpc.descriptor.full_name().to_owned(),
            accepted: rpc.deliver.is_some(),
            unreliable: rpc.unreliable,
            channel: rpc.channel.into(),
            reply: rpc
                .reply
                .as_ref()
                .map(|reply| reply.full_name().to_owned())
                .unwrap_or_default(),
            world_bound: rpc.world_bound,
        });
        let mut files = FileDescriptorSet::default();
        let of_components = self
            .collectors
            .iter()
            .map(|collector| &collector.component.descriptor);
        for message in of_components.chain(
            self.rpcs
                .iter()
                .flat_map(|rpc| rpc.reply.iter().chain([&rpc.descriptor])),
        ) {
            add_file(&mut files, &message.parent_file());
        }
        Schema {
            descriptors: files.encode_to_vec().into(),
            components: components.collect(),
            rpcs: rpcs.collect(),
        }
    }
}

/// Adds a file after all that it imports.
fn add_file(files: &mut FileDescriptorSet, file: &FileDescriptor) {
    if !files.file.iter().any(|known| known.name() == file.name()) {
        file.dependencies()
            .for_each(|import| add_file(files, &import));
        files.file.push(file.file_descriptor_proto().clone());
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
    let components: Vec<ComponentType> = declarations
        .iter()
        .map(|(_, declared)| ComponentType::clone(declared))
        .collect();
    let rpcs: Vec<RpcType> = declarations
        .iter()
        .map(|(_, declared)| RpcType::clone(declared))
        .collect();
    world.resource_scope(|world, mut registry: Mut<Registry>| {
        registry.generation = generation;
        registry.invalidate();
        registry.rpcs.iter_mut().for_each(|rpc| rpc.deliver = None);
        for rpc in rpcs {
            registry.put_rpc(rpc);
        }

        let is_declared = |collector: &Collector| {
            components.iter().any(|component| {
                Arc::ptr_eq(
                    &component.make_collector,
                    &collector.component.make_collector,
                )
            })
        };
        for gone in registry
            .collectors
            .extract_if(.., |collector| !is_declared(collector))
        {
            world.resource_mut::<Records>().remove_everywhere(gone.id);
        }
        for component in components {
            let next_id = registry.component_ids.len() as u32;
            let id = *registry
                .component_ids
                .entry(component.descriptor.full_name().to_owned())
                .or_insert(next_id);
            if !registry
                .collectors
                .iter()
                .any(|collector| collector.id == id)
            {
                let mut system = (component.make_collector)(id, &component.plugin);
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
