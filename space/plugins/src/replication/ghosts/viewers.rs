//! Copies of the neighbours' characters, for a game's rules to be asked about.
//!
//! A rule takes two entities, and only its subject's region is sure to have the function. So while a
//! region has anything under a rule, its characters' components go to the neighbours with their ghosts.
//! The copies are in a Bevy world of their own, where no query and no observer finds them.

use std::{
    any::TypeId,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bevy_ecs::{
    archetype::ArchetypeId,
    component::{ComponentId, ComponentInfo},
    entity::EntityGeneration,
};
use bytes::Bytes;
use evershard_protocol::{ids::AccountId, proto::builtin::MoveTo3d};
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
    #[prost(string, optional, tag = "4")]
    team: Option<String>,
    #[prost(string, optional, tag = "5")]
    party: Option<String>,
    #[prost(message, optional, tag = "6")]
    position: Option<MoveTo3d>,
    #[prost(float, optional, tag = "7")]
    yaw: Option<f32>,
    /// A quaternion, or empty.
    #[prost(float, repeated, tag = "8")]
    orientation: Vec<f32>,
    #[prost(bool, tag = "9")]
    flying: bool,
    #[prost(float, optional, tag = "10")]
    speed: Option<f32>,
}

impl Basics {
    fn of(entity: EntityRef) -> Option<Self> {
        let orientation = entity.get().map(|&it: &Orientation| <[f32; 4]>::from(it));
        Some(Self {
            account: entity.get::<Character>()?.account().0,
            online: entity.contains::<Online>(),
            roles: entity.get::<Roles>().cloned().unwrap_or_default().0,
            team: entity.get().map(|it: &InTeam| it.name().to_owned()),
            party: entity.get().map(|it: &Party| it.0.clone()),
            position: entity.get().map(|it: &Position| it.point().into()),
            yaw: entity.get().map(|it: &Facing| it.yaw),
            orientation: orientation.into_iter().flatten().collect(),
            flying: entity.contains::<Flying>(),
            speed: entity.get().map(|it: &Speed| it.0),
        })
    }

    fn put_on(self, id: StableId, copy: &mut EntityWorldMut) {
        fn set<C: Component>(copy: &mut EntityWorldMut, component: Option<C>) {
            match component {
                Some(component) => copy.insert(component),
                None => copy.remove::<C>(),
            };
        }
        let character = Character::new(CharacterId(id.id), AccountId(self.account));
        copy.insert((character, Owner(id), Roles(self.roles)));
        let orientation = <[f32; 4]>::try_from(self.orientation).ok();
        set(copy, self.online.then_some(Online));
        set(copy, self.team.as_deref().map(InTeam::new));
        set(copy, self.party.map(Party));
        set(copy, self.position.map(Point::from).map(Position::from));
        set(copy, self.yaw.map(|yaw| Facing { yaw }));
        set(copy, orientation.map(Orientation::from));
        set(copy, self.flying.then_some(Flying));
        set(copy, self.speed.map(Speed));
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
            let is_name = |it: &ComponentInfo| it.type_id() == Some(TypeId::of::<Name>());
            let ids = own.archetype().iter_components();
            let all = ids.filter_map(|id| Some((id, world.components().get_info(id)?)));
            let wanted = all.filter(|(_, it)| registry::is_games(it) || is_name(it));
            let with_editors = wanted.map(|(id, info)| {
                let editor = registry::editors(world).find(|it| Some(it.type_id) == info.type_id());
                let component = info.name().to_string();
                if editor.is_none() && self.warned_of.insert(component.clone()) {
                    warn!(
                        component,
                        "a character with this component sees nothing under an Audience::Rule \
                         across a border; persist, replicate or carry it"
                    );
                }
                Some((id, editor?.clone()))
            });
            with_editors.collect()
        };
        (self.by_archetype.entry(own.archetype().id()))
            .or_insert_with(work_out)
            .clone()
    }

    /// A ghost's entity in `copies`, brought up to date.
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
            let editor = || registry::editors(world).find(|it| it.descriptor.full_name() == name);
            match bytes {
                Some(bytes) if name == BASICS => Basics::decode(bytes).ok()?.put_on(id, &mut copy),
                // Without a plugin for it here, no rule here can ask for it.
                Some(bytes) => {
                    if let Some(editor) = editor() {
                        let message =
                            DynamicMessage::decode(editor.descriptor.clone(), bytes).ok()?;
                        // A hook of the game's may look for what only the real world has.
                        guarded(|| (editor.set)(&mut copy, &message)).ok()?;
                    }
                }
                None => _ = editor().map(|it| (it.remove)(&mut copy)),
            }
            viewer.stale.pop_first();
        }
        Some(copy.id())
    }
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
