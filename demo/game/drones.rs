//! Drones, which follow their pilots from world to world.

use evershard::prelude::*;

use super::protos::{CallDrone, Drone, DroneIssued, GiveDrone, ParkDrone};

const CALL_RADIUS: f32 = 4.0;
/// How far behind its pilot a drone stays.
const GAP: f32 = 1.6;
const SPEED: Speed = Speed(7.0);
const TICKS_BETWEEN_ROUTES: u64 = 5;
const NO_DRONE: &str = "you have no drone";

pub struct DronesPlugin;

impl Plugin for DronesPlugin {
    fn build(&self, app: &mut App) {
        app.replicate::<Drone>(Audience::InRange)
            .persist::<Drone>("drone")
            .persist::<DroneIssued>("drone-issued")
            .accept::<CallDrone>()
            .accept::<ParkDrone>()
            .accept::<GiveDrone>()
            .add_systems(Update, (call, park, give, keep_up).chain());
    }
}

fn call(
    mut calls: MessageReader<Call<CallDrone>>,
    ships: Query<(&Position, Has<DroneIssued>)>,
    parked: Query<(), (With<Drone>, Without<Follows>)>,
    (nearby, mut rpcs): (Res<Nearby>, Rpcs),
    mut commands: Commands,
) -> Result {
    // Commands take effect after this system, so its query does not show this tick's launches.
    let mut launched = Vec::new();
    for call in calls.read() {
        let (&position, is_issued) = ships.get(call.caller)?;
        let mut near = nearby.within(position.point(), CALL_RADIUS);
        if let Some((drone, _)) = near.find(|(it, _)| parked.contains(*it)) {
            commands.entity(drone).insert(Follows(call.caller));
        } else if is_issued || launched.contains(&call.caller) {
            rpcs.refuse(call, "no parked drone is near");
        } else {
            commands.spawn((Drone::default(), position, SPEED, Follows(call.caller)));
            commands.entity(call.caller).insert(DroneIssued {});
            launched.push(call.caller);
        }
    }
    Ok(())
}

fn park(
    mut calls: MessageReader<Call<ParkDrone>>,
    drones: Query<(Entity, &Follows), With<Drone>>,
    (info, mut rpcs): (Res<WorldInfo>, Rpcs),
    mut commands: Commands,
) {
    for call in calls.read() {
        match drones.iter().find(|(_, follows)| follows.0 == call.caller) {
            None => rpcs.refuse(call, NO_DRONE),
            // A dungeon is deleted with all that is left in it.
            Some(_) if info.is_dungeon() => rpcs.refuse(call, "a drone parked here would be lost"),
            Some((drone, _)) => _ = commands.entity(drone).remove::<(Follows, Goal, Path)>(),
        }
    }
}

fn give(
    mut calls: MessageReader<Call<GiveDrone>>,
    drones: Query<(Entity, &Follows), With<Drone>>,
    names: Query<(Entity, &Name), With<Character>>,
    mut rpcs: Rpcs,
    mut commands: Commands,
) {
    for call in calls.read() {
        let drone = drones.iter().find(|(_, follows)| follows.0 == call.caller);
        match (drone, names.iter().find(|(_, name)| name.matches(&call.to))) {
            (None, _) => rpcs.refuse(call, NO_DRONE),
            (_, None) => rpcs.refuse(call, "no pilot of that name is here"),
            (Some((drone, _)), Some((to, _))) => _ = commands.entity(drone).insert(Follows(to)),
        }
    }
}

fn keep_up(
    mut drones: Query<(Entity, &mut Drone, &Position, Option<&Follows>, Has<Path>)>,
    pilots: Query<(&Character, &Position)>,
    info: Res<WorldInfo>,
    mut commands: Commands,
) {
    for (entity, mut drone, here, follows, is_flying) in &mut drones {
        let pilot = follows.and_then(|it| pilots.get(it.0).ok());
        drone.set_if_neq(Drone {
            pilot: pilot.map_or(0, |(it, _)| it.id().0),
        });
        let Some((_, &there)) = pilot else {
            continue;
        };
        let gap = here.point().distance_3d(there.point());
        if gap > GAP && info.tick().is_multiple_of(TICKS_BETWEEN_ROUTES) {
            commands.entity(entity).insert(Goal(there.point()));
        } else if gap <= GAP && is_flying {
            commands.entity(entity).remove::<Path>();
        }
    }
}
