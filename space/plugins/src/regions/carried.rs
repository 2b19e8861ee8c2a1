//! What an entity takes across a border besides its saved sections: how it moves, who may see it,
//! what it follows, and the game's components that are protobuf messages.

use std::collections::BTreeMap;

use evershard_protocol::regions::Region;
use prost::Message;
use prost_reflect::DynamicMessage;

use crate::{
    base::registry::{Editor, editors},
    prelude::*,
};

/// The section that a [`Crossing`] is. The next world takes it off.
pub(super) const SECTION: &str = evershard_protocol::regions::sections::CROSSING;

#[derive(Clone, PartialEq, Message)]
pub(super) struct Crossing {
    #[prost(string, tag = "1")]
    pub map: String,
    #[prost(message, required, tag = "2")]
    pub from: Region,
    #[prost(uint64, tag = "3")]
    pub world: u64,
    #[prost(uint64, tag = "4")]
    pub epoch: u64,
    /// The entity's last tick there, and the wall clock then.
    #[prost(uint64, tag = "5")]
    pub tick: u64,
    #[prost(uint64, tag = "6")]
    pub time: u64,
    #[prost(message, required, tag = "7")]
    pub entity: Carried,
    /// These two are for a character.
    #[prost(message, repeated, tag = "8")]
    pub followers: Vec<Carried>,
    #[prost(message, repeated, tag = "9")]
    pub heard: Vec<HeardUpTo>,
}

impl Crossing {
    pub fn of(info: &WorldInfo, entity: Carried) -> Self {
        Self {
            map: info.row.map.clone(),
            from: info.region().unwrap_or_default(),
            world: info.row.id,
            epoch: info.row.epoch,
            tick: info.tick(),
            time: info.clock.peek(),
            entity,
            ..Self::default()
        }
    }
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Carried {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, optional, tag = "2")]
    pub parent: Option<u64>,
    #[prost(message, required, tag = "3")]
    pub built_ins: BuiltIns,
    /// Those of single components, by their full names, as `Audience::number` gives them.
    #[prost(btree_map = "string, uint32", tag = "4")]
    audiences: BTreeMap<String, u32>,
    /// By full name. Those that its sections have are left out.
    #[prost(btree_map = "string, bytes", tag = "5")]
    components: BTreeMap<String, Vec<u8>>,
    /// By the name of each one's [`SubscriptionType`].
    #[prost(btree_map = "string, message", tag = "6")]
    subscriptions: BTreeMap<String, Subscription>,
}

#[derive(Clone, PartialEq, Message)]
struct Subscription {
    #[prost(string, repeated, tag = "1")]
    names: Vec<String>,
}

/// Whether a game's rule decides who sees this one entity, or a part of it.
pub(super) fn has_rule(entity: EntityRef, world: &World) -> bool {
    let of_parts = world.resource::<Declarations>().iter::<AudienceEditor>();
    let mut all = (of_parts.filter_map(|it| (it.get)(entity))).chain(entity.get().copied());
    all.any(|it| matches!(it, Audience::Rule(_)))
}

impl Carried {
    pub fn of(world: &World, entity: Entity) -> Self {
        let (id_of, entity) = (
            |it| world.resource::<IdRegistry>().id_of(it),
            world.entity(entity),
        );
        let declarations = world.resource::<Declarations>();
        let audiences = declarations.iter::<AudienceEditor>();
        let is_saved = |editor: &Editor| {
            let mut types = declarations
                .iter::<SectionType>()
                .filter(|_| is_saving(world));
            let own = types.find(|it| it.component_type() == Some(editor.type_id));
            (own.zip(entity.get::<Sections>()))
                .is_some_and(|(own, all)| all.get(&own.name).is_some())
        };
        let unsaved = editors(world).filter(|it| (it.has)(entity) && !is_saved(it));
        let components = unsaved.filter_map(|editor| {
            let mut message = DynamicMessage::new(editor.descriptor.clone());
            (editor.get)(entity, &mut message)?;
            Some((
                editor.descriptor.full_name().to_owned(),
                foreign::encode(&message),
            ))
        });
        let subscriptions = declarations.iter::<SubscriptionType>().filter_map(|it| {
            let names = (it.get)(entity)?;
            Some((it.name.clone(), Subscription { names }))
        });
        Self {
            id: id_of(entity.id()).unwrap_or_default().id,
            parent: entity
                .get()
                .and_then(|it: &ChildOf| id_of(it.parent()))
                .map(|it| it.id),
            built_ins: BuiltIns::of(entity),
            audiences: (audiences
                .filter_map(|it| Some((it.name.clone(), (it.get)(entity)?.number()))))
            .collect(),
            components: components.collect(),
            subscriptions: subscriptions.collect(),
        }
    }

    /// A component that no plugin here knows is dropped.
    pub fn put_on(self, entity: &mut EntityWorldMut) {
        self.built_ins.add_to(entity);
        for (name, bytes) in self.components {
            let editor = editors(entity.world()).find(|it| it.descriptor.full_name() == name);
            if let Some(editor) = editor.cloned()
                && let Ok(message) = DynamicMessage::decode(editor.descriptor.clone(), &*bytes)
            {
                (editor.set)(entity, &message);
            }
        }
        for (name, Subscription { names }) in self.subscriptions {
            let mut all = entity.resource::<Declarations>().iter::<SubscriptionType>();
            let set = all.find(|it| it.name == name).map(|it| it.set);
            drop(all);
            set.inspect(|set| set(entity, names));
        }
        for (name, number) in self.audiences {
            let mut all = entity.resource::<Declarations>().iter::<AudienceEditor>();
            let set = all.find(|it| it.name == name).map(|it| it.set);
            drop(all);
            set.inspect(|set| set(entity, Audience::from_number(number)));
        }
    }
}
