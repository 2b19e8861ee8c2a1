//! Hulls, asteroids and shots. A shot is judged against where its shooter saw the target.

use std::time::Duration;

use evershard::prelude::*;

use super::{
    protos::{Asteroid, Damage, FiredBy, Gun, Hull, Kill, SetFiring, Shot, Wrecked},
    teams::are_allies,
};

pub const SHIP_HP: u32 = 100;
const SHOT_DAMAGE: u32 = 10;
const SHOT_SPEED: f32 = 20.0;
const SHOT_RANGE: u8 = 16;
const HIT_RADIUS: f32 = 0.7;
/// The furthest that a ship flies in the time that can be rewound.
const REWIND_REACH: f32 = 4.0;
const RELOAD: Duration = Duration::from_millis(400);
const REGROWTH: Duration = Duration::from_secs(30);

pub struct CombatPlugin;

impl Plugin for CombatPlugin {
    fn build(&self, app: &mut App) {
        app.replicate::<Hull>(Audience::InRange)
            .replicate::<Asteroid>(Audience::InRange)
            .replicate::<Shot>(Audience::InRange)
            .persist::<Hull>("hull")
            .carry::<Gun>()
            .carry::<FiredBy>()
            .accept::<SetFiring>()
            .accept_entity_messages::<Damage>()
            .accept_entity_messages::<Kill>()
            .add_message::<AsteroidKilled>()
            .add_systems(
                Startup,
                place_asteroids.run_if(not(any_with_component::<Asteroid>)),
            )
            .add_systems(
                Update,
                (
                    arm_ships,
                    pull_triggers,
                    hit,
                    take_damage,
                    credit_kills,
                    fire,
                    wreck,
                    run_timers,
                )
                    .chain(),
            );
    }
}

#[derive(Message)]
pub struct AsteroidKilled {
    pub by: Entity,
}

#[derive(Component)]
struct FullHull(u32);

fn place_asteroids(info: Res<WorldInfo>, mut commands: Commands) {
    let objects = info.map().objects.iter();
    for object in objects.filter(|object| object.class == "asteroid") {
        let hp = object.properties.get("hp").and_then(|hp| hp.as_int());
        let hp = hp.and_then(|hp| hp.try_into().ok()).unwrap_or(SHIP_HP);
        commands.spawn((
            Asteroid {},
            Hull { hp },
            FullHull(hp),
            // Only ships' hulls are saved. Asteroids are placed again from the map.
            Transient,
            Position::from(object.area.centre()),
        ));
    }
}

fn arm_ships(unarmed: Query<Entity, (With<Character>, Without<Gun>)>, mut commands: Commands) {
    for ship in &unarmed {
        commands
            .entity(ship)
            .insert((Gun::default(), Rewind::default()))
            .insert_if_new(Hull { hp: SHIP_HP });
    }
}

fn pull_triggers(
    mut calls: MessageReader<Call<SetFiring>>,
    mut guns: Query<&mut Gun>,
    info: Res<WorldInfo>,
) {
    for call in calls.read() {
        if let Ok(mut gun) = guns.get_mut(call.caller) {
            (gun.firing, gun.lag) = (call.firing, info.tick() - call.seen_tick());
        }
    }
}

fn fire(
    mut ships: Query<(&Character, &mut Gun, &Position, &Facing), With<Online>>,
    info: Res<WorldInfo>,
    mut commands: Commands,
) {
    for (ship, mut gun, &position, &facing) in &mut ships {
        gun.ticks_to_reload = gun.ticks_to_reload.saturating_sub(1);
        if !gun.firing || gun.ticks_to_reload > 0 {
            continue;
        }
        gun.ticks_to_reload = info.ticks_in(RELOAD);
        let (from, direction) = (position.point(), facing.direction());
        let ahead = (1..=SHOT_RANGE).map(f32::from).map(|tiles| {
            Point::xyz(
                from.x + direction.x * tiles,
                from.y,
                from.z + direction.z * tiles,
            )
        });
        let clear = ahead.take_while(|&point| info.terrain().is_clear(from, point));
        if let Some(end) = clear.last() {
            let seconds = from.distance(end) / SHOT_SPEED + 0.05;
            let flight = Timers::once("spent", Duration::from_secs_f32(seconds));
            commands.spawn((
                Shot {},
                FiredBy {
                    ship: ship.id().0,
                    lag: gun.lag,
                },
                position,
                facing,
                Path::new([end]),
                Speed(SHOT_SPEED),
                flight,
            ));
        }
    }
}

fn hit(
    shots: Query<(Entity, &Position, &FiredBy)>,
    targets: Query<(&Hull, Option<&Rewind>, Option<&InTeam>)>,
    (nearby, info, mut ids): (Res<Nearby>, Res<WorldInfo>, StableIds),
    (mut ghosts, mut commands): (Ghosts, Commands),
) {
    for (shot, at, &FiredBy { ship: by, lag }) in &shots {
        let (ship, at) = (StableId { id: by }, at.point());
        let own_team = match ids.entity(ship) {
            Some(ship) => targets.get(ship).ok().and_then(|it| it.2),
            None => ghosts.get(ship).and_then(|it| it.team.as_ref()),
        };
        let is_hit = |id: StableId, hull: &Hull, team: Option<&InTeam>, seen: Point| {
            id != ship
                && !are_allies(own_team, team)
                && hull.hp > 0
                && seen.distance_3d(at) <= HIT_RADIUS
        };
        let here = nearby
            .within(at, HIT_RADIUS + REWIND_REACH)
            .find_map(|(target, now)| {
                let (hull, past, team) = targets.get(target).ok()?;
                let seen = past.and_then(|past| past.at(info.tick().saturating_sub(lag)));
                let id = ids.of(target);
                is_hit(id, hull, team, seen.map_or(now, Position::point)).then_some(id)
            });
        // A ghost has no past, and is already a tick behind.
        let across = || {
            ghosts.within(at, HIT_RADIUS).find_map(|it| {
                is_hit(it.id, &it.get()?, it.team.as_ref(), it.position?.point()).then_some(it.id)
            })
        };
        if let Some(target) = here.or_else(across) {
            ghosts.send(
                target,
                Damage {
                    hp: SHOT_DAMAGE,
                    by,
                },
            );
            commands.entity(shot).despawn();
        }
    }
}

fn take_damage(
    mut damage: MessageReader<EntityMessage<Damage>>,
    mut hulls: Query<(&mut Hull, Has<Asteroid>)>,
    mut ghosts: Ghosts,
) {
    for damage in damage.read() {
        if let Ok((mut hull, is_asteroid)) = hulls.get_mut(damage.entity)
            && hull.hp > 0
        {
            hull.hp = hull.hp.saturating_sub(damage.hp);
            if is_asteroid && hull.hp == 0 {
                ghosts.send(StableId { id: damage.by }, Kill {});
            }
        }
    }
}

fn credit_kills(
    mut news: MessageReader<EntityMessage<Kill>>,
    mut kills: MessageWriter<AsteroidKilled>,
) {
    kills.write_batch(news.read().map(|it| AsteroidKilled { by: it.entity }));
}

/// A wrecked ship starts again at the spawn point. An asteroid is rubble until it has regrown.
fn wreck(
    mut damaged: Query<(Entity, &mut Hull, Has<Character>), Changed<Hull>>,
    (info, mut control): (Res<WorldInfo>, ResMut<WorldControl>),
    mut rpcs: Rpcs,
    mut commands: Commands,
) {
    for (entity, mut hull, is_ship) in damaged.iter_mut().filter(|(_, hull, _)| hull.hp == 0) {
        if is_ship {
            hull.hp = SHIP_HP;
            rpcs.send(To::Player(entity), Wrecked {});
            let spawn = Destination::map(&info.map().row.name).at(info.map().spawn);
            control.teleport(entity, spawn);
        } else {
            let regrowth = Timers::once("regrown", REGROWTH);
            commands.entity(entity).insert(regrowth);
        }
    }
}

fn run_timers(
    mut fired: MessageReader<TimerFired>,
    mut asteroids: Query<(&mut Hull, &FullHull)>,
    shots: Query<(), With<Shot>>,
    mut commands: Commands,
) {
    for entity in fired.read().filter_map(|timer| timer.entity) {
        if let Ok((mut hull, full)) = asteroids.get_mut(entity) {
            hull.hp = full.0;
        } else if shots.contains(entity) {
            commands.entity(entity).despawn();
        }
    }
}
