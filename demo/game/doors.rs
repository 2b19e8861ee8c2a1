//! A repair bay behind a locked door, which opens for a ship that brings a drone.

use evershard::{Area, prelude::*};

use super::{
    combat::SHIP_HP,
    protos::{Door, Drone, Hull},
};

const SENSOR_RADIUS: f32 = 4.0;

pub struct DoorsPlugin;

impl Plugin for DoorsPlugin {
    fn build(&self, app: &mut App) {
        let place = place_doors.run_if(not(any_with_component::<Door>));
        app.replicate::<Door>(Audience::Everyone)
            .add_systems(Startup, place)
            .add_systems(Update, (work_doors, repair));
    }
}

/// What a door blocks while it is closed.
#[derive(Component)]
struct Doorway(Blocks);

#[derive(Component)]
struct RepairBay(Area);

impl RepairBay {
    fn holds(&self, ship: Point) -> bool {
        let (i, j) = ship.tile();
        self.0.covers_tile(i, j)
    }
}

fn place_doors(info: Res<WorldInfo>, mut commands: Commands) {
    for object in &info.map().objects {
        let (blocks, at) = (
            Blocks::from(object.area),
            Position::from(object.area.centre()),
        );
        match object.class.as_str() {
            "door" => _ = commands.spawn((Door {}, Doorway(blocks), blocks, at)),
            "repair_bay" => _ = commands.spawn(RepairBay(object.area)),
            _ => {}
        }
    }
}

/// From inside it opens for anyone, so that nobody is locked in.
fn work_doors(
    doors: Query<(Entity, &Doorway, &Position, Has<Blocks>)>,
    ships: Query<Option<&Followers>, With<Character>>,
    (drones, bays): (Query<(), With<Drone>>, Query<&RepairBay>),
    nearby: Res<Nearby>,
    mut commands: Commands,
) {
    let may_pass = |(ship, at): (Entity, Point)| {
        ships.get(ship).is_ok_and(|followers| {
            followers.is_some_and(|all| all.iter().any(|it| drones.contains(it)))
                || bays.iter().any(|bay| bay.holds(at))
        })
    };
    for (door, doorway, at, is_closed) in &doors {
        match (
            nearby.within(at.point(), SENSOR_RADIUS).any(may_pass),
            is_closed,
        ) {
            (true, true) => _ = commands.entity(door).remove::<Blocks>(),
            (false, false) => _ = commands.entity(door).insert(doorway.0),
            _ => {}
        }
    }
}

fn repair(mut ships: Query<(&mut Hull, &Position), With<Character>>, bays: Query<&RepairBay>) {
    for bay in &bays {
        for (mut hull, at) in &mut ships {
            if (1..SHIP_HP).contains(&hull.hp) && bay.holds(at.point()) {
                hull.hp += 1;
            }
        }
    }
}
