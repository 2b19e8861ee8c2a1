use evershard::social::party_request::Action::*;

use super::*;

fn party_of_three() -> (TestWorld, [Player; 3]) {
    let (mut world, ada, bob) = world()
        .with_feature(Parties::default().max_members(3))
        .with_ada_and_bob();
    let cy = world.join_on("belt", "cy");
    world.form_party((ada, "ada"), &[(bob, "BOB"), (cy, " cy ")]);
    (world, [ada, bob, cy])
}

#[test]
fn the_leader_invites_kicks_and_hands_over_and_is_succeeded() {
    let (mut world, [ada, bob, cy]) = party_of_three();
    world.crash();
    world.run_for(SECOND);
    let status = world.own::<PartyStatus>(cy);
    assert_eq!(
        (names(&status.members), status.leader),
        (vec!["ada", "bob", "cy"], world.id(ada).id)
    );
    assert_eq!(
        [&status.members[0].map, &status.members[2].map],
        ["harbor", "belt"]
    );

    world.join("di");
    world.refuse_request(ada, Invite("di".into()), "full");
    world.refuse_request(bob, Kick("cy".into()), "does not allow");
    world.grant_request(ada, Promote("cy".into()));
    world.refuse_request(ada, Kick("bob".into()), "does not allow");
    world.grant_request(cy, Kick("bob".into()));
    assert_eq!(world.own::<PartyStatus>(bob), PartyStatus::default());
    world.grant_request(ada, Say("bob is gone".into()));
    assert_eq!(
        (world.lines(cy), world.lines(bob)),
        (vec!["Party ada: bob is gone".into()], vec![])
    );

    world.grant_request(cy, Leave(true));
    let status = world.own::<PartyStatus>(ada);
    assert_eq!(
        (names(&status.members), status.leader),
        (vec!["ada"], world.id(ada).id)
    );
    world.grant_request(ada, Leave(true));
    assert_eq!(world.loaded_actors(), []);
}

#[test]
fn an_invitation_is_needed_and_ends_and_nobody_is_in_two_parties() {
    let (mut world, ada, bob) = world().with_feature(Parties::default()).with_ada_and_bob();
    let (cy, di) = (world.join("cy"), world.join("di"));
    world.log_out(di);
    for (action, why) in [
        (Accept("bob".into()), "no such invitation"),
        (Invite("nobody".into()), "nobody has that name"),
        (Invite("a\0".into()), "nobody has that name"),
        (Invite("ada".into()), "yourself"),
        (Invite("di".into()), "di is offline"),
        (Leave(true), "in no party"),
        (Say("hello".into()), "in no party"),
    ] {
        world.refuse_request(ada, action, why);
    }
    world.grant_request(ada, Invite("cy".into()));
    world.grant_request(bob, Invite("cy".into()));
    world.grant_request(ada, Invite("bob".into()));
    assert_eq!(
        names(&world.own::<PartyStatus>(cy).invited_by),
        ["ada", "bob"]
    );
    Accept("ada".into()).call(&mut world, cy, 0);
    world.refuse_request(cy, Accept("bob".into()), "in a party already");

    // Bob is alone in his, so he may change.
    world.grant_request(bob, Accept("ada".into()));
    assert_eq!(
        names(&world.own::<PartyStatus>(ada).members),
        ["ada", "cy", "bob"]
    );
    world.advance_clock(120 * SECOND);
    world.run_ticks(3);
    assert_eq!(world.own::<PartyStatus>(cy).invited_by, []);
}

#[test]
fn members_share_a_dungeon_whatever_their_party_components_and_no_stranger_can_name_it() {
    let (mut world, [ada, bob, cy]) = party_of_three();
    let di = world.join("di");
    world.insert(bob, Party("bob's team".into()));
    let party = world.loaded_actors()[0].to_string();
    for (player, party) in [(ada, ""), (bob, ""), (cy, ""), (di, &party)] {
        world.call(player, Enter::map("wreck").party(party));
        world.run_until(|world| world.view(player).map() == "wreck");
    }
    let [first, second, third, stranger] = [ada, bob, cy, di].map(|it| world.view(it).world());
    assert!(first == second && first == third && first != stranger);
}

#[test]
fn the_game_can_refuse_and_an_oversize_request_is_refused() {
    let parties = Parties::default().allow(|_, request| match request.action {
        Some(Invite(_)) => Err("not before level 2".into()),
        _ => Ok(()),
    });
    let (mut world, ada) = world().with_feature(parties).with_ada();
    for (action, why) in [
        (Invite("bob".into()), "level 2"),
        (Say("x".repeat(5000)), "4096 bytes"),
    ] {
        let action = Some(action);
        assert!(
            world
                .refused(ada, PartyRequest { id: 1, action })
                .contains(why)
        );
    }
}
