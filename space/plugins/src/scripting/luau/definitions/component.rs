//! A component that a script has defined: how it is kept, saved and replicated.

use std::{any::TypeId, collections::BTreeMap, sync::Arc};

use bevy_ecs::component::Component as BevyComponent;
use bytes::Bytes;
use prost_reflect::{DynamicMessage, MessageDescriptor};

use super::Shape;
use crate::prelude::{
    registry::{Editor, Inspect, StateType},
    *,
};

/// All of an entity's defined components, by name, as protobuf. They outlast the versions of their
/// scripts, and may have fields that the running version lacks.
#[derive(BevyComponent, Default)]
struct Defined(BTreeMap<String, Bytes>);

#[derive(Clone)]
pub(crate) struct Component {
    pub shape: Shape,
    /// Without one, no client sees it.
    pub audience: Option<Audience>,
    pub is_saved: bool,
}

/// Built-in components that only some games use. A script's own of such a name takes its place.
const REPLACEABLE: [&str; 4] = ["Flying", "Hitbox", "Orientation", "Rewind"];

/// One entity's component.
struct Value<'a>(&'a MessageDescriptor, &'a Bytes);

impl Component {
    pub fn declare(&self, app: &mut App) {
        let (descriptor, name) = (&self.shape.descriptor, self.shape.descriptor.name());
        let is_compiled = |it: &StateType| {
            (it.editor.as_ref()).is_none_or(|it| it.type_id != TypeId::of::<Defined>())
        };
        assert!(
            REPLACEABLE.contains(&name)
                || !registry::all(app.world()).any(|it| it.name == name && is_compiled(it)),
            "the game already has a component or a resource named `{name}`"
        );
        state_type(descriptor).declare(app, descriptor.full_name());
        if self.is_saved {
            let (getting, setting) = (descriptor.clone(), descriptor.clone());
            let section = SectionType::part_of_component(
                &format!("evershard.luau.{name}"),
                descriptor.clone(),
                move |all: &Defined| Some(all.value(&getting)?.1.to_vec()),
                move |entity, bytes| put(entity, &setting, bytes),
            );
            section.declare(app);
        }
        let mut identity = self.shape.identity.clone();
        identity.extend(self.is_saved.then_some(", saved"));
        identity.extend(self.audience.map(|it| format!(", for {it:?}")));
        let key = format!("the component `{name}`");
        let Some(audience) = self.audience else {
            return declare(app, key, &identity, ());
        };
        let collected = descriptor.clone();
        let replicated = ComponentType {
            descriptor: descriptor.clone(),
            packed: Vec::new(),
            plugin: building_plugin(app),
            make_collector: Arc::new(move || collector(collected.clone(), audience)),
        };
        declare(app, key, &identity, replicated);
    }
}

impl Defined {
    fn value<'a>(&'a self, descriptor: &'a MessageDescriptor) -> Option<Value<'a>> {
        Some(Value(descriptor, self.0.get(descriptor.name())?))
    }
}

impl Value<'_> {
    fn message(&self) -> DynamicMessage {
        let message = DynamicMessage::decode(self.0.clone(), self.1.clone());
        message.expect("a field's number has one type in every version")
    }
}

impl Inspect for Value<'_> {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(self.1);
    }

    fn to_json(&self) -> serde_json::Value {
        registry::to_json(&self.message())
    }
}

fn put(entity: &mut EntityWorldMut, descriptor: &MessageDescriptor, bytes: Bytes) {
    let mut all = entity.entry::<Defined>().or_default();
    all.get_mut().0.insert(descriptor.name().to_owned(), bytes);
}

fn value<'a>(entity: EntityRef<'a>, descriptor: &'a MessageDescriptor) -> Option<Value<'a>> {
    entity.get::<Defined>()?.value(descriptor)
}

fn state_type(descriptor: &MessageDescriptor) -> StateType {
    let [visited, read, had, got, set, removed] = std::array::from_fn(|_| descriptor.clone());
    let mut state_type = StateType::new(descriptor.name(), move |world, visitor| {
        if let Some(mut holders) = world.try_query::<(Entity, &Defined)>() {
            for (entity, all) in holders.iter(world) {
                all.value(&visited)
                    .inspect(|value| visitor(Some(entity), value));
            }
        }
    });
    state_type.read = Some(Box::new(move |entity, reader| {
        value(entity, &read).inspect(|value| reader(value));
    }));
    state_type.editor = Some(Arc::new(Editor {
        descriptor: descriptor.clone(),
        type_id: TypeId::of::<Defined>(),
        has: Box::new(move |entity| value(entity, &had).is_some()),
        get: Box::new(move |entity, message| value(entity, &got).map(|it| *message = it.message())),
        set: Box::new(move |entity, message| {
            let mut bytes = foreign::encode_known(message);
            if let Some(old) = value(entity.as_readonly(), &set) {
                bytes = foreign::carry_from(&old.message(), &bytes);
            }
            put(entity, &set, bytes.into());
        }),
        remove: Box::new(move |entity| {
            if let Some(mut all) = entity.get_mut::<Defined>() {
                all.0.remove(removed.name());
            }
        }),
        range: None,
        is_copyable: false,
    }));
    state_type
}

fn collector(
    descriptor: MessageDescriptor,
    audience: Audience,
) -> bevy_ecs::system::BoxedSystem<(), Vec<(Entity, ComponentChange)>> {
    // Bevy only tells that one of an entity's defined components has changed.
    let mut sent = BTreeMap::<Entity, Bytes>::new();
    let system = move |holders: Query<&Defined>,
                       changed: Query<Entity, Changed<Defined>>,
                       mut removed: RemovedComponents<Defined>| {
        let change = |entity| {
            let value = holders
                .get(entity)
                .ok()
                .and_then(|it| it.value(&descriptor));
            let Some(value) = value else {
                return sent
                    .remove(&entity)
                    .map(|_| (entity, ComponentChange::Removed));
            };
            let is_new = sent.insert(entity, value.1.clone()).as_ref() != Some(value.1);
            // A field that the script has dropped is saved, but no longer shown.
            let known = is_new.then(|| foreign::encode_known(&value.message()))?;
            Some((entity, ComponentChange::Set(audience, known)))
        };
        Vec::from_iter(removed.read().chain(&changed).filter_map(change))
    };
    Box::new(IntoSystem::into_system(system))
}
