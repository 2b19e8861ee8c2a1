//! What clients ask their characters to do.

use std::collections::BTreeMap;

use bevy_app::{App, PreUpdate};
use bevy_ecs::prelude::*;
use evershard_shared::{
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
    replication::{Call, ReplicationAppExt, RpcRules},
    world::links::Links,
};

enum Order {
    Goal(Goal),
    Path(Path),
    Steering(Steering),
    Stand,
}

/// Of a character's orders in one tick, only the last counts.
fn obey(
    mut moves: MessageReader<Call<MoveTo>>,
    mut paths: MessageReader<Call<WalkPath>>,
    mut steers: MessageReader<Call<Steer>>,
    mut stops: MessageReader<Call<Stop>>,
    mut ended: MessageWriter<WalkEnded>,
    mut commands: Commands,
) {
    let mut latest: BTreeMap<Entity, (u64, Order)> = BTreeMap::new();
    let mut note = |caller: Entity, number: u64, order: Order| {
        if latest.get(&caller).is_none_or(|(known, _)| *known < number) {
            latest.insert(caller, (number, order));
        }
    };
    for call in moves.read() {
        note(
            call.caller,
            call.number(),
            Order::Goal(Goal(Point::new(call.x, call.z))),
        );
    }
    for call in paths.read() {
        // One too many is enough to have it refused.
        let waypoints = call
            .waypoints
            .iter()
            .take(MAX_WAYPOINTS + 1)
            .map(|point| Point::new(point.x, point.z));
        note(
            call.caller,
            call.number(),
            Order::Path(Path::new(waypoints)),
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
        let stands = !direction.is_finite() || direction == Point::default();
        note(
            call.caller,
            call.number(),
            if stands {
                Order::Stand
            } else {
                Order::Steering(Steering(direction))
            },
        );
    }
    for call in stops.read() {
        note(call.caller, call.number(), Order::Stand);
    }
    for (entity, (_, order)) in latest {
        let mut entity = commands.entity(entity);
        entity.remove::<Moving>();
        match order {
            Order::Goal(goal) => entity.insert(goal),
            Order::Path(path) => entity.insert(path),
            Order::Steering(steering) => entity.insert(steering),
            Order::Stand => continue,
        };
    }
}

/// Steering has no end of its own, and nobody is left to give it one.
fn stop_the_absent(
    mut gone: MessageReader<Disconnected>,
    mut leaving: MessageReader<Leaving>,
    mut commands: Commands,
) {
    for gone in gone.read() {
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
    app.accept_with(rules::<MoveTo>())
        .accept_with(rules::<WalkPath>())
        .accept_with(rules::<Steer>())
        .accept_with(rules::<Stop>())
        .add_systems(PreUpdate, (obey, stop_the_absent).chain());
}
