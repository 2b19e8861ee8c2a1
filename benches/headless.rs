//! What plugin changes and headless tests cost: `cargo bench --bench headless`. With `-- terrain`,
//! what walking a navigation mesh costs; with `-- matchmaker [TICKETS]`, what a full queue does.

#[path = "../demo/game/mod.rs"]
mod game;
#[path = "headless/matchmaker.rs"]
mod matchmaker;
#[path = "headless/terrain.rs"]
mod terrain;

use std::time::{Duration, Instant};

use evershard::{prelude::*, testing::PlayerStatus};

fn main() {
    if std::env::args().any(|it| it == "terrain") {
        return terrain::run();
    }
    if std::env::args().any(|argument| argument == "matchmaker") {
        let tickets = std::env::args().find_map(|argument| argument.parse().ok());
        return matchmaker::run(tickets.unwrap_or(matchmaker::TICKETS));
    }
    // First, or a leak could hide in the memory that the crowd has freed.
    cycle();
    add_to_a_crowd();
    run_headless();
}

/// Keeps every character walking.
fn wander(
    idle: Query<Entity, (With<Character>, Without<Path>, Without<Goal>)>,
    mut random: ResMut<WorldRandom>,
    mut commands: Commands,
) {
    for character in &idle {
        let [x, z] = [(); 2].map(|()| random.between(2.0..24.0));
        commands.entity(character).insert(Goal(Point::new(x, z)));
    }
}

/// The trial on a scratch world, the tick that adds the plugin, and the first that runs it, which
/// reads 1,000 saved wallets and sends each client the new schema.
fn add_to_a_crowd() {
    let mut world = game::ships().test_world();
    let players = world.join_many(1000);
    for (index, &player) in players.iter().enumerate() {
        // About a hundred in each one's view.
        let [x, z] = [index % 32, index / 32].map(|it| it as f32 * 7.0);
        world.insert(player, Position::new(x, z));
    }
    world.run_ticks(100);
    // Their decoding is no part of the server's time. The rounds end before they are dropped.
    for &player in &players {
        world.stop_reading(player);
    }
    let mut times: Vec<Duration> = (0..21)
        .map(|_| {
            world.remove_plugin("wallet").expect("nothing needs it");
            world.run_ticks(5);
            let start = Instant::now();
            world.add_plugin("wallet").expect("it ran before");
            start.elapsed()
        })
        .collect();
    let is_connected = |&player| *world.status(player) == PlayerStatus::Connected;
    assert!(players.iter().all(is_connected));
    times.sort();
    println!(
        "adding `wallet` to a world of 1,000 players: median {:.1?}, worst {:.1?}",
        times[10], times[20]
    );
}

fn cycle() {
    let mut world = game::ships().test_world();
    world.join_many(10);
    let mut run = |cycles: usize| {
        for _ in 0..cycles {
            for change in [TestWorld::remove_plugin, TestWorld::add_plugin] {
                change(&mut world, "mines").expect("nothing needs it");
            }
            world.clear_history();
        }
        resident_kib()
    };
    let (warm, first, second) = (run(100), run(1000), run(1000));
    println!(
        "resident memory after 100 add-and-remove cycles: {warm} KiB; 1,000 more: {first} KiB; 1,000 more: {second} KiB"
    );
}

fn run_headless() {
    let world = game::ships().test_world().without("replication");
    let mut world = world.with(|app: &mut App| _ = app.add_systems(Update, wander));
    world.join_many(100);
    let (simulated, start) = (Duration::from_secs(600), Instant::now());
    world.run_for(simulated);
    let speed = simulated.div_duration_f64(start.elapsed());
    println!(
        "the sample game with 100 walking players, without `replication`: {speed:.0} times real time"
    );
}

fn resident_kib() -> usize {
    let memory = memory_stats::memory_stats().expect("the system reports it");
    memory.physical_mem / 1024
}
