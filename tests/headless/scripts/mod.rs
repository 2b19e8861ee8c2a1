//! Luau scripts as plugins.

mod actors;
mod definitions;
mod entities;
mod events;
mod examples;
mod failures;
mod rules;
mod sandbox;
mod versions;

use evershard::{prelude::*, testing::Player};

use crate::{protos::*, setup::*};

/// On the script's first line, so that the others keep their numbers.
const SAY: &str = "local function say(...) local words = {} \
    for at = 1, select('#', ...) do words[at] = tostring((select(at, ...))) end \
    rpc.send_all('Banner', { text = table.concat(words, ' ') }) end ";

/// The components and calls that scripts use, besides those of `scoring`.
fn script_types() -> PluginSpec {
    plugin("script_types", |app| {
        app.accept::<Banner>()
            .accept::<Ping>()
            .replicate::<Crate>(Audience::InRange)
            .persist::<Crate>("crate")
            .replicate::<Gauge>(Audience::InRange)
            .persist::<Pet>("pet")
            .persist::<NewSheet>("sheet");
    })
}

fn with_script_types(world: TestWorld) -> (TestWorld, Player) {
    world
        .with_spec(scoring())
        .with_spec(script_types())
        .with_ada()
}

fn plane() -> (TestWorld, Player) {
    with_script_types(TestWorld::new())
}

/// Loads `test.luau`, which can `say(...)` things to every player, and lets those arrive.
#[track_caller]
fn load(world: &mut TestWorld, source: &str) {
    (world.load_script("test", &format!("{SAY}{source}"))).unwrap();
    world.run_ticks(2);
}

/// A plane on which the script has been [loaded](load).
#[track_caller]
fn loaded(source: &str) -> (TestWorld, Player) {
    let (mut world, ada) = plane();
    load(&mut world, source);
    (world, ada)
}

/// A plane on which the handler has been [started](start).
#[track_caller]
fn started(body: &str) -> (TestWorld, Player) {
    let (mut world, ada) = plane();
    start(&mut world, body);
    (world, ada)
}

/// Loads a script that is one handler, with the first player as `ada`.
#[track_caller]
fn start(world: &mut TestWorld, body: &str) {
    let source = format!("on.start(function() local ada = world.players()[1] {body} end)");
    load(world, &source);
}

/// What the script has said since this was last asked. It must not have failed.
#[track_caller]
fn said(world: &mut TestWorld, player: Player) -> Vec<String> {
    assert_eq!(world.script_failure("test"), None);
    said_despite_failures(world, player)
}

fn said_despite_failures(world: &mut TestWorld, player: Player) -> Vec<String> {
    world.run_ticks(2);
    let banners = world.rpcs::<Banner>(player);
    world.clear_history();
    banners.into_iter().map(|banner| banner.text).collect()
}

/// Asserts that the script's last failure is on this line, and says this.
#[track_caller]
fn assert_failed(world: &TestWorld, line: usize, cause: &str) {
    let failure = world.script_failure("test").unwrap_or_default();
    assert!(
        failure.starts_with(&format!("test.luau:{line}: ")) && failure.contains(cause),
        "expected {cause:?} on line {line}: {failure:?}"
    );
}
