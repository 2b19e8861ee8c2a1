//! The ready validator, on the sample's station and on a grid.

use evershard::{
    Flying, Orientation,
    authority::{AuthorityPlugin, Controller, Delegation},
    client::authority::{self, AuthorityTerm},
    prelude::*,
    testing::Player,
};

use crate::levels::{at, station};

/// A tick of running.
const STRIDE: f32 = 0.3;

struct Client {
    world: TestWorld,
    ada: Player,
}

impl Client {
    fn new(world: TestWorld, start: Position) -> Self {
        let mut world = world.with(AuthorityPlugin);
        let ada = world.join("ada");
        let delegation = Delegation::new().controller(Controller::default());
        world.insert(
            ada,
            (
                start,
                Orientation::default(),
                delegation.offered_to(world.entity(ada)),
            ),
        );
        world.run_until(|world| !authority::offers(world.view(ada)).is_empty());
        world.call(ada, authority::offers(world.view(ada))[0].accept());
        world.run_until(|world| !authority::grants(world.view(ada)).is_empty());
        Self { world, ada }
    }

    /// Writes one of `places` every so many ticks, and returns the first correction.
    fn send(&mut self, places: impl IntoIterator<Item = Position>, ticks: u64) -> Option<String> {
        let (world, ada) = (&mut self.world, self.ada);
        let grant = authority::grants(world.view(ada)).remove(0);
        for Position { x, y, z } in places {
            world.run_ticks(ticks - 1);
            let update = grant
                .update()
                .position(x, y, z)
                .orientation([0.0, 2.0, 0.0, 0.0]);
            world.call(ada, update.into_write());
            world.run_ticks(1);
        }
        world.run_ticks(3);
        let mut terms = world.rpcs::<AuthorityTerm>(ada).into_iter();
        terms.find_map(|term| term.correction)
    }

    fn position(&self) -> Position {
        *self.world.get(self.ada).unwrap()
    }
}

/// The correction of a client that is at `place(tick)` for so many ticks.
fn on_station(ticks: u16, place: impl Fn(f32) -> Position) -> Option<String> {
    Client::new(station(), place(0.0)).send((1..=ticks).map(f32::from).map(place), 1)
}

#[test]
fn a_client_may_run_climb_stairs_jump_and_fall() {
    let stairs = |tick: f32| {
        let z = 5.0 - tick * STRIDE;
        at(13.0, (((3.0 - z) * 2.0).ceil() * 0.25).clamp(0.0, 4.0), z)
    };
    assert_eq!(on_station(45, stairs), None);
    let off_the_bridge = |tick: f32| {
        let seconds = tick / 20.0;
        at(
            1.5 + tick * STRIDE,
            (4.0 + 5.0 * seconds - 4.9 * seconds * seconds).max(0.0),
            2.5,
        )
    };
    assert_eq!(on_station(30, off_the_bridge), None);

    let mut client = Client::new(station(), at(-0.8, 0.0, -7.5));
    let round_the_bulkhead = at(0.8, 0.0, -7.5);
    assert_eq!(client.send([round_the_bulkhead], 4), None);
    assert_eq!(client.position(), round_the_bulkhead);
    assert_eq!(
        client.world.get(client.ada),
        Some(&Orientation::from([0.0, 1.0, 0.0, 0.0]))
    );
}

#[test]
fn a_client_is_set_back_from_speeding_walls_floors_and_the_air() {
    let reason = |ticks, place: fn(f32) -> Position| on_station(ticks, place).unwrap_or_default();
    assert_eq!(
        reason(40, |tick| at(-10.0 + tick * STRIDE * 1.5, 0.0, 3.0)),
        "too fast"
    );
    assert_eq!(
        reason(20, |tick| at(-3.0 + tick * STRIDE, 0.0, -10.0)),
        "a wall is in the way"
    );
    assert_eq!(
        reason(1, |tick| at(0.0, 4.0 - 4.0 * tick, 0.0)),
        "a wall is in the way"
    );
    assert_eq!(
        reason(8, |tick| at(0.0, 4.0 - tick / 10.0, 0.0)),
        "under the ground"
    );
    assert_eq!(
        reason(10, |tick| at(-8.0, tick / 5.0, 3.0)),
        "too high over the ground"
    );
    assert_eq!(
        reason(45, |tick| at(1.0 + tick / 8.0, 4.0, 2.5)),
        "too high over the ground"
    );

    let mut client = Client::new(station(), at(-4.0, 0.0, 2.0));
    client.world.spawn(Blocks::rect(
        Point::xyz(-3.0, 1.0, 2.0),
        Point::xyz(0.5, 2.0, 8.0),
    ));
    let steps = (1..9_u8).map(|tick| at(-4.0 + f32::from(tick) * 0.25, 0.0, 2.0));
    assert_eq!(client.send(steps, 1).unwrap(), "a wall is in the way");
    assert_eq!(client.position(), at(-3.5, 0.0, 2.0));
}

#[test]
fn a_flyer_may_climb_but_not_through_a_deck() {
    let climb = |x: f32| {
        let mut client = Client::new(station(), at(x, 0.0, 3.0));
        client.world.insert(client.ada, Flying);
        client.send(
            (1..30_u8).map(|tick| at(x, f32::from(tick) * STRIDE, 3.0)),
            1,
        )
    };
    assert_eq!(
        [-8.0, 0.0].map(climb),
        [None, Some("a wall is in the way".into())]
    );
}

#[test]
fn on_a_grid_walls_and_height_hold_too() {
    let walk = |y: f32, z: f32| {
        let grid = TestWorld::new().on_drawing("......\n...#..\n...#..\n...#..\n...#..");
        let steps = (1..15_u8).map(|tick| at(0.5 + f32::from(tick) * STRIDE, y, z));
        Client::new(grid, at(0.5, 0.0, z)).send(steps, 1)
    };
    assert_eq!(walk(1.0, 0.5), None);
    assert_eq!(walk(0.0, 4.5).unwrap(), "a wall is in the way");
    assert_eq!(walk(2.0, 0.5).unwrap(), "too high over the ground");
}
