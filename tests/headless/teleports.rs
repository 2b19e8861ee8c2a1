//! How a teleport ends in the world that it starts from, and what a stay keeps through a reload.

use evershard::{
    prelude::*,
    testing::{Player, PlayerStatus},
};

use crate::setup::*;

fn harbor() -> (TestWorld, Player) {
    let world = crate::game::ships().test_world();
    let listening = listening_for::<TeleportEnded>("ends");
    world.with_spec(listening).with_ada()
}

fn teleport(world: &mut TestWorld, player: Player, destination: Destination) {
    let entity = world.entity(player);
    world
        .resource_mut::<WorldControl>()
        .teleport(entity, destination);
}

fn results(world: &TestWorld) -> Vec<(&str, Result<(), TeleportError>)> {
    let ends = heard::<TeleportEnded>(world).iter();
    ends.map(|it| (it.map.as_str(), it.result.clone()))
        .collect()
}

#[test]
fn gameplay_hears_of_each_teleport_that_ends_here() {
    let (mut world, ada) = harbor();
    teleport(&mut world, ada, Destination::map("moon"));
    let nearby = Destination::map("harbor").at(Point::new(12.5, 10.5));
    teleport(&mut world, ada, nearby);
    world.run_ticks(3);
    let why = r#"there is no map named "moon""#;
    assert_eq!(problems(&world, ada), [why]);

    teleport(&mut world, ada, Destination::map("belt"));
    teleport(&mut world, ada, Destination::map("wreck"));
    world.run_until(|world| *world.status(ada) == PlayerStatus::Teleported("belt".into()));
    let expected = [
        ("moon", Err(TeleportError::Refused(why.into()))),
        ("harbor", Ok(())),
        ("wreck", Err(TeleportError::AlreadyTravelling)),
    ];
    assert_eq!(results(&world), expected);
}

#[test]
fn a_teleport_that_a_reload_interrupts_says_so() {
    let (mut world, ada) = harbor();
    world.save();
    world.run_ticks(2);
    teleport(&mut world, ada, Destination::map("belt"));
    world.resource_mut::<WorldControl>().save_now();
    world.run_ticks(1);
    world.crash();
    world.run_ticks(3);
    assert_eq!(results(&world), [("belt", Err(TeleportError::Interrupted))]);
    assert_eq!(
        problems(&world, ada),
        ["the teleport was interrupted; try again"]
    );
}

#[test]
fn an_enter_that_gameplay_refuses_goes_nowhere() {
    fn refuse(mut calls: MessageReader<Call<Enter>>, mut rpcs: Rpcs) {
        calls.read().for_each(|call| rpcs.refuse(call, "stay"));
    }
    let world = crate::game::ships().test_world();
    let (mut world, ada) = world.with_spec(system("jail", refuse)).with_ada();
    let call = world.call(ada, Enter::map("belt"));
    world.run_for(SECOND);
    assert_eq!(refusal(&world, ada, call), "stay");
    assert_eq!(world.status(ada), &PlayerStatus::Connected);
}

#[test]
fn speed_and_party_outlast_a_reload_but_not_the_stay() {
    let (mut world, ada) = TestWorld::new().with_ada();
    world.insert(ada, (Speed(9.0), Party("crew".into())));
    world.save();
    world.crash();
    assert_eq!(world.get(ada), Some(&Speed(9.0)));
    assert_eq!(world.get(ada), Some(&Party("crew".into())));

    world.log_out(ada);
    let ada = world.join("ada");
    assert_eq!(world.get(ada), Some(&Speed::default()));
    assert_eq!(world.get::<Party>(ada), None);
}

fn teleport_group(world: &mut TestWorld, players: &[Player], destination: Destination) {
    let group = Vec::from_iter(players.iter().map(|&it| world.entity(it)));
    (world.resource_mut::<WorldControl>()).teleport_group(group, destination);
}

#[test]
fn a_group_leaves_in_one_commit() {
    let (mut world, ada) = harbor();
    let bob = world.join("bob");
    teleport_group(&mut world, &[ada, bob, ada], Destination::map("wreck"));
    let gone = PlayerStatus::Teleported("wreck".into());
    world.run_until(|world| *world.status(ada) == gone);
    assert_eq!(world.status(bob), &gone);
}

#[test]
fn a_group_stays_if_it_is_too_large_or_one_of_it_cannot_go() {
    let (mut world, _) = harbor();
    let all = world.join_many(6);
    teleport_group(&mut world, &all, Destination::map("wreck"));
    teleport(&mut world, all[5], Destination::map("belt"));
    teleport_group(&mut world, &all[3..], Destination::map("wreck"));
    world.run_ticks(5);

    teleport_group(&mut world, &all[2..5], Destination::map("wreck"));
    let leaver = world.entity(all[2]);
    world.resource_mut::<WorldControl>().kick(leaver, "out");
    world.run_ticks(5);
    let expected = [
        "wreck takes at most 5, and the group has 6",
        "player5 is on the way somewhere already",
        "a member of the group is no longer here, or is logging in again",
    ];
    for &stayer in &all[3..5] {
        assert_eq!(problems(&world, stayer), expected);
        assert_eq!(world.status(stayer), &PlayerStatus::Connected);
    }

    teleport_group(&mut world, &all[3..5], Destination::map("wreck"));
    world.run_until(|world| world.find(all[3]).is_none() && world.find(all[4]).is_none());
}
