//! Maps with a `region_size`. Unless a test says otherwise, regions are 100 wide, so four of them
//! meet at (0, 0).

mod announcements;
mod authority;
mod characters;
mod entities;
mod ghosts;
mod outages;
mod property;
mod rules;
mod sample_game;
#[cfg(feature = "scripting")]
mod scripts;

use evershard::{
    Region,
    client::WorldEvent,
    prelude::*,
    testing::{Player, TestWorld},
};

use crate::{protos::*, setup::*};

const WEST: Point = Point::new(-10.0, 50.0);
const EAST: Point = Point::new(10.0, 50.0);

/// Crates are saved and public, badges only public, and secrets their owners'.
fn bordered(world: TestWorld) -> TestWorld {
    let things = plugin("things", |app| {
        app.replicate::<Crate>(Audience::InRange)
            .persist::<Crate>("crate")
            .replicate::<Badge>(Audience::InRange)
            .replicate::<Secret>(Audience::Owner);
    });
    world.with_spec(things).in_regions(100)
}

/// Logs in, and is put at a point. Its history begins once it is in that region, with all in view.
fn join_at(world: &mut TestWorld, name: &str, at: Point) -> Player {
    let player = world.join(name);
    world.insert(player, Position::from(at));
    world.run_for(SECOND * 2);
    assert_eq!(region_of(world, player), Region::at(100, at));
    world.clear_history();
    player
}

fn region_of(world: &TestWorld, player: Player) -> Region {
    (world.world_of(player).resource::<WorldInfo>().region()).unwrap()
}

fn run_until_in(world: &mut TestWorld, player: Player, at: Point) {
    world.run_until(|it| region_of(it, player) == Region::at(100, at) && it.find(player).is_some());
}

fn was_told(world: &TestWorld, player: Player, text: &str) -> bool {
    (world.bytes_sent_to(player).windows(text.len())).any(|it| it == text.as_bytes())
}

/// Every `C` of every region, with where its entity is.
fn all<C: Component + Clone>(world: &TestWorld) -> Vec<(Region, Point, C)> {
    let mut all = Vec::new();
    for (region, world) in world.regions() {
        let entities = world.iter_entities();
        all.extend(entities.filter_map(|it| {
            Some((
                region,
                it.get::<Position>()?.point(),
                it.get::<C>()?.clone(),
            ))
        }));
    }
    all
}

/// The client has noticed no border.
#[track_caller]
fn assert_seamless(world: &TestWorld, player: Player) {
    let noticed = world.events(player).iter().filter(|it| {
        use WorldEvent::*;
        // A region lists a type of call once it has sent one.
        !matches!(
            it,
            Outcome { .. } | Rpc { .. } | Changed { .. } | SchemaChanged | TerrainChanged
        )
    });
    assert_eq!(Vec::from_iter(noticed), Vec::<&WorldEvent>::new());
}

/// Runs for this many ticks, in none of which an entity is missing from the view or moves further
/// than `step` for each tick that the view has advanced, and one more.
#[track_caller]
fn watch(world: &mut TestWorld, viewers: &[Player], id: StableId, step: f32, ticks: u64) {
    let look = |world: &TestWorld| {
        let seen = |&it| {
            (
                world.view(it).tick(),
                seen_at(world, it, id).expect("it is in view"),
            )
        };
        Vec::from_iter(viewers.iter().map(seen))
    };
    let mut before = look(world);
    for _ in 0..ticks {
        world.run_ticks(1);
        let now = look(world);
        for (&(was, from), &(is, to)) in before.iter().zip(&now) {
            let most = step * (is - was + 1) as f32 + 0.05;
            assert!(
                from.distance(to) <= most,
                "it jumped from {from:?} to {to:?}"
            );
        }
        before = now;
    }
}
