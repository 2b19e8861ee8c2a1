//! Named countdowns that are saved, and that run only while their world does.

use std::{
    collections::BTreeMap,
    ops::{Deref, DerefMut},
    time::Duration,
};

use bevy_time::{Time, check_delayed_command_queues};
use evershard_kernel::{actor::ActorState, prelude::*};

use super::SectionType;

/// An entity's timers. They are saved with it, and a character's go with it from world to world.
#[derive(Component, Clone, PartialEq, prost::Message)]
pub struct Timers {
    #[prost(btree_map = "string, message", tag = "1")]
    running: BTreeMap<String, Countdown>,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
struct Countdown {
    #[prost(uint64, tag = "1")]
    nanos_left: u64,
    /// 0 if it fires once.
    #[prost(uint64, tag = "2")]
    nanos_between: u64,
}

/// The world's own [`Timers`].
#[derive(Default)]
pub struct WorldTimers(Timers);

table_resource!(WorldTimers);

/// A timer has run out.
#[derive(Message, Clone, Debug, PartialEq, Eq)]
pub struct TimerFired {
    /// Its name.
    pub name: String,
    /// Whose it is; `None` for one of the [`WorldTimers`].
    pub entity: Option<Entity>,
}

impl Timers {
    /// One timer, for a new entity.
    pub fn once(name: impl Into<String>, after: Duration) -> Self {
        let mut timers = Self::default();
        timers.start(name, after);
        timers
    }

    /// Fires once, replacing any timer of this name.
    pub fn start(&mut self, name: impl Into<String>, after: Duration) {
        let countdown = Countdown {
            nanos_left: nanos(after),
            nanos_between: 0,
        };
        self.running.insert(name.into(), countdown);
    }

    /// Fires again and again, at most once a tick. One that is running keeps its time left, up to
    /// `every`, so `Startup` can call this after every reload.
    pub fn repeat(&mut self, name: impl Into<String>, every: Duration) {
        let every = nanos(every).max(1);
        let fresh = Countdown {
            nanos_left: every,
            nanos_between: every,
        };
        let countdown = self.running.entry(name.into()).or_insert(fresh);
        countdown.nanos_left = countdown.nanos_left.min(every);
        countdown.nanos_between = every;
    }

    /// Stops a timer, if it is running.
    pub fn cancel(&mut self, name: &str) {
        self.running.remove(name);
    }

    /// The time until a timer fires, if it is running.
    pub fn left(&self, name: &str) -> Option<Duration> {
        Some(Duration::from_nanos(self.running.get(name)?.nanos_left))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.running.keys().map(String::as_str)
    }

    /// Keeps an actor running until the first of them fires. It is loaded again by then, too, if its
    /// space dies.
    pub(crate) fn keep_awake(&self, actor: &mut ActorState, now: u64) {
        if let Some(nanos) = self.running.values().map(|it| it.nanos_left).min() {
            let due = now + nanos.div_ceil(1_000_000);
            actor.stay_awake_for(due);
            actor.wake_at(due);
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.running.len()
    }

    /// Makes a timer that has just fired fire again at the next tick.
    pub(crate) fn make_due(&mut self, name: String) {
        self.running.entry(name).or_default().nanos_left = 0;
    }

    pub(crate) fn advance(&mut self, step: Duration, mut fire: impl FnMut(&str)) {
        let step = nanos(step);
        self.running.retain(|name, countdown| {
            if countdown.nanos_left > step {
                countdown.nanos_left -= step;
                return true;
            }
            fire(name);
            let next = countdown.nanos_left.saturating_add(countdown.nanos_between);
            countdown.nanos_left = next.saturating_sub(step);
            countdown.nanos_between > 0
        });
    }
}

impl Deref for WorldTimers {
    type Target = Timers;

    fn deref(&self) -> &Timers {
        &self.0
    }
}

impl DerefMut for WorldTimers {
    fn deref_mut(&mut self) -> &mut Timers {
        &mut self.0
    }
}

fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

fn count_down(
    time: Res<Time>,
    mut of_world: ResMut<WorldTimers>,
    mut of_entities: Query<(Entity, &mut Timers)>,
    mut commands: Commands,
) {
    let mut advance = |timers: &mut Timers, entity| {
        timers.advance(time.delta(), |name| {
            let name = name.to_owned();
            let fired = TimerFired { name, entity };
            commands.queue(|world: &mut World| write_on_demand(world, fired));
        });
    };
    if !of_world.running.is_empty() {
        advance(&mut of_world, None);
    }
    for (entity, mut timers) in &mut of_entities {
        if !timers.running.is_empty() {
            advance(&mut timers, Some(entity));
        }
    }
}

fn keep_actor_awake(
    (info, of_world): (Res<WorldInfo>, Res<WorldTimers>),
    of_entities: Query<&Timers>,
    mut actor: ResMut<ActorState>,
) {
    for timers in of_entities.iter().chain([&of_world.0]) {
        timers.keep_awake(&mut actor, info.clock.peek());
    }
}

pub(super) fn add(app: &mut App) {
    if app.world().resource::<WorldInfo>().is_actor() {
        app.add_systems(Phase::Save, keep_actor_awake);
    }
    add_on_demand::<TimerFired>(app);
    app.init_resource::<WorldTimers>()
        .add_systems(PreUpdate, (count_down, check_delayed_command_queues));
    let of_entities = SectionType::companion("evershard.timers", Timers::clone, |timers| timers);
    of_entities.on_characters().declare(app);
    let save = |timers: &WorldTimers| timers.0.clone();
    SectionType::built_in_resource("evershard.world-timers", save, WorldTimers).declare(app);
}
