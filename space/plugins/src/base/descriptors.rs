//! Protobuf descriptors of the types that plugins declare.

use std::collections::BTreeMap;

use bytes::Bytes;
use evershard_protocol::proto::Described;
use parking_lot::Mutex;
use prost::Message;
use prost_reflect::{
    DescriptorPool, FileDescriptor, MessageDescriptor, prost_types::FileDescriptorSet,
};

/// By the address of their bytes. Decoding is slow, and every world asks for the same few.
static POOLS: Mutex<BTreeMap<usize, DescriptorPool>> = Mutex::new(BTreeMap::new());

/// # Panics
///
/// If `T`'s descriptors do not describe it, which generated code rules out.
pub(crate) fn of<T: Described>() -> MessageDescriptor {
    let name = T::full_name();
    let mut pools = POOLS.lock();
    let pool = pools
        .entry(T::DESCRIPTORS.as_ptr().addr())
        .or_insert_with(|| {
            DescriptorPool::decode(T::DESCRIPTORS)
                .unwrap_or_else(|error| panic!("the descriptors of {name} are invalid: {error}"))
        });
    pool.get_message_by_name(&name)
        .unwrap_or_else(|| panic!("the descriptors of {name} do not describe it"))
}

/// A message of any file that some plugin of this process has declared a type of.
pub(crate) fn named(full_name: &str) -> Option<MessageDescriptor> {
    (POOLS.lock().values()).find_map(|pool| pool.get_message_by_name(full_name))
}

/// The descriptors of every type that a plugin of this process has declared.
pub(crate) fn all_pools() -> Vec<DescriptorPool> {
    POOLS.lock().values().cloned().collect()
}

/// The files that describe these messages, as clients are sent them.
pub(crate) fn encode_files<'a>(messages: impl IntoIterator<Item = &'a MessageDescriptor>) -> Bytes {
    let mut files = FileDescriptorSet::default();
    for message in messages {
        add_file(&mut files, &message.parent_file());
    }
    files.encode_to_vec().into()
}

/// Adds a file after all that it imports.
fn add_file(files: &mut FileDescriptorSet, file: &FileDescriptor) {
    if !files.file.iter().any(|known| known.name() == file.name()) {
        file.dependencies()
            .for_each(|import| add_file(files, &import));
        files.file.push(file.file_descriptor_proto().clone());
    }
}

/// Has a type of our own go by the name and descriptors of a generated one with the same fields.
macro_rules! described_as {
    ($own:ty, $generated:ty) => {
        impl prost::Name for $own {
            const NAME: &'static str = <$generated>::NAME;
            const PACKAGE: &'static str = <$generated>::PACKAGE;
        }

        impl Described for $own {
            const DESCRIPTORS: &'static [u8] = <$generated>::DESCRIPTORS;
        }
    };
}
pub(crate) use described_as;

/// Declares a type of our own that is one generated message, so that it can be a component or a resource.
macro_rules! wrap_message {
    ($(#[$attribute:meta])* $visibility:vis struct $own:ident($generated:ty);) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, PartialEq)]
        $visibility struct $own(pub(crate) $generated);

        impl std::ops::Deref for $own {
            type Target = $generated;

            fn deref(&self) -> &$generated {
                &self.0
            }
        }

        impl prost::Message for $own {
            fn encode_raw(&self, buffer: &mut impl bytes::BufMut) {
                self.0.encode_raw(buffer);
            }

            fn merge_field(
                &mut self,
                tag: u32,
                wire_type: prost::encoding::WireType,
                buffer: &mut impl bytes::Buf,
                context: prost::encoding::DecodeContext,
            ) -> Result<(), prost::DecodeError> {
                self.0.merge_field(tag, wire_type, buffer, context)
            }

            fn encoded_len(&self) -> usize {
                self.0.encoded_len()
            }

            fn clear(&mut self) {
                self.0.clear();
            }
        }

        $crate::base::descriptors::described_as!($own, $generated);
    };
}
pub(crate) use wrap_message;
