//! The sample game's shop.

use evershard::{prelude::*, testing::Player};

use crate::{
    game::{protos::*, ships},
    setup::*,
};

fn buy(good: &str, count: u64) -> Buy {
    let good = good.into();
    Buy { good, count }
}

/// The credits and the ore that a player's client sees.
fn owned(world: &TestWorld, player: Player) -> (u64, u64) {
    let me = world.view(player).me().unwrap();
    let ore = me.get::<Cargo>().unwrap().goods.get("ore").copied();
    (me.get::<Wallet>().unwrap().credits, ore.unwrap_or(0))
}

#[test]
fn a_purchase_is_announced_once_it_is_saved_and_undone_whole_if_it_is_not() {
    let (mut world, ada, bob) = ships().test_world().with_ada_and_bob();
    world.call(ada, buy("ore", 3));
    world.run_ticks(4);
    world.set_store_down(true);
    world.call(ada, buy("ore", 2));
    world.run_ticks(4);
    assert_eq!(owned(&world, ada), (75, 5));
    assert_eq!(world.view(bob).count::<Cargo>(), 1);

    world.crash();
    world.set_store_down(false);
    world.run_for(SECOND);
    assert_eq!(owned(&world, ada), (85, 3));
    let good = "ore".into();
    assert_eq!(world.rpcs::<Bought>(ada), [Bought { good, count: 3 }]);
}

#[test]
fn prices_follow_the_table_and_a_bad_purchase_changes_nothing() {
    let (mut world, ada) = ships().test_world().with_ada();
    world
        .load_table("goods", "name,price\nore,50\nair,0")
        .unwrap();
    world.call(ada, buy("air", u64::MAX));
    for (call, why) in [
        (buy("ore", 3), "costs 50 each, and you have 100"),
        (buy("ore", 1 << 63), "costs 50 each"),
        (buy("ore", 0), "1 or more"),
        (buy("ice", 1), "does not sell"),
        (buy("air", 1), "no room"),
    ] {
        assert!(world.refused(ada, call).contains(why), "{why}");
    }
    assert_eq!(owned(&world, ada), (100, 0));
    world.call(ada, buy("ore", 2));
    world.run_ticks(2);
    assert_eq!(owned(&world, ada), (0, 2));
}
