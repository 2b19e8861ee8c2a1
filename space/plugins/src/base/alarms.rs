//! Named times on the wall clock. They are saved, and come due whether or not their owner is in play.

use std::{
    any::TypeId,
    collections::BTreeMap,
    ops::{Deref, DerefMut},
    time::Duration,
};

use evershard_kernel::{actor::ActorState, prelude::*};
use prost::Message as _;
use serde_json::Value;

use super::{
    SectionType, WallTime,
    registry::{Inspect, StateType},
};

/// The rest fire in the next ticks.
const MAX_FIRED_PER_TICK: usize = 256;
/// How long an alarm that no system handled waits to fire again.
const RETRY_DELAY: Duration = Duration::from_secs(5);
/// How often an actor is loaded for an alarm that is due, and that no running plugin accepts.
const UNACCEPTED_INTERVAL_MILLIS: u64 = 600_000;

/// An entity's alarms. They are saved with it. A character's go with it from world to world, and one
/// that comes due while it is offline fires when it next enters.
#[derive(Component, Clone, PartialEq, prost::Message)]
pub struct Alarms {
    #[prost(btree_map = "string, uint64", tag = "1")]
    times: BTreeMap<String, u64>,
}

/// The world's own [`Alarms`]. An actor has them, and so has a world in which a plugin has called
/// [`accept_alarms`](AlarmAppExt::accept_alarms). A closed actor is loaded for one; a closed map is not.
#[derive(Default)]
pub struct WorldAlarms(Alarms);

table_resource!(WorldAlarms);

/// An alarm has come due, and is no longer set. Act on it in this tick: what you then change is saved
/// together with its firing, so it fires exactly once. If the system that reads it in the plugin that
/// accepts it is skipped, or returns an error before changing anything, it is set again for 5 s later.
/// Every reader sees all of a world's alarms, so go by the name.
#[derive(Message, Clone, Debug, PartialEq, Eq)]
pub struct AlarmFired {
    /// Its name.
    pub name: String,
    /// Whose it is; `None` for one of the [`WorldAlarms`].
    pub entity: Option<Entity>,
    /// The time that it was set for, which may be long past.
    pub at: WallTime,
}

/// Adds alarms to an [`App`].
pub trait AlarmAppExt {
    /// Has the alarms with this name fire in this world, as [`AlarmFired`] messages, and those whose
    /// name is this, a colon and anything else. An alarm waits for a world that accepts it.
    fn accept_alarms(&mut self, name: &str) -> &mut Self;
}

impl AlarmAppExt for App {
    fn accept_alarms(&mut self, name: &str) -> &mut Self {
        assert!(
            !name.contains(':'),
            "accept {name:?} by the part before its colon"
        );
        declare(self, key(name), "", ());
        let acceptor = Acceptor(key(name), building_plugin(self));
        declare_another(self, "an alarm", acceptor);
        // Only here, so that the hashes in a recording of any other world do not depend on them.
        StateType::component::<Alarms>("Alarms", |it, reader| reader(it)).declare(self, "Alarms");
        let of_world =
            StateType::resource::<WorldAlarms>("WorldAlarms", |it, reader| reader(&it.0));
        of_world.declare(self, "WorldAlarms");
        self.init_resource::<WorldAlarms>()
            .add_message::<AlarmFired>()
    }
}

/// An alarm's [`key`], and a plugin that accepts it.
struct Acceptor(String, String);

fn key(name: &str) -> String {
    format!("the alarm `{}`", name.split(':').next().unwrap_or(name))
}

pub(crate) fn accepts_alarm(declarations: &Declarations, name: &str) -> bool {
    declarations.get::<()>(&key(name)).is_some()
}

impl Alarms {
    /// One alarm, for a new entity.
    pub fn at(name: impl Into<String>, time: WallTime) -> Self {
        let mut alarms = Self::default();
        alarms.set(name, time);
        alarms
    }

    /// Sets an alarm, replacing any of this name. One in the past fires at the next tick.
    pub fn set(&mut self, name: impl Into<String>, time: WallTime) {
        self.times.insert(name.into(), time.unix_millis());
    }

    /// Removes an alarm, if it is set.
    pub fn cancel(&mut self, name: &str) {
        self.times.remove(name);
    }

    /// The time that an alarm is set for, if it is set.
    pub fn get(&self, name: &str) -> Option<WallTime> {
        self.times
            .get(name)
            .copied()
            .map(WallTime::from_unix_millis)
    }

    pub(crate) fn count(&self) -> usize {
        self.times.len()
    }

    /// Every alarm that is set, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, WallTime)> {
        (self.times.iter()).map(|(name, &time)| (name.as_str(), WallTime::from_unix_millis(time)))
    }
}

impl Deref for WorldAlarms {
    type Target = Alarms;

    fn deref(&self) -> &Alarms {
        &self.0
    }
}

impl DerefMut for WorldAlarms {
    fn deref_mut(&mut self) -> &mut Alarms {
        &mut self.0
    }
}

impl Inspect for Alarms {
    fn encode(&self, bytes: &mut Vec<u8>) {
        self.encode_raw(bytes);
    }

    /// Milliseconds of Unix time, by name.
    fn to_json(&self) -> Value {
        self.times
            .iter()
            .map(|(name, &time)| (name, time))
            .collect()
    }
}

/// An entity's alarms, or with `None` the world's, if it has any.
pub(crate) fn alarms_of(world: &mut World, owner: Option<Entity>) -> Option<&mut Alarms> {
    match owner {
        Some(entity) => world.get_mut(entity).map(Mut::into_inner),
        None => Some(&mut world.get_resource_mut::<WorldAlarms>()?.into_inner().0),
    }
}

/// This tick's, for a handler that is no system.
pub(crate) fn fired_alarms(world: &World) -> Vec<(handlers::DeliveryId, AlarmFired)> {
    let Some(queue) = world.get_resource::<Messages<AlarmFired>>() else {
        return Vec::new();
    };
    let current = queue.iter_current_update_messages();
    let first_id = queue.oldest_message_count() + queue.len() - current.len();
    let ids = (first_id..).map(|id| (TypeId::of::<AlarmFired>(), id));
    ids.zip(current.cloned()).collect()
}

impl handlers::Delivery for AlarmFired {
    const IS_RETRIED: bool = true;

    fn subject(&self) -> Entity {
        self.entity.unwrap_or(Entity::PLACEHOLDER)
    }

    fn plugins(&self, world: &World) -> Option<Vec<String>> {
        let (key, all) = (
            key(&self.name),
            world.resource::<Declarations>().iter::<Acceptor>(),
        );
        Some(
            all.filter(|it| it.0 == key)
                .map(|it| it.1.clone())
                .collect(),
        )
    }

    fn withdraw(world: &mut World, queue: &Messages<Self>, ids: &[usize]) {
        let now = WallTime::from_unix_millis(world.resource::<WorldInfo>().clock.read());
        for (fired, _) in ids.iter().filter_map(|&id| queue.get_message(id)) {
            if let Some(alarms) = alarms_of(world, fired.entity)
                && alarms.get(&fired.name).is_none()
            {
                alarms.set(&fired.name, now + RETRY_DELAY);
            }
        }
    }
}

/// Every alarm that is set, with its owner.
fn all<'a>(
    of_world: &'a Option<Res<WorldAlarms>>,
    of_entities: &'a Query<(Entity, &Alarms)>,
) -> impl Iterator<Item = (WallTime, &'a str, Option<Entity>)> {
    let of_entities = of_entities.iter().map(|(entity, it)| (Some(entity), it));
    let owners = of_world.iter().map(|it| (None, &it.0)).chain(of_entities);
    owners.flat_map(|(owner, alarms)| alarms.iter().map(move |(name, at)| (at, name, owner)))
}

fn fire(
    info: Res<WorldInfo>,
    declarations: Res<Declarations>,
    of_world: Option<Res<WorldAlarms>>,
    of_entities: Query<(Entity, &Alarms)>,
    mut commands: Commands,
) {
    let now = WallTime::from_unix_millis(info.clock.peek());
    let due = all(&of_world, &of_entities).filter(|(at, ..)| *at <= now);
    let mut due: Vec<_> = due
        .filter(|it| accepts_alarm(&declarations, it.1))
        .collect();
    due.sort_by_key(|(at, ..)| *at);
    for (at, name, entity) in due.into_iter().take(MAX_FIRED_PER_TICK) {
        let name = name.to_owned();
        commands.queue(move |world: &mut World| {
            if let Some(alarms) = alarms_of(world, entity) {
                alarms.cancel(&name);
                handlers::deliver(world, AlarmFired { name, entity, at });
            }
        });
    }
}

fn ask_to_be_woken(
    (info, declarations): (Res<WorldInfo>, Res<Declarations>),
    of_world: Option<Res<WorldAlarms>>,
    of_entities: Query<(Entity, &Alarms)>,
    mut actor: ResMut<ActorState>,
) {
    let now = info.clock.peek();
    for (at, name, _) in all(&of_world, &of_entities) {
        actor.wake_at(match at.unix_millis() {
            at if at > now || accepts_alarm(&declarations, name) => at,
            _ => (now + 1).next_multiple_of(UNACCEPTED_INTERVAL_MILLIS),
        });
    }
}

pub(super) fn add(app: &mut App) {
    app.add_systems(PreUpdate, fire);
    let of_entities = SectionType::companion("evershard.alarms", Alarms::clone, |alarms| alarms);
    of_entities.on_characters().declare(app);
    let save = |alarms: &WorldAlarms| alarms.0.clone();
    SectionType::built_in_resource("evershard.world-alarms", save, WorldAlarms).declare(app);
    if app.world().resource::<WorldInfo>().is_actor() {
        (app.init_resource::<WorldAlarms>()).add_systems(Phase::Save, ask_to_be_woken);
    }
}
