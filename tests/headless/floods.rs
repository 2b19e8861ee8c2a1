//! What one client can cost a tick, and the others, is counted and capped.

use evershard::{client::CallOutcome, prelude::*};

use crate::{protos::*, setup::*};

#[test]
fn a_flood_of_calls_costs_a_tick_a_fixed_share_and_holds_up_nobody() {
    let world = world_with(|app| _ = app.accept::<Ping>());
    let mut world = world.with_spec(listening_for::<Call<Ping>>("heard"));
    let (flooder, ada) = (world.join("flooder"), world.join("ada"));
    let flood: Vec<_> = (0..4000)
        .map(|_| world.call(flooder, Ping { number: 0 }))
        .collect();
    let ran = |world: &TestWorld, number| {
        let calls = heard::<Call<Ping>>(world).iter();
        calls.filter(|call| call.number == number).count()
    };

    for number in 1..=20 {
        let before = ran(&world, 0);
        world.call(ada, Ping { number });
        world.run_ticks(1);
        assert_eq!(ran(&world, number), 1);
        assert!(ran(&world, 0) - before <= 64);
    }
    // Its burst, and a second's worth.
    assert!((500..=600).contains(&ran(&world, 0)), "{}", ran(&world, 0));
    assert!(refusal(&world, flooder, flood[1000]).contains("the limit is 100 a second"));
    assert_eq!(world.outcome(flooder, flood[2000]), None::<&CallOutcome>);
}

#[test]
fn a_client_that_keeps_asking_for_long_routes_does_not_keep_another_from_walking() {
    // Searching it takes more than one tick's budget.
    let mut world = serpentine(400, 401);
    let (flooder, ada) = (world.join("flooder"), world.join("ada"));
    world.insert(flooder, Position::new(0.5, 0.5));
    let start = position(&world, ada);

    for tick in 0..6 {
        let x = 0.5 + tick as f32;
        world.call(flooder, MoveTo { x, z: 400.5 });
        if tick == 2 {
            let (x, z) = (start.x + 5.0, start.z);
            world.call(ada, MoveTo { x, z });
        }
        world.run_ticks(1);
        assert!(world.get::<Goal>(flooder).is_some());
    }
    assert!(position(&world, ada).x > start.x);
}
