//! What an entity takes across a border besides its saved sections: how it moves, who may see it,
//! what it follows, and the game's components that are protobuf messages.

use std::collections::BTreeMap;

use evershard_protocol::{proto::builtin::MoveTo3d, regions::Region};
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
    #[prost(message, optional, tag = "3")]
    position: Option<MoveTo3d>,
    #[prost(float, optional, tag = "4")]
    yaw: Option<f32>,
    /// A quaternion, or empty.
    #[prost(float, repeated, tag = "5")]
    orientation: Vec<f32>,
    #[prost(bool, tag = "6")]
    flying: bool,
    #[prost(float, optional, tag = "7")]
    speed: Option<f32>,
    #[prost(message, optional, tag = "8")]
    goal: Option<MoveTo3d>,
    #[prost(message, repeated, tag = "9")]
    waypoints: Vec<MoveTo3d>,
    #[prost(bool, tag = "10")]
    is_route: bool,
    #[prost(message, optional, tag = "11")]
    steering: Option<MoveTo3d>,
    #[prost(message, optional, tag = "12")]
    timers: Option<Timers>,
    #[prost(uint64, optional, tag = "13")]
    owner: Option<u64>,
    #[prost(string, optional, tag = "14")]
    team: Option<String>,
    #[prost(string, optional, tag = "15")]
    party: Option<String>,
    /// As `Audience::number` gives it, or 0 for a rule.
    #[prost(uint32, optional, tag = "16")]
    audience: Option<u32>,
    /// The same for single components, by their full names.
    #[prost(btree_map = "string, uint32", tag = "17")]
    audiences: BTreeMap<String, u32>,
    #[prost(float, optional, tag = "18")]
    priority: Option<f32>,
    #[prost(uint32, optional, tag = "19")]
    byte_budget: Option<u32>,
    /// Its radius and its height, or empty.
    #[prost(float, repeated, tag = "20")]
    hitbox: Vec<f32>,
    #[prost(bool, tag = "21")]
    rewinds: bool,
    #[prost(bool, tag = "22")]
    pub transient: bool,
    /// By full name. Those that its sections have are left out.
    #[prost(btree_map = "string, bytes", tag = "23")]
    components: BTreeMap<String, Vec<u8>>,
    /// By the name of each one's [`SubscriptionType`].
    #[prost(btree_map = "string, message", tag = "24")]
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
    all.any(|it| it.number().is_none())
}

impl Carried {
    pub fn of(world: &World, entity: Entity) -> Self {
        let (id_of, entity) = (
            |it| world.resource::<IdRegistry>().id_of(it),
            world.entity(entity),
        );
        let declarations = world.resource::<Declarations>();
        let number = |audience: Audience| audience.number().unwrap_or(0);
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
        let path = entity.get::<Path>();
        Self {
            id: id_of(entity.id()).unwrap_or_default().id,
            parent: entity
                .get()
                .and_then(|it: &ChildOf| id_of(it.parent()))
                .map(|it| it.id),
            position: entity.get().map(|it: &Position| it.point().into()),
            yaw: entity.get().map(|it: &Facing| it.yaw),
            orientation: (entity.get().into_iter())
                .flat_map(|&it: &Orientation| <[f32; 4]>::from(it))
                .collect(),
            flying: entity.contains::<Flying>(),
            speed: entity.get().map(|it: &Speed| it.0),
            goal: entity.get().map(|it: &Goal| it.0.into()),
            waypoints: (path
                .into_iter()
                .flat_map(Path::remaining)
                .map(|&it| it.into()))
            .collect(),
            is_route: path.is_some_and(|it| it.is_route),
            steering: entity.get().map(|it: &Steering| it.0.into()),
            timers: entity.get().cloned(),
            owner: entity.get().map(|it: &Owner| it.0.id),
            team: entity.get().map(|it: &InTeam| it.name().to_owned()),
            party: entity.get().map(|it: &Party| it.0.clone()),
            audience: entity.get().copied().map(number),
            audiences: (audiences
                .filter_map(|it| Some((it.name.clone(), number((it.get)(entity)?)))))
            .collect(),
            priority: entity.get().map(|it: &Priority| it.0),
            byte_budget: entity.get().map(|it: &ByteBudget| it.0),
            hitbox: (entity
                .get()
                .into_iter()
                .flat_map(|it: &Hitbox| [it.radius, it.height]))
            .collect(),
            rewinds: entity.contains::<Rewind>(),
            transient: entity.contains::<Transient>(),
            components: components.collect(),
            subscriptions: subscriptions.collect(),
        }
    }

    /// A component that no plugin here knows is dropped.
    pub fn put_on(self, entity: &mut EntityWorldMut) {
        fn put(entity: &mut EntityWorldMut, component: Option<impl Component>) {
            component.into_iter().for_each(|it| _ = entity.insert(it));
        }
        let mut path = Path::new(self.waypoints.into_iter().map(Point::from));
        path.is_route = self.is_route;
        put(
            entity,
            self.position.map(|it| Position::from(Point::from(it))),
        );
        put(entity, self.yaw.map(|yaw| Facing { yaw }));
        put(
            entity,
            <[f32; 4]>::try_from(self.orientation)
                .ok()
                .map(Orientation::from),
        );
        put(entity, self.flying.then_some(Flying));
        put(entity, self.speed.map(Speed));
        put(entity, self.goal.map(|it| Goal(it.into())));
        put(entity, Some(path).filter(|it| !it.remaining().is_empty()));
        put(entity, self.steering.map(|it| Steering(it.into())));
        put(entity, self.timers);
        put(entity, self.owner.map(|id| Owner(StableId { id })));
        put(entity, self.team.as_deref().map(InTeam::new));
        put(entity, self.party.map(Party));
        put(entity, self.audience.map(Audience::from_number));
        put(entity, self.priority.map(Priority));
        put(entity, self.byte_budget.map(ByteBudget));
        put(
            entity,
            self.hitbox
                .first_chunk()
                .map(|&[radius, height]| Hitbox { radius, height }),
        );
        put(entity, self.rewinds.then(Rewind::default));
        put(entity, self.transient.then_some(Transient));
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
