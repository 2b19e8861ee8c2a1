//! The world as a call sees it: what is there, under what the call has changed so far.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use mlua::{AppDataRefMut, Error, Lua, Result};
use parking_lot::Mutex;
use prost_reflect::{DynamicMessage, MessageDescriptor};

use super::{log::Log, messages::whole, reading::Reading, state::State};
use crate::prelude::{mail::Letter, registry::Editor, *};

pub(super) struct Transaction {
    /// The real one while the script's system runs, and an empty one otherwise.
    pub world: World,
    pub state: Arc<Mutex<State>>,
    pub log: Log,
    /// By short name.
    pub rpcs: BTreeMap<String, RpcType>,
    components: BTreeMap<String, Arc<Editor>>,
    pub messages: BTreeMap<String, MessageDescriptor>,
    pub reading: Reading,
    /// Of the declarations that those come from. `None` until the first tick.
    generation: Option<u64>,
    changes: Changes,
}

#[derive(Default)]
struct Changes {
    effects: Vec<Box<dyn FnOnce(&mut World) + Send>>,
    /// Undo what could not wait.
    undoing: Vec<Box<dyn FnOnce(&mut World) + Send>>,
    /// By entity and [`key`].
    written: BTreeMap<(Entity, usize), Option<DynamicMessage>>,
    /// The client's call that is being handled.
    call: Option<Origin>,
    letter: Option<Letter<DynamicMessage>>,
    /// They exist already, empty, so that they have ids.
    spawned: Vec<Entity>,
    despawned: BTreeSet<Entity>,
    random: Option<WorldRandom>,
}

impl Transaction {
    pub fn new(state: Arc<Mutex<State>>, log: Log) -> Self {
        Self {
            world: World::new(),
            state,
            log,
            rpcs: BTreeMap::new(),
            components: BTreeMap::new(),
            messages: BTreeMap::new(),
            reading: Reading::default(),
            generation: None,
            changes: Changes::default(),
        }
    }

    /// No Luau code may run while it is held.
    pub fn of(lua: &Lua) -> AppDataRefMut<'_, Self> {
        lua.app_data_mut().expect("every VM has one")
    }

    pub fn has_world(&self) -> bool {
        self.generation.is_some()
    }

    /// Returns whether the plugins have changed.
    pub fn follow_plugins(&mut self) -> bool {
        let declared = self.world.resource::<Declarations>();
        if self.generation.replace(declared.generation()) == Some(declared.generation()) {
            return false;
        }
        let editors = registry::all(&self.world).filter_map(|it| it.editor.clone());
        self.components = (editors.map(|it| (it.descriptor.name().to_owned(), it))).collect();
        let rpcs = declared.iter::<RpcType>().cloned();
        self.rpcs = (rpcs.map(|it| (it.descriptor.name().to_owned(), it))).collect();
        true
    }

    pub fn component(&self, name: &str) -> Result<Arc<Editor>> {
        named(&self.components, "component", name)
    }

    pub fn rpc(&self, name: &str) -> Result<RpcType> {
        named(&self.rpcs, "RPC", name)
    }

    pub fn message(&self, name: &str) -> Result<MessageDescriptor> {
        let missing = || Error::runtime(format!("call define.message for `{name}` first"));
        self.messages.get(name).cloned().ok_or_else(missing)
    }

    pub fn find(&self, id: f64) -> Option<Entity> {
        let entity = find_entity(&self.world, whole(Some(id))?);
        entity.filter(|&entity| self.exists(entity))
    }

    pub fn entity(&self, id: f64) -> Result<Entity> {
        self.find(id)
            .ok_or_else(|| Error::runtime(format!("there is no entity {id} in this world")))
    }

    pub fn exists(&self, entity: Entity) -> bool {
        self.world.get_entity(entity).is_ok() && !self.changes.despawned.contains(&entity)
    }

    /// Ids are below 2^53, so a Luau number holds one exactly.
    pub fn id(&mut self, entity: Entity) -> f64 {
        identify(&mut self.world, entity).id as f64
    }

    pub fn has(&self, entity: Entity, component: &Editor) -> bool {
        match self.changes.written.get(&(entity, key(component))) {
            Some(written) => written.is_some(),
            None => (component.has)(self.world.entity(entity)),
        }
    }

    pub fn holders(&self, component: &Editor) -> BTreeSet<Entity> {
        let mut all: Vec<_> = self.changes.written.keys().map(|it| it.0).collect();
        let is_it = |it: &Arc<Editor>| key(it) == key(component);
        for found in registry::all(&self.world).filter(|it| it.editor.as_ref().is_some_and(is_it)) {
            (found.visit)(&self.world, &mut |entity, _| all.extend(entity));
        }
        let all = all.into_iter();
        all.filter(|&entity| self.exists(entity) && self.has(entity, component))
            .collect()
    }

    pub fn read(&self, entity: Entity, component: &Editor) -> Option<DynamicMessage> {
        match self.changes.written.get(&(entity, key(component))) {
            Some(written) => written.clone(),
            None => {
                let mut message = DynamicMessage::new(component.descriptor.clone());
                (component.get)(self.world.entity(entity), &mut message).map(|()| message)
            }
        }
    }

    /// `None` removes the component.
    pub fn write(
        &mut self,
        entity: Entity,
        component: &Arc<Editor>,
        value: Option<DynamicMessage>,
    ) {
        (self.changes.written).insert((entity, key(component)), value.clone());
        let component = component.clone();
        self.later_on(entity, move |entity| match value {
            Some(value) => (component.set)(entity, &value),
            None => (component.remove)(entity),
        });
    }

    /// The client's call that the handler in hand was given, which the runner sets.
    pub fn call(&mut self) -> &mut Option<Origin> {
        &mut self.changes.call
    }

    /// Likewise for a letter.
    pub fn letter(&mut self) -> &mut Option<Letter<DynamicMessage>> {
        &mut self.changes.letter
    }

    pub fn spawn(&mut self) -> Entity {
        let entity = self.world.spawn_empty().id();
        self.changes.spawned.push(entity);
        entity
    }

    pub fn despawn(&mut self, entity: Entity) {
        self.changes.despawned.insert(entity);
        self.later(move |world| _ = world.try_despawn(entity));
    }

    pub fn random(&mut self) -> &mut WorldRandom {
        (self.changes.random).get_or_insert_with(|| self.world.resource::<WorldRandom>().clone())
    }

    /// Does something if the call succeeds.
    pub fn later(&mut self, effect: impl FnOnce(&mut World) + Send + 'static) {
        self.changes.effects.push(Box::new(effect));
    }

    /// Likewise, unless an observer has despawned the entity by then.
    pub fn later_on(
        &mut self,
        entity: Entity,
        effect: impl FnOnce(&mut EntityWorldMut) + Send + 'static,
    ) {
        self.later(move |world| {
            if let Ok(mut entity) = world.get_entity_mut(entity) {
                effect(&mut entity);
            }
        });
    }

    /// Does something if the call fails, the latest first.
    pub fn on_failure(&mut self, undo: impl FnOnce(&mut World) + Send + 'static) {
        self.changes.undoing.push(Box::new(undo));
    }

    pub fn apply(&mut self) {
        let changes = std::mem::take(&mut self.changes);
        self.state.lock().keep_changes();
        if let Some(random) = changes.random {
            *self.world.resource_mut::<WorldRandom>() = random;
        }
        for effect in changes.effects {
            effect(&mut self.world);
        }
    }

    pub fn discard(&mut self) {
        self.state.lock().undo_changes();
        let changes = std::mem::take(&mut self.changes);
        for undo in changes.undoing.into_iter().rev() {
            undo(&mut self.world);
        }
        for entity in changes.spawned {
            self.world.try_despawn(entity).ok();
        }
    }
}

/// Tells one component from another while a call lasts.
fn key(component: &Editor) -> usize {
    std::ptr::from_ref(component).addr()
}

fn named<T: Clone>(known: &BTreeMap<String, T>, kind: &str, name: &str) -> Result<T> {
    known.get(name).cloned().ok_or_else(|| {
        let names: Vec<&str> = known.keys().map(String::as_str).collect();
        Error::runtime(format!(
            "this world has no {kind} named `{name}`; it has {}",
            names.join(", ")
        ))
    })
}
