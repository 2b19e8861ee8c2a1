//! Copies of the neighbours' characters, for a game's rules to be asked about.
//!
//! A rule takes two entities, and only its subject's region is sure to have the function. So while a
//! region has anything under a rule, its characters' components go to the neighbours with their ghosts.
//! The copies are in a Bevy world of their own, where no query and no observer finds them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bevy_ecs::{archetype::ArchetypeId, component::ComponentId, entity::EntityGeneration};
use bytes::Bytes;
use evershard_protocol::ids::AccountId;
use prost::Message;
use prost_reflect::DynamicMessage;
use tracing::warn;

use super::update::ViewerState;
use crate::{base::registry::Editor, prelude::*};

/// What [`Basics`] goes by among a character's components. One without it has no copy.
const BASICS: &str = "";
const IDS_AT_ONCE: usize = 64;

type Sendable = Arc<[(ComponentId, Arc<Editor>)]>;

#[derive(Default)]
pub(super) struct Viewers {
    /// The ghosts, and the region's own as they were last sent. So one that leaves has a copy at once.
    known: BTreeMap<StableId, Viewer>,
    pub copies: Option<Box<World>>,
    /// Empty entities of `copies`.
    spare: Vec<Entity>,
    generation: u64,
    /// The components to send, or `None` if one of the game's cannot be.
    by_archetype: BTreeMap<ArchetypeId, Option<Sendable>>,
    warned_of: BTreeSet<String>,
}

table_resource!(Viewers);

#[derive(Default)]
struct Viewer {
    /// By full name.
    components: BTreeMap<String, Bytes>,
    copy: Option<Entity>,
    /// Those that the copy does not have as they are now.
    stale: BTreeSet<String>,
}

/// Evershard's components that are no protobuf messages.
#[derive(Clone, PartialEq, Message)]
struct Basics {
    #[prost(uint64, tag = "1")]
    account: u64,
    #[prost(bool, tag = "2")]
    online: bool,
    #[prost(string, repeated, tag = "3")]
    roles: Vec<String>,
    #[prost(message, required, tag = "4")]
    built_ins: BuiltIns,
}

impl Basics {
    fn of(entity: EntityRef) -> Option<Self> {
        Some(Self {
            account: entity.get::<Character>()?.account().0,
            online: entity.contains::<Online>(),
            roles: entity.get::<Roles>().cloned().unwrap_or_default().0,
            built_ins: BuiltIns::of(entity),
        })
    }

    fn put_on(self, id: StableId, copy: &mut EntityWorldMut) {
        let character = Character::new(CharacterId(id.id), AccountId(self.account));
        copy.insert((character, Roles(self.roles)));
        match self.online {
            true => copy.insert(Online),
            false => copy.remove::<Online>(),
        };
        self.built_ins.set_on(copy);
    }
}

impl Viewers {
    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    pub fn apply(&mut self, id: StableId, state: ViewerState) {
        let viewer = self.known.entry(id).or_default();
        viewer.stale.extend(state.changed.keys().cloned());
        viewer.components.extend(state.changed);
        for name in state.removed {
            viewer.components.remove(&name);
            viewer.stale.insert(name);
        }
    }

    pub fn forget(&mut self, id: StableId) {
        if let Some((copy, copies)) =
            (self.known.remove(&id).and_then(|it| it.copy)).zip(self.copies.as_mut())
        {
            self.spare.push(copies.entity_mut(copy).clear().id());
        }
    }

    pub fn retain(&mut self, keeps: impl Fn(StableId) -> bool) {
        let others = Vec::from_iter(self.known.keys().copied().filter(|&it| !keeps(it)));
        others.into_iter().for_each(|it| self.forget(it));
    }

    /// All that is known of one.
    pub fn whole(&self, id: StableId) -> ViewerState {
        ViewerState {
            changed: (self.known.get(&id)).map_or_else(BTreeMap::new, |it| it.components.clone()),
            ..ViewerState::default()
        }
    }

    /// What has changed of one of the region's own since the last tick. Unless it `is_wanted`, all goes.
    pub fn follow(
        &mut self,
        id: StableId,
        own: EntityRef,
        world: &World,
        is_wanted: bool,
    ) -> ViewerState {
        let sendable = is_wanted.then(|| self.sendable(own, world)).flatten();
        let basics = sendable.as_ref().and_then(|_| Basics::of(own));
        let sendable = sendable.filter(|_| basics.is_some()).unwrap_or_default();
        let none = BTreeMap::new();
        let sent = self.known.get(&id).map_or(&none, |it| &it.components);
        let changed = sendable.iter().filter_map(|(component, editor)| {
            let (name, ticks) = (
                editor.descriptor.full_name(),
                own.get_change_ticks_by_id(*component)?,
            );
            if sent.contains_key(name)
                && !ticks.is_changed(world.last_change_tick(), world.read_change_tick())
            {
                return None;
            }
            let mut message = DynamicMessage::new(editor.descriptor.clone());
            (editor.get)(own, &mut message)?;
            Some((name, foreign::encode(&message)))
        });
        let changed = changed.chain(basics.as_ref().map(|it| (BASICS, it.encode_to_vec())));
        let changed = changed.filter(|(name, bytes)| sent.get(*name).is_none_or(|it| it != bytes));
        let is_there = |name: &str| match name {
            BASICS => basics.is_some(),
            _ => sendable
                .iter()
                .any(|it| it.1.descriptor.full_name() == name),
        };
        let state = ViewerState {
            changed: changed
                .map(|(name, bytes)| (name.to_owned(), bytes.into()))
                .collect(),
            removed: sent.keys().filter(|it| !is_there(it)).cloned().collect(),
            ..ViewerState::default()
        };
        match basics {
            Some(_) => self.apply(id, state.clone()),
            None => self.forget(id),
        }
        state
    }

    /// A rule may hide something from those who have a component. So a copy has all the game's, or is not made.
    fn sendable(&mut self, own: EntityRef, world: &World) -> Option<Sendable> {
        let generation = world.resource::<Declarations>().generation();
        if std::mem::replace(&mut self.generation, generation) != generation {
            self.by_archetype.clear();
        }
        let work_out = || {
            let mut sendable = Vec::new();
            for id in own.archetype().iter_components() {
                let info = world.components().get_info(id)?;
                let component = info.name().to_string();
                if let Some(editor) = copyable(world).find(|it| Some(it.type_id) == info.type_id())
                {
                    sendable.push((id, editor.clone()));
                } else if registry::is_games(info) {
                    if self.warned_of.insert(component.clone()) {
                        warn!(
                            component,
                            "a character with this component sees nothing under an Audience::Rule \
                             across a border; persist, replicate or carry it, and give it no hooks"
                        );
                    }
                    return None;
                }
            }
            Some(sendable.into())
        };
        (self.by_archetype.entry(own.archetype().id()))
            .or_insert_with(work_out)
            .clone()
    }

    /// A ghost's entity in `copies`, brought up to date. `None` if that would lack a component.
    pub fn copy_of(&mut self, id: StableId, world: &mut World) -> Option<Entity> {
        let viewer = (self.known.get_mut(&id)).filter(|it| it.components.contains_key(BASICS))?;
        let copies = self.copies.get_or_insert_default();
        if viewer.copy.is_none() && self.spare.is_empty() {
            let spawned = unused_ids(world).filter(|&it| copies.spawn_empty_at(it).is_ok());
            self.spare.extend(spawned);
        }
        viewer.copy = viewer.copy.or_else(|| self.spare.pop());
        let mut copy = copies.entity_mut(viewer.copy?);
        while let Some(name) = viewer.stale.first() {
            let bytes = viewer.components.get(name).cloned();
            let editor = || copyable(world).find(|it| it.descriptor.full_name() == name);
            match bytes {
                Some(bytes) if name == BASICS => Basics::decode(bytes).ok()?.put_on(id, &mut copy),
                Some(bytes) => {
                    let editor = editor()?;
                    let message = DynamicMessage::decode(editor.descriptor.clone(), bytes).ok()?;
                    (editor.set)(&mut copy, &message);
                }
                None => _ = editor().map(|it| (it.remove)(&mut copy)),
            }
            viewer.stale.pop_first();
        }
        Some(copy.id())
    }
}

fn copyable(world: &World) -> impl Iterator<Item = &Arc<Editor>> {
    registry::editors(world).filter(|it| it.is_copyable)
}

/// Ids that no entity of the world has had or will have, so that a rule takes no copy for one of those.
fn unused_ids(world: &mut World) -> impl Iterator<Item = Entity> {
    let (allocator, mut fresh, mut used) = (world.entity_allocator_mut(), Vec::new(), Vec::new());
    while fresh.len() < IDS_AT_ONCE {
        match allocator.alloc() {
            id if id.generation() == EntityGeneration::FIRST => fresh.push(id),
            id => used.push(id),
        }
    }
    allocator.free_many(&used);
    fresh.into_iter()
}
