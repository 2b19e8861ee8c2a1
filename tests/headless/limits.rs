//! Past a limit, nothing that was promised is quietly dropped.

use evershard::{client::CallOutcome, prelude::*, testing::PlayerStatus};

use crate::{protos::*, setup::*};

const PER_TICK: u64 = 1000;
const TICKS: u64 = 70;

/// Runs an outage that is longer than the durable calls of 70 ticks can wait out.
fn assert_pauses_and_delivers_all(mut world: TestWorld, ada: evershard::testing::Player) {
    let tick = |world: &TestWorld| world.resource::<WorldInfo>().tick();
    let start = tick(&world);
    world.set_store_down(true);
    world.run_ticks(TICKS);
    let paused_at = tick(&world);
    assert!((66..TICKS).contains(&(paused_at - start)));

    let call = world.call(ada, Ping { number: 1 });
    let before = world.bytes_sent_to(ada).len();
    world.run_for(SECOND * 20);
    assert_eq!((tick(&world), world.outcome(ada, call)), (paused_at, None));
    assert!(
        world.bytes_sent_to(ada).len() > before,
        "it has a heartbeat"
    );

    world.set_store_down(false);
    world.run_ticks(10);
    let totals = world.rpcs::<Awarded>(ada).into_iter().map(|it| it.total);
    assert!(totals.eq(1..=TICKS * PER_TICK));
    assert_eq!(world.outcome(ada, call), Some(&CallOutcome::Applied));
    assert_eq!(*world.status(ada), PlayerStatus::Connected);
}

fn calls() -> PluginSpec {
    plugin("calls", |app| {
        app.accept::<Ping>().send_with(RpcRules::<Awarded>::new());
    })
}

#[test]
fn a_world_pauses_rather_than_drop_a_durable_call() {
    fn award(ada: Single<Entity, With<Online>>, mut total: Local<u64>, mut rpcs: Rpcs) {
        for _ in 0..PER_TICK.min(TICKS * PER_TICK - *total) {
            *total += 1;
            rpcs.send_durable(*ada, Awarded { total: *total });
        }
    }
    let awards = system("awards", award);
    let (mut world, ada) = TestWorld::new()
        .with_spec(calls())
        .with_spec(awards.optional())
        .with_ada();
    world.add_plugin("awards").unwrap();
    assert_pauses_and_delivers_all(world, ada);
}

#[cfg(feature = "scripting")]
#[test]
fn so_it_does_for_a_script() {
    let (mut world, ada) = TestWorld::new().with_spec(calls()).with_ada();
    let source = "local total = 0
        on.tick(function()
            local ada = world.players()[1]
            for _ = 1, math.min(1000, 70000 - total) do
                total += 1
                rpc.send_durable(ada, 'Awarded', { total = total })
            end
        end)";
    world.load_script("awards", source).unwrap();
    assert_eq!(world.script_failure("awards"), None);
    assert_pauses_and_delivers_all(world, ada);
}

#[test]
fn durable_calls_that_wait_are_bounded_by_their_bytes_too() {
    fn send(ada: Single<Entity, With<Online>>, mut rpcs: Rpcs) {
        let items = vec![0; 1 << 20];
        rpcs.send_durable(*ada, Inventory { items });
    }
    let mut world = TestWorld::new().with_spec(system("sending", send));
    world.join("ada");
    let start = world.resource::<WorldInfo>().tick();
    world.set_store_down(true);
    world.run_ticks(100);
    // One went with the commit in flight.
    assert_eq!(world.resource::<WorldInfo>().tick() - start, 1 + 64);
}

#[test]
fn a_summary_of_16_kib_is_saved_and_a_larger_one_is_its_plugins_panic() {
    fn resize(
        mut calls: MessageReader<Call<Ping>>,
        mut summaries: Query<&mut Summary>,
        mut commands: Commands,
    ) {
        for call in calls.read() {
            let bytes = vec![7; call.number as usize];
            match summaries.get_mut(call.caller) {
                Ok(mut summary) => summary.0 = bytes,
                Err(_) => _ = commands.entity(call.caller).insert(Summary(bytes)),
            }
        }
    }
    let resizing = plugin("resizing", |app| {
        _ = app.accept::<Ping>().add_systems(Update, resize)
    });
    let mut world = TestWorld::new().with_spec(resizing).recover_from_panics();
    let ada = world.join("ada");
    for number in [16_385, 16_384, 16_385] {
        world.call(ada, Ping { number });
        world.run_for(SECOND * 2);
    }
    assert_eq!(world.saved_summary(ada).unwrap().len(), 16_384);
    assert_eq!(world.panics().len(), 2);
    for panic in world.panics() {
        assert_eq!(panic.plugin, "resizing");
        assert!(
            panic.message.contains("a Summary has 16385 bytes"),
            "{panic}"
        );
    }
}

#[test]
fn an_unreliable_call_that_fits_no_datagram_arrives() {
    let sparks = plugin("sparks", |app| {
        _ = app.send_with(RpcRules::<Banner>::new().unreliable())
    });
    let mut world = TestWorld::new()
        .with_spec(sparks)
        .with_spec(one_shot_systems());
    let ada = world.join("ada");
    let large = || banner(&"x".repeat(2000));
    next_tick(&mut world, move |mut rpcs: Rpcs| {
        rpcs.send(To::Everyone, large())
    });
    world.run_ticks(1);
    assert_eq!(world.rpcs::<Banner>(ada), [large()]);
}
