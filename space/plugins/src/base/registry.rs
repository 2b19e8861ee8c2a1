//! The kinds of state that a world has, with their Rust types erased. Recordings hash them, the
//! inspector shows them, and scripts read and write them.

use std::{
    any::{TypeId, type_name},
    sync::Arc,
};

use bevy_ecs::component::ComponentInfo;
use evershard_kernel::prelude::*;
use prost_reflect::{DynamicMessage, MessageDescriptor, SerializeOptions};
use serde_json::Value;

use super::descriptors;

/// One value of a world's state.
pub(crate) trait Inspect {
    /// Appends bytes that differ whenever the value does.
    fn encode(&self, bytes: &mut Vec<u8>);
    fn to_json(&self) -> Value;
}

/// Is shown each value, with its entity unless it is the world's own.
type Visitor<'a> = &'a mut dyn FnMut(Option<Entity>, &dyn Inspect);
/// Is shown one value.
type Reader<'a> = &'a mut dyn FnMut(&dyn Inspect);

/// A component, a resource, or any other state of a plugin.
pub(crate) struct StateType {
    pub name: String,
    /// Finds every value.
    pub visit: Box<dyn Fn(&World, Visitor) + Send + Sync>,
    /// For a component: finds one entity's value.
    pub read: Option<Box<dyn Fn(EntityRef, Reader) + Send + Sync>>,
    /// For a component that can be changed without knowing its type.
    pub editor: Option<Arc<Editor>>,
}

/// Reads and writes a component as a protobuf message.
pub(crate) struct Editor {
    pub descriptor: MessageDescriptor,
    /// Of the Bevy component that holds it. Those that scripts define share one.
    pub type_id: TypeId,
    pub has: Box<dyn Fn(EntityRef) -> bool + Send + Sync>,
    /// Fills in an empty message, if the entity has the component.
    pub get: Box<dyn Fn(EntityRef, &mut DynamicMessage) -> Option<()> + Send + Sync>,
    pub set: Box<dyn Fn(&mut EntityWorldMut, &DynamicMessage) + Send + Sync>,
    pub remove: Box<dyn Fn(&mut EntityWorldMut) + Send + Sync>,
    /// The least and the most that each field may be, if all are numbers.
    pub range: Option<(f64, f64)>,
    /// Whether it can be put in a Bevy world that has nothing else: it is one Rust type, with no hooks.
    pub is_copyable: bool,
}

impl StateType {
    pub fn new(name: &str, visit: impl Fn(&World, Visitor) + Send + Sync + 'static) -> Self {
        Self {
            name: name.to_owned(),
            visit: Box::new(visit),
            read: None,
            editor: None,
        }
    }

    pub fn component<C: Component>(
        name: &str,
        show: impl Fn(&C, Reader) + Copy + Send + Sync + 'static,
    ) -> Self {
        let mut state_type = Self::new(name, move |world, visitor| {
            if let Some(mut holders) = world.try_query::<(Entity, &C)>() {
                for (entity, value) in holders.iter(world) {
                    show(value, &mut |value| visitor(Some(entity), value));
                }
            }
        });
        state_type.read = Some(Box::new(move |entity, reader| {
            _ = entity.get().map(|it| show(it, reader))
        }));
        state_type
    }

    pub fn resource<R: Resource>(name: &str, show: fn(&R, Reader)) -> Self {
        Self::new(name, move |world, visitor| {
            if let Some(value) = world.get_resource() {
                show(value, &mut |value| visitor(None, value));
            }
        })
    }

    /// Registers it for as long as the plugin being built runs.
    pub fn declare(self, app: &mut App, key: &str) {
        declare(app, format!("the state `{key}`"), "", self);
    }
}

pub(crate) fn add_component<C: Component + Described>(app: &mut App) {
    let mut state_type = StateType::component::<C>(C::NAME, |it, reader| reader(&AsMessage(it)));
    let hooks = [C::on_add(), C::on_insert(), C::on_discard(), C::on_remove()];
    state_type.editor = Some(Arc::new(Editor {
        descriptor: descriptors::of::<C>(),
        type_id: TypeId::of::<C>(),
        has: Box::new(|entity| entity.contains::<C>()),
        get: Box::new(|entity, message| message.transcode_from(entity.get::<C>()?).ok()),
        set: Box::new(|entity, message| {
            _ = message.transcode_to::<C>().map(|it| entity.insert(it))
        }),
        remove: Box::new(|entity| _ = entity.remove::<C>()),
        range: None,
        is_copyable: hooks.iter().all(Option::is_none),
    }));
    state_type.declare(app, type_name::<C>());
}

pub(crate) fn add_resource<R: Resource + Described>(app: &mut App) {
    StateType::resource::<R>(R::NAME, |it, reader| reader(&AsMessage(it)))
        .declare(app, type_name::<R>());
}

/// Whether a component is neither Bevy's nor Evershard's.
pub(crate) fn is_games(component: &ComponentInfo) -> bool {
    let frameworks = [
        "bevy_",
        "evershard_kernel::",
        "evershard_plugins::",
        "evershard_protocol::",
    ];
    !frameworks.iter().any(|it| component.name().starts_with(it))
}

pub(crate) fn all(world: &World) -> impl Iterator<Item = &StateType> {
    // A tick that panicked may have left any resource out of the world.
    let declarations = world.get_resource::<Declarations>().into_iter();
    declarations.flat_map(|declared| {
        let built_in = declared.iter::<&'static [StateType]>();
        built_in
            .flat_map(|all| -> &[_] { all })
            .chain(declared.iter())
    })
}

/// The components that are protobuf messages: the saved, the replicated and the carried.
pub(crate) fn editors(world: &World) -> impl Iterator<Item = &Arc<Editor>> {
    let editors = all(world).filter_map(|it| it.editor.as_ref());
    editors.filter(|it| it.range.is_none())
}

struct AsMessage<'a, M>(&'a M);

impl<M: Described> Inspect for AsMessage<'_, M> {
    fn encode(&self, bytes: &mut Vec<u8>) {
        self.0.encode_raw(bytes);
    }

    fn to_json(&self) -> Value {
        let mut message = DynamicMessage::new(descriptors::of::<M>());
        (message.transcode_from(self.0)).map_or(Value::Null, |()| to_json(&message))
    }
}

/// As the terminal client prints it.
pub(crate) fn to_json(message: &DynamicMessage) -> Value {
    let options = SerializeOptions::new()
        .use_proto_field_name(true)
        .skip_default_fields(false)
        .stringify_64_bit_integers(false);
    let mut text = Vec::new();
    let written =
        message.serialize_with_options(&mut serde_json::Serializer::new(&mut text), &options);
    let value = written
        .ok()
        .and_then(|()| serde_json::from_slice(&text).ok());
    value.unwrap_or_default()
}
