//! Evershard's own components of an entity, as one message for another region.

use evershard_kernel::prelude::*;
use evershard_protocol::proto::builtin::MoveTo3d;

use crate::base::{
    Audience, ByteBudget, Facing, Flying, Goal, Hitbox, InTeam, Orientation, Owner, Party, Path,
    Position, Priority, Rewind, Speed, Steering, Timers, Transient,
};

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct BuiltIns {
    #[prost(message, optional, tag = "1")]
    position: Option<MoveTo3d>,
    #[prost(float, optional, tag = "2")]
    yaw: Option<f32>,
    /// A quaternion, or empty.
    #[prost(float, repeated, tag = "3")]
    orientation: Vec<f32>,
    #[prost(bool, tag = "4")]
    flying: bool,
    #[prost(float, optional, tag = "5")]
    speed: Option<f32>,
    #[prost(message, optional, tag = "6")]
    goal: Option<MoveTo3d>,
    #[prost(message, repeated, tag = "7")]
    waypoints: Vec<MoveTo3d>,
    #[prost(bool, tag = "8")]
    is_route: bool,
    #[prost(message, optional, tag = "9")]
    steering: Option<MoveTo3d>,
    #[prost(message, optional, tag = "10")]
    timers: Option<Timers>,
    #[prost(uint64, optional, tag = "11")]
    owner: Option<u64>,
    #[prost(string, optional, tag = "12")]
    team: Option<String>,
    #[prost(string, optional, tag = "13")]
    party: Option<String>,
    /// As `Audience::number` gives it.
    #[prost(uint32, optional, tag = "14")]
    audience: Option<u32>,
    #[prost(float, optional, tag = "15")]
    priority: Option<f32>,
    #[prost(uint32, optional, tag = "16")]
    byte_budget: Option<u32>,
    /// Its radius and its height, or empty.
    #[prost(float, repeated, tag = "17")]
    hitbox: Vec<f32>,
    #[prost(bool, tag = "18")]
    rewinds: bool,
    #[prost(bool, tag = "19")]
    pub transient: bool,
}

impl BuiltIns {
    pub fn of(entity: EntityRef) -> Self {
        let path = entity.get::<Path>();
        let waypoints = path.into_iter().flat_map(Path::remaining);
        let orientation = entity.get().map(|&it: &Orientation| <[f32; 4]>::from(it));
        let hitbox = entity.get().map(|it: &Hitbox| [it.radius, it.height]);
        Self {
            position: entity.get().map(|it: &Position| it.point().into()),
            yaw: entity.get().map(|it: &Facing| it.yaw),
            orientation: orientation.into_iter().flatten().collect(),
            flying: entity.contains::<Flying>(),
            speed: entity.get().map(|it: &Speed| it.0),
            goal: entity.get().map(|it: &Goal| it.0.into()),
            waypoints: waypoints.map(|&it| it.into()).collect(),
            is_route: path.is_some_and(|it| it.is_route),
            steering: entity.get().map(|it: &Steering| it.0.into()),
            timers: entity.get().cloned(),
            owner: entity.get().map(|it: &Owner| it.0.id),
            team: entity.get().map(|it: &InTeam| it.name().to_owned()),
            party: entity.get().map(|it: &Party| it.0.clone()),
            audience: entity.get().map(|it: &Audience| it.number()),
            priority: entity.get().map(|it: &Priority| it.0),
            byte_budget: entity.get().map(|it: &ByteBudget| it.0),
            hitbox: hitbox.into_iter().flatten().collect(),
            rewinds: entity.contains::<Rewind>(),
            transient: entity.contains::<Transient>(),
        }
    }

    /// Leaves the entity those that this lacks.
    pub fn add_to(self, entity: &mut EntityWorldMut) {
        self.write(Writer {
            entity,
            removes: false,
        });
    }

    /// Leaves the entity none that this lacks.
    pub fn set_on(self, entity: &mut EntityWorldMut) {
        self.write(Writer {
            entity,
            removes: true,
        });
    }

    fn write(self, mut to: Writer) {
        let mut path = Path::new(self.waypoints.into_iter().map(Point::from));
        path.is_route = self.is_route;
        let orientation = <[f32; 4]>::try_from(self.orientation).ok();
        let hitbox = self.hitbox.first_chunk();
        to.put(self.position.map(|it| Position::from(Point::from(it))));
        to.put(self.yaw.map(|yaw| Facing { yaw }));
        to.put(orientation.map(Orientation::from));
        to.put(self.flying.then_some(Flying));
        to.put(self.speed.map(Speed));
        to.put(self.goal.map(|it| Goal(it.into())));
        to.put(Some(path).filter(|it| !it.remaining().is_empty()));
        to.put(self.steering.map(|it| Steering(it.into())));
        to.put(self.timers);
        to.put(self.owner.map(|id| Owner(StableId { id })));
        to.put(self.team.as_deref().map(InTeam::new));
        to.put(self.party.map(Party));
        to.put(self.audience.map(Audience::from_number));
        to.put(self.priority.map(Priority));
        to.put(self.byte_budget.map(ByteBudget));
        to.put(hitbox.map(|&[radius, height]| Hitbox { radius, height }));
        to.put(self.rewinds.then(Rewind::default));
        to.put(self.transient.then_some(Transient));
    }
}

struct Writer<'a, 'w> {
    entity: &'a mut EntityWorldMut<'w>,
    removes: bool,
}

impl Writer<'_, '_> {
    fn put<C: Component>(&mut self, component: Option<C>) {
        match component {
            Some(component) => _ = self.entity.insert(component),
            None if self.removes => _ = self.entity.remove::<C>(),
            None => {}
        }
    }
}
