use std::sync::OnceLock;

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, SerializeOptions};
use serde_json::Value;

use super::WireError;
use crate::proto::world::{self, ComponentType, RpcType};

/// A protobuf name without its package.
pub fn short_name(full_name: &str) -> &str {
    full_name.rsplit('.').next().unwrap_or(full_name)
}

/// The components and RPCs that a world's plugins have declared.
#[derive(Debug, Default)]
pub struct Schema {
    listed: world::Schema,
    /// Built on first use: clients with generated types never need it.
    pool: OnceLock<Result<DescriptorPool, WireError>>,
}

impl Schema {
    pub(super) fn new(listed: world::Schema) -> Self {
        Self {
            listed,
            pool: OnceLock::new(),
        }
    }

    /// The full name of every component.
    pub fn component_names(&self) -> impl Iterator<Item = &str> {
        self.listed
            .components
            .iter()
            .map(|component| component.name.as_str())
    }

    /// The full name of every RPC that a client may call.
    pub fn callable_names(&self) -> impl Iterator<Item = &str> {
        let accepted = self.listed.rpcs.iter().filter(|rpc| rpc.accepted);
        accepted.map(|rpc| rpc.name.as_str())
    }

    /// The full name of an RPC's reply, if it has one.
    pub fn reply_name(&self, rpc: &str) -> Option<&str> {
        let reply = self.rpc_named(rpc)?.reply.as_str();
        (!reply.is_empty()).then_some(reply)
    }

    /// A message as JSON: fields as in the .proto file, defaults included, integers as numbers.
    pub fn to_json(&self, name: &str, bytes: &[u8]) -> Result<Value, WireError> {
        let message = DynamicMessage::decode(self.descriptor(name)?, bytes)?;
        let options = SerializeOptions::new()
            .use_proto_field_name(true)
            .skip_default_fields(false)
            .stringify_64_bit_integers(false);
        // Through text, so that a float keeps its shortest form instead of a double's digits.
        let mut text = Vec::new();
        message
            .serialize_with_options(&mut serde_json::Serializer::new(&mut text), &options)
            .and_then(|()| serde_json::from_slice(&text))
            .map_err(|error| WireError(error.to_string()))
    }

    /// The protobuf bytes of an RPC given as JSON. The error is for the person who typed it.
    pub fn rpc_from_json(&self, name: &str, json: &Value) -> Result<Vec<u8>, String> {
        let rpc = self.rpc_named(name).ok_or_else(|| self.no_such_rpc(name))?;
        let descriptor = self
            .descriptor(&rpc.name)
            .map_err(|error| error.to_string())?;
        DynamicMessage::deserialize(descriptor, json)
            .map(|message| message.encode_to_vec())
            .map_err(|error| format!("that is not a valid {}: {error}", short_name(name)))
    }

    pub(super) fn no_such_rpc(&self, name: &str) -> String {
        let known: Vec<&str> = self.callable_names().map(short_name).collect();
        format!(
            "this world accepts no RPC named {name:?}; it accepts: {}",
            known.join(", ")
        )
    }

    pub(super) fn component(&self, id: u32) -> Option<&ComponentType> {
        self.listed
            .components
            .iter()
            .find(|component| component.id == id)
    }

    pub(super) fn rpc(&self, id: u32) -> Option<&RpcType> {
        self.listed.rpcs.iter().find(|rpc| rpc.id == id)
    }

    /// By full name, or by short name.
    pub(super) fn rpc_named(&self, name: &str) -> Option<&RpcType> {
        let mut rpcs = self.listed.rpcs.iter();
        rpcs.find(|rpc| rpc.name == name || short_name(&rpc.name) == name)
    }

    fn descriptor(&self, name: &str) -> Result<MessageDescriptor, WireError> {
        let pool = self.pool.get_or_init(|| {
            DescriptorPool::decode(self.listed.descriptors.clone())
                .map_err(|error| WireError(error.to_string()))
        });
        let descriptor = pool
            .as_ref()
            .map_err(Clone::clone)?
            .get_message_by_name(name);
        descriptor.ok_or_else(|| WireError(format!("the schema does not describe {name}")))
    }
}
