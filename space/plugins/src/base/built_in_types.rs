//! The registry's entries for Evershard's own state that is no protobuf message.

use std::{
    any::TypeId,
    sync::{Arc, LazyLock},
};

use evershard_kernel::prelude::*;
use evershard_protocol::ids::NetId;
use prost::Message;
use prost_reflect::{
    DescriptorPool, DynamicMessage, MessageDescriptor,
    prost_types::{
        DescriptorProto, FieldDescriptorProto, FileDescriptorProto, field_descriptor_proto::Type,
    },
};
use serde_json::{Value, json};

use super::{
    Facing, Flying, Goal, Hitbox, MAX_MAGNITUDE, Orientation, Owner, Path, Position, Rewind, Speed,
    Steering, Timers, WorldRandom, WorldTimers,
    registry::{Editor, Inspect, StateType},
};

static BUILT_IN: LazyLock<Vec<StateType>> = LazyLock::new(|| {
    let (any, xyz) = ((-MAX_MAGNITUDE, MAX_MAGNITUDE), ["x", "y", "z"]);
    let mut owner = StateType::component::<Owner>("Owner", |it, reader| reader(it));
    let (get, set) = (
        |it: &Owner| [it.0.id as f64],
        |[id]: [f64; 1]| Owner(StableId { id: id as u64 }),
    );
    owner.editor = editor("Owner", ["id"], (0.0, (1u64 << 53) as f64), get, set);
    let mut orientation = floats("Orientation", ["x", "y", "z", "w"], |&it: &Orientation| {
        it.into()
    });
    let (get, set) = (
        |it: &Orientation| it.angles().map(f64::from),
        |[yaw, pitch, roll]: [f64; 3]| {
            Orientation::from_angles(yaw as f32, pitch as f32, roll as f32)
        },
    );
    orientation.editor = editor("Orientation", ["yaw", "pitch", "roll"], any, get, set);
    vec![
        editable(
            "Position",
            xyz,
            any,
            |it: &Position| [it.x, it.y, it.z],
            |[x, y, z]| Position { x, y, z },
        ),
        editable(
            "Facing",
            ["yaw"],
            any,
            |it: &Facing| [it.yaw],
            |[yaw]| Facing { yaw },
        ),
        editable(
            "Speed",
            ["value"],
            (0.0, 1000.0),
            |it: &Speed| [it.0],
            |[it]| Speed(it),
        ),
        orientation,
        editable("Flying", [], any, |_: &Flying| [], |[]| Flying),
        // It is no part of a recording's state, so that those of format 1 replay.
        StateType {
            visit: Box::new(|_, _| ()),
            ..editable("Rewind", [], any, |_: &Rewind| [], |[]| Rewind::default())
        },
        editable(
            "Hitbox",
            ["radius", "height"],
            (0.0, MAX_MAGNITUDE),
            |it: &Hitbox| [it.radius, it.height],
            |[radius, height]| Hitbox { radius, height },
        ),
        floats("Goal", ["x", "z"], |Goal(to): &Goal| [to.x, to.z]),
        floats("Steering", ["dx", "dz"], |Steering(to): &Steering| {
            [to.x, to.z]
        }),
        floats("Online", [], |_: &Online| []),
        StateType::component::<Path>("Path", |it, reader| reader(it)),
        owner,
        StateType::component::<Timers>("Timers", |it, reader| reader(it)),
        StateType::resource::<WorldTimers>("WorldTimers", |it, reader| reader(&**it)),
        StateType::resource::<WorldRandom>("WorldRandom", |it, reader| reader(it)),
    ]
});

pub(super) fn add(app: &mut App) {
    declare(app, "the built-in state".into(), "", &BUILT_IN[..]);
}

fn floats<C: Component, const N: usize>(
    name: &str,
    fields: [&'static str; N],
    get: fn(&C) -> [f32; N],
) -> StateType {
    StateType::component(name, move |it, reader| reader(&Floats(fields, get(it))))
}

fn editable<C: Component, const N: usize>(
    name: &str,
    fields: [&'static str; N],
    range: (f64, f64),
    get: fn(&C) -> [f32; N],
    set: fn([f32; N]) -> C,
) -> StateType {
    let set = move |numbers: [f64; N]| set(numbers.map(|it| it as f32));
    StateType {
        editor: editor(name, fields, range, move |it| get(it).map(f64::from), set),
        ..floats(name, fields, get)
    }
}

/// For a component that is a few numbers.
fn editor<C: Component, const N: usize>(
    name: &str,
    fields: [&'static str; N],
    range: (f64, f64),
    get: impl Fn(&C) -> [f64; N] + Send + Sync + 'static,
    set: impl Fn([f64; N]) -> C + Send + Sync + 'static,
) -> Option<Arc<Editor>> {
    let number = |message: &DynamicMessage, field| message.get_field_by_name(field)?.as_f64();
    Some(Arc::new(Editor {
        descriptor: message_of_doubles(name, &fields),
        type_id: TypeId::of::<C>(),
        has: Box::new(|entity| entity.contains::<C>()),
        get: Box::new(move |entity, message| {
            for (field, number) in fields.into_iter().zip(get(entity.get()?)) {
                message.set_field_by_name(field, prost_reflect::Value::F64(number));
            }
            Some(())
        }),
        set: Box::new(move |entity, message| {
            entity.insert(set(fields.map(|it| number(message, it).unwrap_or_default())));
        }),
        remove: Box::new(|entity| _ = entity.remove::<C>()),
        range: Some(range),
        is_copyable: false,
    }))
}

fn message_of_doubles(name: &str, fields: &[&str]) -> MessageDescriptor {
    let field = |(name, number): (&&str, i32)| FieldDescriptorProto {
        name: Some((*name).to_owned()),
        number: Some(number),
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

struct Floats<const N: usize>([&'static str; N], [f32; N]);

impl<const N: usize> Inspect for Floats<N> {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.1.iter().flat_map(|number| number.to_le_bytes()));
    }

    fn to_json(&self) -> Value {
        // Through text, so that a float keeps its shortest form instead of a double's digits.
        let shortest = |number: f32| number.to_string().parse::<f64>().ok();
        self.0.into_iter().zip(self.1.map(shortest)).collect()
    }
}

fn waypoints(path: &Path) -> impl Iterator<Item = Floats<2>> {
    (path.remaining().iter()).map(|point| Floats(["x", "z"], [point.x, point.z]))
}

impl Inspect for Path {
    fn encode(&self, bytes: &mut Vec<u8>) {
        waypoints(self).for_each(|point| point.encode(bytes));
    }

    fn to_json(&self) -> Value {
        json!({ "waypoints": waypoints(self).map(|it| it.to_json()).collect::<Value>() })
    }
}

impl Inspect for Owner {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.0.id.to_le_bytes());
    }

    fn to_json(&self) -> Value {
        json!({ "id": NetId::from(self.0) })
    }
}

impl Inspect for Timers {
    fn encode(&self, bytes: &mut Vec<u8>) {
        self.encode_raw(bytes);
    }

    /// The seconds left, by name.
    fn to_json(&self) -> Value {
        let seconds = |name| self.left(name).map(|left| left.as_secs_f64());
        self.names().map(|name| (name, seconds(name))).collect()
    }
}

impl Inspect for WorldRandom {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.clone().bits().to_le_bytes());
    }

    fn to_json(&self) -> Value {
        json!({ "next_bits": format!("{:016x}", self.clone().bits()) })
    }
}
