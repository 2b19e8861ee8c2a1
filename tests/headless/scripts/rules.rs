//! Obstacles, followers, vetoes and group teleports.

use evershard::testing::PlayerStatus;

use super::*;
use crate::game::ships;

#[test]
fn a_script_closes_a_door_and_opens_it() {
    let (mut world, ada) = loaded(
        "on.start(function() world.spawn('door', { Blocks = { x = 3.5, z = 0, width = 1, height = 4 } }) end)
        on.call('Ping', function() say(world.is_free({ x = 3.5, z = 1 })) world.remove(world.spawned().door, 'Blocks') end)",
    );
    assert!(world.view(ada).terrain().grid().unwrap().is_blocked(3, 1));
    for _ in 0..2 {
        world.call(ada, Ping::default());
        world.run_ticks(1);
    }
    assert_eq!(said(&mut world, ada), ["false", "true"]);
}

#[test]
fn a_scripts_follower_travels_and_is_set_free() {
    let (mut world, ada) =
        started("world.follow(world.spawn('pet', { Crate = { size = 2 } }), ada)");
    world.log_out(ada);
    assert!(world.all::<Crate>().is_empty());
    let ada = world.join("ada");
    start(
        &mut world,
        "local pet = world.followers(ada)[1]
        say(world.get(pet, 'Crate').size, world.leader(pet) == ada, (pcall(world.follow, ada, ada)), (pcall(world.follow, pet, pet)))
        world.follow(pet, nil)",
    );
    assert_eq!(said(&mut world, ada), ["2 true false false"]);
    world.log_out(ada);
    assert_eq!(world.all::<Crate>().len(), 1);
}

#[test]
fn a_script_vetoes_moves_portals_and_logouts() {
    let (mut world, ada) = with_script_types(ships().test_world());
    load(
        &mut world,
        "on.move(function(it) return world.get(it, 'Crate') and 'too heavy' end)
        on.portal(function(_, portal) return `{portal.name} leads to {portal.dest_map}, which is shut` end)
        on.logout(function(it) return world.get(it, 'Crate') ~= nil and 'in combat' end)",
    );
    world.insert(ada, Position::new(30.5, 13.5));
    world.call(ada, MoveTo { x: 32.5, z: 13.5 });
    world.run_for(SECOND);
    assert_eq!(
        problems(&world, ada),
        ["To belt leads to belt, which is shut"]
    );
    world.insert(ada, Crate::default());
    assert_eq!(world.refused(ada, MoveTo { x: 9.5, z: 9.5 }), "too heavy");
    assert_eq!(world.try_log_out(ada), Err("in combat".into()));
    assert_eq!(world.script_failure("test"), None);
}

#[test]
fn a_handler_that_fails_or_gives_no_reason_vetoes() {
    let (mut world, ada) =
        loaded("on.move(function() error('oops') end)\non.logout(function() return true end)");
    assert_eq!(
        world.refused(ada, MoveTo { x: 1.0, z: 0.0 }),
        "the game could not decide"
    );
    assert_failed(&world, 1, "oops");
    assert_eq!(
        world.try_log_out(ada),
        Err("the game could not decide".into())
    );
    assert_failed(
        &world,
        2,
        "return a reason to veto, or nil to allow, not a boolean",
    );
}

#[test]
fn a_script_teleports_a_group() {
    let (mut world, ada) = with_script_types(ships().test_world());
    let bob = world.join("bob");
    start(
        &mut world,
        "world.teleport_group(world.players(), { map = 'wreck' })",
    );
    let gone = PlayerStatus::Teleported("wreck".into());
    world.run_until(|world| *world.status(ada) == gone && *world.status(bob) == gone);
}
