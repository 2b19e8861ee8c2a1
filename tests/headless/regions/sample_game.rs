//! The sample game across a border of the expanse, which runs along x = 128.

use super::*;
use crate::game::{self, protos as ships};

/// Ada is west of the border and Bob east of it, each this far from it.
fn facing_each_other(distance: f32) -> (TestWorld, Player, Player) {
    let mut world = game::ships().test_world().on_map("expanse");
    let (ada, bob) = (world.join("ada"), world.join("bob"));
    world.insert(ada, Position::new(115.0, 140.0));
    world.run_for(SECOND);
    world.insert(ada, Position::new(128.0 - distance, 140.0));
    world.insert(bob, Position::new(128.0 + distance, 140.0));
    world.run_ticks(3);
    assert_ne!(region_of(&world, ada), region_of(&world, bob));
    (world, ada, bob)
}

fn hull(world: &TestWorld, player: Player) -> u32 {
    world.get::<ships::Hull>(player).unwrap().hp
}

#[test]
fn a_payment_and_a_mine_work_across_a_border() {
    let (mut world, ada, bob) = facing_each_other(1.0);
    let (to, credits) = ("BOB".to_owned(), 7);
    world.call(ada, ships::Give { to, credits });
    world.call(ada, ships::LayMine {});
    world.run_for(SECOND);
    let credits = |it| world.get::<ships::Wallet>(it).unwrap().credits;
    assert_eq!((credits(ada), credits(bob)), (93, 107));
    assert_eq!(world.rpcs::<ships::Gave>(ada)[0].to, "bob");
    assert_eq!(world.view(bob).count::<ships::Mine>(), 0);

    world.call(bob, MoveTo { x: 126.0, z: 140.0 });
    world.run_for(SECOND);
    assert_ne!(region_of(&world, ada), region_of(&world, bob));
    assert_eq!(
        (hull(&world, bob), all::<ships::Mine>(&world).len()),
        (60, 0)
    );
}

#[test]
fn a_shot_hits_a_ghost_or_crosses_and_hits_and_a_gun_fires_on_after_a_crossing() {
    for distance in [1.0, 7.0] {
        let (mut world, ada, bob) = facing_each_other(distance);
        world.call(ada, ships::SetFiring { firing: true });
        world.run_ticks(2);
        world.call(ada, ships::SetFiring { firing: false });
        world.run_for(SECOND * 2);
        assert_eq!(
            (hull(&world, ada), hull(&world, bob)),
            (100, 90),
            "at {distance}"
        );

        world.call(ada, ships::SetFiring { firing: true });
        world.insert(ada, Position::new(140.0, 145.0));
        world.run_for(SECOND * 2);
        assert_eq!(region_of(&world, ada), region_of(&world, bob));
        assert!(!all::<ships::Shot>(&world).is_empty());
    }
}

#[test]
fn a_crossing_changes_nothing_of_a_ship_and_its_market_board_stays_live() {
    let (mut world, ada, bob) = facing_each_other(1.0);
    world.call(ada, ships::BrowseMarket { browsing: true });
    world.run_for(SECOND);
    world.clear_history();
    world.insert(ada, Position::new(132.0, 140.0));
    world.run_for(SECOND * 2);
    let own = world.view(ada).my_id();
    let noticed = world.events(ada).iter().filter(|it| match it {
        // It has the time at which it was shown.
        WorldEvent::Changed { component, .. } if component == "ships.MarketBoard" => false,
        WorldEvent::Changed { entity, .. } | WorldEvent::Removed { entity, .. } => *entity == own,
        // Others come into view as she moves.
        WorldEvent::Spawned { .. } | WorldEvent::SchemaChanged => false,
        _ => true,
    });
    assert_eq!(Vec::from_iter(noticed), Vec::<&WorldEvent>::new());
    assert_eq!(region_of(&world, ada), region_of(&world, bob));
    let (good, count) = ("ore".to_owned(), 3);
    world.insert(
        bob,
        ships::Cargo {
            goods: [(good.clone(), count)].into(),
        },
    );
    world.call(
        bob,
        ships::SellLot {
            good,
            count,
            least_bid: 10,
            seconds: 600,
        },
    );
    world.run_for(SECOND * 2);
    let board = world.view(ada).me().unwrap().get::<ships::MarketBoard>();
    assert_eq!(board.unwrap().lots.len(), 1);
}
