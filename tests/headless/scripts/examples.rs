//! `examples/scripts`, in the sample game.

use super::*;
use crate::game::{protos::*, ships};

const DRONE: &str = include_str!("../../../examples/scripts/drone.luau");
const BONUS: &str = include_str!("../../../examples/scripts/bonus.luau");

/// The one entity that has the drone's name.
#[track_caller]
fn drone(world: &TestWorld) -> Entity {
    let mut named = world.all::<Name>();
    named.retain(|(_, name)| name.name == "Repair drone");
    assert_eq!(named.len(), 1);
    named[0].0
}

#[test]
fn the_drone_patrols_and_repairs_through_a_crash_and_a_new_version() {
    let (mut world, ada) = ships().test_world().with_ada();
    world.load_script("drone", DRONE).unwrap();
    world.insert(ada, Hull { hp: 88 });
    let reach = |world: &mut TestWorld, x, z| {
        let id = world.id_of(drone(world)).unwrap();
        let is_there = |seen: Point| seen.distance(Point::new(x, z)) < 0.1;
        world.run_until(|world| seen_at(world, ada, id).is_some_and(is_there));
        world.run_for(SECOND * 2);
        id
    };
    let id = reach(&mut world, 6.5, 6.5);
    assert_eq!(world.get::<Hull>(ada), Some(&Hull { hp: 100 }));

    world.save();
    world.crash();
    assert_eq!(reach(&mut world, 14.5, 6.5), id);
    world.load_script("drone", DRONE).unwrap();
    for (x, z) in [(14.5, 14.5), (6.5, 14.5), (6.5, 6.5)] {
        assert_eq!(reach(&mut world, x, z), id);
    }
    assert_eq!(world.world().get::<Speed>(drone(&world)).unwrap().0, 3.0);
    assert_eq!(world.script_failure("drone"), None);
}

#[test]
fn the_bonus_is_paid_once_a_round_and_only_while_it_is_on_offer() {
    let (mut world, ada) = ships().test_world().with_ada();
    world.load_script("bonus", BONUS).unwrap();
    let claim = |world: &mut TestWorld, player| {
        let text = "Bonus".into();
        world.call(player, Say { text });
        world.run_for(SECOND);
        world.get::<Wallet>(player).unwrap().credits
    };
    let hear = |world: &mut TestWorld, player, text: &str| {
        world
            .run_until(|world| (world.rpcs::<Say>(player).iter()).any(|it| it.text.contains(text)));
        world.clear_history();
    };
    assert_eq!(claim(&mut world, ada), 100);

    hear(&mut world, ada, "now for 25");
    assert_eq!(claim(&mut world, ada), 125);
    hear(&mut world, ada, "You got 25");
    world.crash();
    assert_eq!(claim(&mut world, ada), 125);

    let bob = world.join("bob");
    hear(&mut world, bob, "now for 25");
    hear(&mut world, bob, "over");
    assert_eq!(claim(&mut world, bob), 100);
    hear(&mut world, ada, "now for 25");
    assert_eq!(claim(&mut world, ada), 150);
    assert_eq!(world.script_failure("bonus"), None);
}
