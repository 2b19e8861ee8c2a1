use evershard::{
    matches::*,
    prelude::*,
    testing::{Player, PlayerStatus},
};

use crate::{game::ships, protos::Badge, setup::*};

fn on(map: &str) -> TestWorld {
    let matches = MatchesPlugin::on_maps(["wreck", "belt"]).allow(|character, _| {
        match character.contains::<Badge>() {
            true => Err("not with that badge".into()),
            false => Ok(()),
        }
    });
    ships().plugin("matches", matches).test_world().on_map(map)
}

fn create(map: &str, seats: u32) -> CreateMatch {
    CreateMatch::on(map).seats(seats)
}

fn join(world: u64, code: &str) -> JoinMatch {
    let code = code.into();
    JoinMatch { world, code }
}

fn search(world: &mut TestWorld, player: Player, state: &str) -> MatchList {
    let search = SearchMatches::all().attribute("state", state);
    world.call(player, search);
    world.run_ticks(3);
    world.rpcs(player).pop().unwrap()
}

#[test]
fn a_good_request_takes_the_player_away_and_a_bad_one_says_why_not() {
    let mut world = on("harbor");
    let [ada, bob, cy] = ["ada", "bob", "cy"].map(|name| world.join(name));
    world.insert(cy, Badge::default());
    let wordy = create("wreck", 2).attribute("motto", "a".repeat(65));
    let refused = [
        (
            ada,
            world.call(ada, create("harbor", 2)),
            "played on wreck, belt",
        ),
        (ada, world.call(ada, create("belt", 2)), "not a dungeon"),
        (bob, world.call(bob, create("wreck", 6)), "at most 5 seats"),
        (bob, world.call(bob, wordy), "at most 64 bytes"),
        (bob, world.call(bob, join(0, "ABCD\0FGH")), "8 letters"),
        (bob, world.call(bob, join(7, "ABCDEFGH")), "not both"),
        (cy, world.call(cy, create("wreck", 2)), "badge"),
        (cy, world.call(cy, join(7, "")), "badge"),
    ];
    world.run_ticks(3);
    for (player, call, why) in refused {
        assert!(refusal(&world, player, call).contains(why), "{why}");
    }

    world.call(ada, create("wreck", 0));
    world.call(bob, join(0, "abcd-efgh"));
    world.run_for(SECOND);
    for player in [ada, bob] {
        assert_eq!(
            *world.status(player),
            PlayerStatus::Teleported("wreck".into())
        );
    }
}

#[test]
fn a_match_tells_its_players_and_searches_of_its_terms_and_keeps_them() {
    let (mut world, ada) = on("wreck").as_match(3).with_ada();
    let [info] = &world.rpcs::<MatchInfo>(ada)[..] else {
        panic!("not told once");
    };
    assert_eq!((info.code.as_str(), info.seats), ("TESTCASE", 3));

    let mut terms = world.resource_mut::<Match>();
    terms.set_attribute("state", "lobby").unwrap();
    assert!(terms.set_attribute("state", "two\nlines").is_err());
    terms.set_seats(99);
    world.save();
    world.crash();
    assert_eq!(world.rpcs::<MatchInfo>(ada).last().unwrap().seats, 5);
    assert_eq!(search(&mut world, ada, "lobby").matches[0].open_seats, 4);
    assert_eq!(search(&mut world, ada, "playing"), MatchList::default());

    world.set_store_down(true);
    assert!(search(&mut world, ada, "lobby").error.contains("try again"));
}

#[test]
fn a_locked_match_keeps_its_players_and_takes_no_more() {
    let (mut world, ada) = on("wreck").as_match(3).with_ada();
    world.resource_mut::<Match>().set_seats(0);
    world.save();
    assert!(world.try_join("bob", &[]).unwrap_err().contains("full"));
    world.disconnect(ada);
    world.resume(ada).unwrap();
}

#[test]
fn a_change_of_terms_is_committed_at_once_and_no_change_is_not() {
    let (mut world, ada) = on("wreck").as_match(3).with_ada();
    let mut change = |edit: &dyn Fn(&mut Match)| {
        world.save();
        edit(&mut world.resource_mut::<Match>());
        world.run_ticks(1);
        world.crash();
        search(&mut world, ada, "lobby").matches.len()
    };
    assert_eq!(change(&|it| it.set_attribute("state", "lobby").unwrap()), 1);
    assert_eq!(change(&|it| it.set_listed(false)), 0);
    assert_eq!(change(&|it| it.set_listed(true)), 1);
    assert_eq!(change(&|it| it.remove_attribute("state")), 0);

    let before = world.commits();
    for _ in 0..20 {
        world.resource_mut::<Match>().set_seats(3);
        world.run_ticks(1);
    }
    assert!(world.commits() - before <= 2);
}

#[test]
fn a_request_of_a_player_who_is_leaving_is_refused() {
    for ticks_between in [0, 1] {
        let (mut world, ada) = on("harbor").with_ada();
        world.call(ada, join(7, ""));
        world.run_ticks(ticks_between);
        let second = world.call(ada, join(8, ""));
        world.run_ticks(3);
        assert!(refusal(&world, ada, second).contains("on its way"));
    }
}
