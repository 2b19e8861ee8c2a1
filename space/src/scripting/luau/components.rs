//! Components with their Rust types erased.

use std::{
    any::{TypeId, type_name},
    sync::{Arc, LazyLock},
};

use bevy_app::App;
use bevy_ecs::{prelude::*, world::EntityRef};
use evershard_protocol::proto::Described;
use prost_reflect::{
    DescriptorPool, DynamicMessage, MessageDescriptor, ReflectMessage, Value,
    prost_types::{
        DescriptorProto, FieldDescriptorProto, FileDescriptorProto,
        field_descriptor_proto::{Label, Type},
    },
};

use crate::{Facing, Owner, Position, Speed, StableId, descriptors, plugin_host::declare};

/// No coordinate, speed or angle from a script is further from zero.
pub(super) const MAX_MAGNITUDE: f64 = 1e6;

#[derive(Clone)]
pub(super) struct ComponentAccess {
    pub descriptor: MessageDescriptor,
    pub type_id: TypeId,
    pub holders: fn(&mut World) -> Vec<Entity>,
    /// Fills in an empty message, if the entity has the component.
    pub read: fn(EntityRef<'_>, DynamicMessage) -> Option<DynamicMessage>,
    pub check: fn(&DynamicMessage) -> Result<(), String>,
    pub write: fn(&mut EntityWorldMut, &DynamicMessage),
    pub remove: fn(&mut EntityWorldMut),
}

/// Lets scripts read and write `C` for as long as the plugin being built runs.
pub(crate) fn expose_component<C: Component + Described>(app: &mut App) {
    let access = ComponentAccess {
        descriptor: descriptors::of::<C>(),
        type_id: TypeId::of::<C>(),
        holders: holders::<C>,
        read: |entity, mut message| {
            message.transcode_from(entity.get::<C>()?).ok()?;
            Some(message)
        },
        check: |_| Ok(()),
        write: |entity, message| {
            if let Ok(value) = message.transcode_to::<C>() {
                entity.insert(value);
            }
        },
        remove: remove::<C>,
    };
    let key = format!("scripts' access to `{}`", type_name::<C>());
    declare(app, key, String::new(), Arc::new(access));
}

/// Evershard's own components that are not protobuf messages.
pub(super) static BUILT_IN: LazyLock<[ComponentAccess; 4]> = LazyLock::new(|| {
    [
        access::<Position, 3>(),
        access::<Facing, 1>(),
        access::<Speed, 1>(),
        access::<Owner, 1>(),
    ]
});

/// A component that scripts see as a few numbers.
trait Numbers<const N: usize>: Component {
    const NAME: &str;
    const FIELDS: [&str; N];
    const RANGE: (f64, f64) = (-MAX_MAGNITUDE, MAX_MAGNITUDE);
    fn to_numbers(&self) -> [f64; N];
    fn from_numbers(numbers: [f64; N]) -> Self;
}

impl Numbers<3> for Position {
    const NAME: &str = "Position";
    const FIELDS: [&str; 3] = ["x", "y", "z"];

    fn to_numbers(&self) -> [f64; 3] {
        [self.x, self.y, self.z].map(f64::from)
    }

    fn from_numbers(numbers: [f64; 3]) -> Self {
        let [x, y, z] = numbers.map(|number| number as f32);
        Self { x, y, z }
    }
}

impl Numbers<1> for Facing {
    const NAME: &str = "Facing";
    const FIELDS: [&str; 1] = ["yaw"];

    fn to_numbers(&self) -> [f64; 1] {
        [self.yaw.into()]
    }

    fn from_numbers([yaw]: [f64; 1]) -> Self {
        Self { yaw: yaw as f32 }
    }
}

impl Numbers<1> for Speed {
    const NAME: &str = "Speed";
    const FIELDS: [&str; 1] = ["value"];
    const RANGE: (f64, f64) = (0.0, 1000.0);

    fn to_numbers(&self) -> [f64; 1] {
        [self.0.into()]
    }

    fn from_numbers([value]: [f64; 1]) -> Self {
        Self(value as f32)
    }
}

impl Numbers<1> for Owner {
    const NAME: &str = "Owner";
    const FIELDS: [&str; 1] = ["id"];
    const RANGE: (f64, f64) = (0.0, (1u64 << 53) as f64);

    fn to_numbers(&self) -> [f64; 1] {
        [self.0.id as f64]
    }

    fn from_numbers([id]: [f64; 1]) -> Self {
        Self(StableId { id: id as u64 })
    }
}

fn access<C: Numbers<N>, const N: usize>() -> ComponentAccess {
    ComponentAccess {
        descriptor: describe(C::NAME, &C::FIELDS),
        type_id: TypeId::of::<C>(),
        holders: holders::<C>,
        read: |entity, mut message| {
            for (name, number) in C::FIELDS.into_iter().zip(entity.get::<C>()?.to_numbers()) {
                message.set_field_by_name(name, Value::F64(number));
            }
            Some(message)
        },
        check: |message| {
            let (low, high) = C::RANGE;
            let is_outside = |name: &&str| !(low..=high).contains(&number(message, name));
            let component = message.descriptor();
            C::FIELDS
                .into_iter()
                .find(is_outside)
                .map_or(Ok(()), |name| {
                    Err(format!(
                        "{}.{name} is from {low} to {high}",
                        component.name()
                    ))
                })
        },
        write: |entity, message| {
            entity.insert(C::from_numbers(C::FIELDS.map(|name| number(message, name))));
        },
        remove: remove::<C>,
    }
}

fn number(message: &DynamicMessage, field: &str) -> f64 {
    let value = message.get_field_by_name(field);
    value.and_then(|value| value.as_f64()).unwrap_or_default()
}

fn describe(name: &str, fields: &[&str]) -> MessageDescriptor {
    let field = |(name, number): (&&str, i32)| FieldDescriptorProto {
        name: Some((*name).to_owned()),
        number: Some(number),
        label: Some(Label::Optional.into()),
        r#type: Some(Type::Double.into()),
        ..FieldDescriptorProto::default()
    };
    let mut pool = DescriptorPool::new();
    pool.add_file_descriptor_proto(FileDescriptorProto {
        name: Some(format!("{name}.proto")),
        syntax: Some("proto3".into()),
        message_type: vec![DescriptorProto {
            name: Some(name.to_owned()),
            field: fields.iter().zip(1..).map(field).collect(),
            ..DescriptorProto::default()
        }],
        ..FileDescriptorProto::default()
    })
    .expect("a message of a few doubles is valid");
    pool.get_message_by_name(name).expect("it was just added")
}

fn holders<C: Component>(world: &mut World) -> Vec<Entity> {
    let mut query = world.query_filtered::<Entity, With<C>>();
    query.iter(world).collect()
}

fn remove<C: Component>(entity: &mut EntityWorldMut) {
    entity.remove::<C>();
}
