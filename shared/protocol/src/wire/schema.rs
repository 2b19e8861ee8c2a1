use std::{io, sync::OnceLock};

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, SerializeOptions};
use serde_json::{Value, ser::Formatter};

use super::{
    CallRefused, WireError,
    descriptors::{self, guarded},
};
use crate::proto::world::{self, ComponentType, RpcType};

/// As deep as `serde_json` reads.
const MAX_JSON_DEPTH: usize = 128;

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
        let descriptor = self.descriptor(name)?;
        let message = guarded(|| DynamicMessage::decode(descriptor, bytes))??;
        let options = SerializeOptions::new()
            .use_proto_field_name(true)
            .skip_default_fields(false)
            .stringify_64_bit_integers(false);
        // Through text, so that a float keeps its shortest form instead of a double's digits.
        let mut text = Vec::new();
        let serializer = &mut serde_json::Serializer::with_formatter(&mut text, Depth(0));
        guarded(|| message.serialize_with_options(serializer, &options))?
            .and_then(|()| serde_json::from_slice(&text))
            .map_err(|error| WireError(error.to_string()))
    }

    /// The protobuf bytes of an RPC given as JSON. The error is for the person who typed it.
    pub fn rpc_from_json(&self, name: &str, json: &Value) -> Result<Vec<u8>, CallRefused> {
        let rpc = self.rpc_named(name).ok_or_else(|| self.no_such_rpc(name))?;
        let encoded = self.descriptor(&rpc.name).and_then(|descriptor| {
            guarded(|| DynamicMessage::deserialize(descriptor, json).map(|it| it.encode_to_vec()))
        });
        let name = short_name(name);
        (encoded.map_err(|error| CallRefused(error.to_string()))?)
            .map_err(|error| CallRefused(format!("that is not a valid {name}: {error}")))
    }

    pub(super) fn no_such_rpc(&self, name: &str) -> CallRefused {
        let known = Vec::from_iter(self.callable_names().map(short_name)).join(", ");
        let message = format!("this world accepts no RPC named {name:?}; it accepts: {known}");
        CallRefused(message)
    }

    pub(super) fn component(&self, id: u32) -> Option<&ComponentType> {
        self.listed
            .components
            .iter()
            .find(|component| component.id == id)
    }

    pub(super) fn component_id(&self, name: &str) -> Option<u32> {
        let mut components = self.listed.components.iter();
        Some(components.find(|it| it.name == name)?.id)
    }

    pub(super) fn lists(&self, listed: &world::Schema) -> bool {
        self.listed == *listed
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
        let pool = self
            .pool
            .get_or_init(|| descriptors::decode(&self.listed.descriptors));
        let descriptor = pool
            .as_ref()
            .map_err(Clone::clone)?
            .get_message_by_name(name);
        descriptor.ok_or_else(|| WireError(format!("the schema does not describe {name}")))
    }
}

/// Counts open objects. Each `Any` is decoded afresh, so protobuf's own limit does not bound them.
struct Depth(usize);

impl Formatter for Depth {
    fn begin_object<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        if self.0 == MAX_JSON_DEPTH {
            return Err(io::Error::other("a message is nested too deeply"));
        }
        self.0 += 1;
        writer.write_all(b"{")
    }

    fn end_object<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.0 -= 1;
        writer.write_all(b"}")
    }
}

#[cfg(test)]
mod tests {
    use prost_reflect::prost_types::Any;

    use super::*;

    #[test]
    fn an_any_that_nests_without_end_is_an_error() {
        let schema = Schema::new(world::Schema {
            descriptors: DescriptorPool::global().encode_to_vec().into(),
            ..world::Schema::default()
        });
        let nested = |depth| {
            let wrap = |value, name| {
                Any {
                    type_url: format!("/google.protobuf.{name}"),
                    value,
                }
                .encode_to_vec()
            };
            let bytes = (0..depth).fold(wrap(Vec::new(), "Empty"), |inner, _| wrap(inner, "Any"));
            schema.to_json("google.protobuf.Any", &bytes)
        };
        assert_eq!(
            nested(1).unwrap()["value"]["@type"],
            "/google.protobuf.Empty"
        );
        assert!(nested(5000).unwrap_err().0.contains("nested too deeply"));
    }
}
