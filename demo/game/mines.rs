//! Mines, which only their owner's team can see, and which stay when the owner leaves.

use evershard::prelude::*;

use super::{
    protos::{Damage, Hull, LayMine, Mine, MineTeam, Tripped},
    teams::are_allies,
};

const MAX_MINES: usize = 20;
const TRIGGER_RADIUS: f32 = 0.6;
const DAMAGE: u32 = 40;

pub struct MinesPlugin;

impl Plugin for MinesPlugin {
    fn build(&self, app: &mut App) {
        app.replicate::<Mine>(Audience::Team)
            .persist::<Mine>("mine")
            .persist::<MineTeam>("mine-team")
            .accept::<LayMine>()
            .accept_entity_messages::<Tripped>()
            .add_systems(
                Update,
                (
                    lay_mines,
                    take_sides.run_if(sides_may_differ),
                    detonate,
                    go_off,
                )
                    .chain(),
            );
    }
}

fn lay_mines(
    mut calls: MessageReader<Call<LayMine>>,
    ships: Query<(&Position, &Owner)>,
    mines: Query<&Owner, With<Mine>>,
    mut rpcs: Rpcs,
    mut commands: Commands,
) {
    let mut new: Vec<Owner> = Vec::new();
    for call in calls.read() {
        let Ok((&position, &owner)) = ships.get(call.caller) else {
            continue;
        };
        let laid = mines.iter().chain(&new).filter(|&&other| other == owner);
        if laid.count() >= MAX_MINES {
            rpcs.refuse(call, format!("you have {MAX_MINES} mines here already"));
        } else {
            commands.spawn((Mine {}, position, owner));
            new.push(owner);
        }
    }
}

fn sides_may_differ(
    changed: Query<(), Or<(Added<Mine>, Added<Character>, Changed<InTeam>)>>,
    mut teamless: RemovedComponents<InTeam>,
) -> bool {
    teamless.read().count() > 0 || !changed.is_empty()
}

/// A mine follows its owner from team to team, and stays with the last once the owner has left.
fn take_sides(
    mines: Query<(Entity, &Owner, Option<&MineTeam>, Option<&InTeam>), With<Mine>>,
    ships: Query<Option<&InTeam>, With<Character>>,
    ids: StableIds,
    mut commands: Commands,
) {
    for (mine, owner, saved, side) in &mines {
        let saved = saved.map(|team| team.name.as_str());
        let owner = ids.entity(owner.0).and_then(|ship| ships.get(ship).ok());
        let team = owner.map_or(saved, |team| team.map(InTeam::name));
        if (saved, side.map(InTeam::name)) == (team, team) {
            continue;
        }
        let mut mine = commands.entity(mine);
        match team {
            Some(name) => mine.insert((MineTeam { name: name.into() }, InTeam::new(name))),
            None => mine.remove::<(MineTeam, InTeam)>(),
        };
    }
}

/// A mine goes off when an enemy flies into it, not when it is laid under one.
fn detonate(
    mut ships: Query<(Entity, &Position, &Rewind, &mut Hull), (With<Character>, Changed<Position>)>,
    mines: Query<&Owner, With<Mine>>,
    teams: Query<&InTeam>,
    (nearby, mut ids, info): (Res<Nearby>, StableIds, Res<WorldInfo>),
    (mut ghosts, mut commands): (Ghosts, Commands),
) {
    for (ship, position, past, mut hull) in &mut ships {
        let before = past.at(info.tick().saturating_sub(2));
        let before = before.unwrap_or(*position).point();
        let is_entered = |mine: Point| {
            let is_within = |ship: Point| ship.distance_3d(mine) <= TRIGGER_RADIUS;
            is_within(position.point()) && !is_within(before)
        };
        for (mine, at) in nearby.within(position.point(), TRIGGER_RADIUS) {
            let Ok(owner) = mines.get(mine).map(|owner| ids.entity(owner.0)) else {
                continue;
            };
            let friendly =
                owner == Some(ship) || are_allies(teams.get(mine).ok(), teams.get(ship).ok());
            if !friendly && is_entered(at) {
                hull.hp = hull.hp.saturating_sub(DAMAGE);
                commands.entity(mine).try_despawn();
            }
        }
        let id = ids.of(ship);
        let tripped = ghosts
            .within(position.point(), TRIGGER_RADIUS)
            .filter(|it| {
                let friendly = it.owner == Some(Owner(id))
                    || are_allies(it.team.as_ref(), teams.get(ship).ok());
                it.has::<Mine>()
                    && !friendly
                    && it.position.is_some_and(|at| is_entered(at.point()))
            });
        for mine in Vec::from_iter(tripped.map(|it| it.id)) {
            ghosts.send(mine, Tripped { ship: id.id });
        }
    }
}

/// A mine across a border is set off by its own region, so it goes off only once.
fn go_off(
    mut tripped: MessageReader<EntityMessage<Tripped>>,
    mines: Query<(), With<Mine>>,
    (mut ghosts, mut commands): (Ghosts, Commands),
) {
    let mut spent = Vec::new();
    for trip in tripped.read() {
        if mines.contains(trip.entity) && !spent.contains(&trip.entity) {
            spent.push(trip.entity);
            commands.entity(trip.entity).despawn();
            ghosts.send(StableId { id: trip.ship }, Damage { hp: DAMAGE, by: 0 });
        }
    }
}
