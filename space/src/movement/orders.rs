//! What clients ask their characters to do.

use std::collections::BTreeMap;

use bevy_app::{App, PreUpdate};
use bevy_ecs::prelude::*;
use evershard_protocol::{
    proto::{
        Described,
        builtin::{MoveTo, Steer, Stop, WalkPath},
        world::problem,
    },
    terrain::{MAX_WAYPOINTS, PathError, Point},
};

use super::{Goal, Moving, Path, Steering, WalkEnded};
use crate::{
    basics::{Character, Disconnected, Leaving},
    replication::{Call, Origin, Outgoing, ReplicationAppExt, RpcRules},
    world::links::Links,
};

/// What a character is told to do. With nothing, it stands.
#[derive(Clone, Default, PartialEq)]
struct Order {
    goal: Option<Goal>,
    path: Option<Path>,
    steering: Option<Steering>,
}

type Orders<'w, 's> = Query<
    'w,
    's,
    (
        Option<&'static Goal>,
        Option<&'static Path>,
        Option<&'static Steering>,
    ),
>;

impl Order {
    fn of(entity: Entity, orders: &Orders) -> Self {
        let (goal, path, steering) = orders.get(entity).unwrap_or_default();
        Self {
            goal: goal.copied(),
            path: path.cloned(),
            steering: steering.copied(),
        }
    }

    fn give(&self, mut entity: EntityCommands) {
        entity.remove::<Moving>();
        if let Some(goal) = self.goal {
            entity.insert(goal);
        }
        if let Some(path) = &self.path {
            entity.insert(path.clone());
        }
        if let Some(steering) = self.steering {
            entity.insert(steering);
        }
    }
}

/// The orders of this tick, which gameplay may yet refuse.
#[derive(Resource, Default)]
pub(super) struct Obeyed(BTreeMap<Entity, Asked>);

struct Asked {
    before: Order,
    /// By their calls' numbers.
    orders: BTreeMap<u64, (Origin, Order)>,
}

/// Of a character's orders in one tick, only the last counts.
fn obey(
    (mut moves, mut paths): (MessageReader<Call<MoveTo>>, MessageReader<Call<WalkPath>>),
    (mut steers, mut stops): (MessageReader<Call<Steer>>, MessageReader<Call<Stop>>),
    (mut obeyed, current): (ResMut<Obeyed>, Orders),
    mut ended: MessageWriter<WalkEnded>,
    mut commands: Commands,
) {
    let mut note = |caller: Entity, origin: Origin, order: Order| {
        let asked = obeyed.0.entry(caller).or_insert_with(|| Asked {
            before: Order::of(caller, &current),
            orders: BTreeMap::new(),
        });
        asked.orders.insert(origin.number, (origin, order));
    };
    for call in moves.read() {
        let goal = Some(Goal(Point::new(call.x, call.z)));
        note(
            call.caller,
            call.origin,
            Order {
                goal,
                ..Order::default()
            },
        );
    }
    for call in paths.read() {
        // One too many is enough to have it refused.
        let waypoints = call.waypoints.iter().take(MAX_WAYPOINTS + 1);
        let path = Some(Path::new(waypoints.map(|it| Point::new(it.x, it.z))));
        note(
            call.caller,
            call.origin,
            Order {
                path,
                ..Order::default()
            },
        );
    }
    for call in steers.read() {
        let direction = Point::new(call.dx, call.dz);
        if !direction.is_finite() {
            ended.write(WalkEnded {
                entity: call.caller,
                result: Err(PathError::NotFinite),
            });
        }
        let moves = direction.is_finite() && direction != Point::default();
        let steering = moves.then_some(Steering(direction));
        note(
            call.caller,
            call.origin,
            Order {
                steering,
                ..Order::default()
            },
        );
    }
    for call in stops.read() {
        note(call.caller, call.origin, Order::default());
    }
    for (&entity, asked) in &obeyed.0 {
        if let Some((_, order)) = asked.orders.values().next_back() {
            order.give(commands.entity(entity));
        }
    }
}

/// A refused order is as if it had not come, unless gameplay has given one of its own since.
pub(super) fn undo_refused(
    (mut obeyed, current): (ResMut<Obeyed>, Orders),
    outgoing: Res<Outgoing>,
    mut commands: Commands,
) {
    for (entity, Asked { before, orders }) in std::mem::take(&mut obeyed.0) {
        let mut newest_first = orders.values().rev();
        if let Some((origin, last)) = newest_first.next()
            && outgoing.has_refused(origin)
            && *last == Order::of(entity, &current)
        {
            let allowed = newest_first.find(|(origin, _)| !outgoing.has_refused(origin));
            let order = allowed.map_or(&before, |(_, order)| order);
            order.give(commands.entity(entity));
        }
    }
}

/// Steering has no end of its own, and nobody is left to give it one.
fn stop_the_absent(
    mut gone: MessageReader<Disconnected>,
    mut leaving: MessageReader<Leaving>,
    mut obeyed: ResMut<Obeyed>,
    mut commands: Commands,
) {
    for gone in gone.read() {
        obeyed.0.remove(&gone.entity);
        commands.entity(gone.entity).try_remove::<Steering>();
    }
    for leaving in leaving.read() {
        commands.entity(leaving.entity).try_remove::<Moving>();
    }
}

pub(super) fn report_failures(
    mut ended: MessageReader<WalkEnded>,
    characters: Query<&Character>,
    mut links: ResMut<Links>,
) {
    for ended in ended.read() {
        if let (Err(error), Ok(character)) = (ended.result, characters.get(ended.entity)) {
            links.report(character.id(), problem::Kind::Movement, error.to_string());
        }
    }
}

pub(super) fn add(app: &mut App) {
    fn rules<T: Described>() -> RpcRules<T> {
        RpcRules::new().world_bound().movement()
    }
    app.init_resource::<Obeyed>()
        .accept_with(rules::<MoveTo>())
        .accept_with(rules::<WalkPath>())
        .accept_with(rules::<Steer>())
        .accept_with(rules::<Stop>())
        .add_systems(PreUpdate, (obey, stop_the_absent).chain());
}
