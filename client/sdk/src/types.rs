//! The messages and enums that get typed code.

use std::collections::BTreeMap;

use evershard_protocol::{
    lockstep::{EndCause, ResyncCause},
    proto::{
        Described, authority, builtin, game::CloseReason, login::Refusal, services, social,
        world::problem,
    },
};
use prost_reflect::{
    DescriptorPool, EnumDescriptor, FieldDescriptor, Kind, MessageDescriptor, OneofDescriptor,
    prost_types::{EnumDescriptorProto, EnumValueDescriptorProto, FileDescriptorProto},
};

use crate::Error;

/// Of Evershard's own packages, those that games' clients speak. Others' types, and Google's, get
/// code only where a field needs them.
const BUILT_IN: [(&str, &[u8]); 4] = [
    ("evershard.authority", authority::Authorities::DESCRIPTORS),
    ("evershard.builtin", builtin::Name::DESCRIPTORS),
    ("evershard.services", services::MatchInfo::DESCRIPTORS),
    ("evershard.social", social::SocialAnswer::DESCRIPTORS),
];

/// Messages and enums by their full names, with all that their fields refer to.
#[derive(Default)]
pub struct Types {
    pub(crate) messages: BTreeMap<String, MessageDescriptor>,
    pub(crate) enums: BTreeMap<String, EnumDescriptor>,
}

impl Types {
    /// Those of `pools`. If several have a type of one name, the first counts.
    pub fn new(pools: impl IntoIterator<Item = DescriptorPool>) -> Result<Self, Error> {
        let mut types = Self::default();
        let files = pools
            .into_iter()
            .flat_map(|pool| Vec::from_iter(pool.files()));
        for file in files.filter(|it| is_listed(it.package_name())) {
            file.enums().for_each(|it| types.add_enum(it));
            file.messages().try_for_each(|it| types.add_message(it))?;
        }
        Ok(types)
    }

    /// With those that the clients' own sources use.
    pub fn with_built_in(pools: Vec<DescriptorPool>) -> Result<Self, Error> {
        let built_in = BUILT_IN.map(|(_, it)| DescriptorPool::decode(it).expect("it was compiled"));
        Self::new(built_in.into_iter().chain([reasons()]).chain(pools))
    }

    /// How many messages there are, the entries of maps apart.
    pub fn message_count(&self) -> usize {
        self.messages
            .values()
            .filter(|it| !it.is_map_entry())
            .count()
    }

    fn add_enum(&mut self, enumeration: EnumDescriptor) {
        let name = enumeration.full_name().to_owned();
        self.enums.entry(name).or_insert(enumeration);
    }

    fn add_message(&mut self, message: MessageDescriptor) -> Result<(), Error> {
        if self.messages.contains_key(message.full_name()) {
            return Ok(());
        }
        (self.messages).insert(message.full_name().to_owned(), message.clone());
        message.child_enums().for_each(|it| self.add_enum(it));
        let mut related = Vec::from_iter(message.child_messages().chain(message.parent_message()));
        for field in message.fields() {
            match field.kind() {
                _ if field.is_group() => return Err(Error::Group(field.full_name().to_owned())),
                Kind::Message(inner) => related.push(inner),
                Kind::Enum(inner) => {
                    related.extend(inner.parent_message());
                    self.add_enum(inner);
                }
                _ => {}
            }
        }
        related.into_iter().try_for_each(|it| self.add_message(it))
    }
}

fn is_listed(package: &str) -> bool {
    let is_built_in = BUILT_IN.iter().any(|(name, _)| *name == package);
    is_built_in || !(package.starts_with("evershard.") || package == "google.protobuf")
}

/// The `oneof` that a field is in, unless protobuf made that up for an `optional`.
pub(crate) fn oneof_of(field: &FieldDescriptor) -> Option<OneofDescriptor> {
    field.containing_oneof().filter(|it| !it.is_synthetic())
}

/// The enums whose numbers the native library reports, in the package `evershard`.
fn reasons() -> DescriptorPool {
    macro_rules! describe {
        ($name:literal, $type:ty) => {
            enumeration($name, |number| {
                Some(<$type>::try_from(number).ok()?.as_str_name())
            })
        };
    }
    let mut pool = DescriptorPool::new();
    let file = FileDescriptorProto {
        name: Some("reasons.proto".into()),
        package: Some("evershard".into()),
        enum_type: vec![
            describe!("CloseReason", CloseReason),
            describe!("EndCause", EndCause),
            describe!("ProblemKind", problem::Kind),
            describe!("Refusal", Refusal),
            describe!("ResyncCause", ResyncCause),
        ],
        ..FileDescriptorProto::default()
    };
    pool.add_file_descriptor_proto(file).expect("it is valid");
    pool
}

fn enumeration(name: &str, value_name: fn(i32) -> Option<&'static str>) -> EnumDescriptorProto {
    let values = (0..256).filter_map(|number| {
        let name = value_name(number)?;
        Some(EnumValueDescriptorProto {
            // That enum is nested, and so has a shorter name of its own.
            name: Some(
                (name.strip_prefix("KIND_")).map_or(name.into(), |it| format!("PROBLEM_KIND_{it}")),
            ),
            number: Some(number),
            options: None,
        })
    });
    EnumDescriptorProto {
        name: Some(name.into()),
        value: values.collect(),
        ..EnumDescriptorProto::default()
    }
}
