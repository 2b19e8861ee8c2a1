use evershard::{
    matches::Match,
    social::{queue_request::Action, queue_status::Stage},
};

use super::*;
use crate::protos::Score;

fn enter(queue: &str, properties: &[(&str, &str)]) -> Action {
    let properties = properties
        .iter()
        .map(|&(name, value)| (name.into(), value.into()));
    Action::Enter(EnterQueue {
        queue: queue.into(),
        properties: properties.collect(),
    })
}

/// A player's rating is its score.
fn arena() -> TestWorld {
    let rating = |player: EntityRef| match player.get::<Score>().map_or(0, |it| it.points) {
        666 => Err("a cheat is in the party".into()),
        points => Ok(points as i32),
    };
    let matchmaker = Matchmaker::default()
        .queue(
            "duel",
            Queue::new("wreck", 2, 1).rating(rating).window(50, 10, 400),
        )
        .queue("pairs", Queue::new("wreck", 2, 2).rating(rating))
        .queue("war", Queue::new("wreck", 2, 3));
    world()
        .with_feature(matchmaker)
        .with_feature(Parties::default())
}

fn stages<const N: usize>(world: &TestWorld, players: [Player; N]) -> [Stage; N] {
    players.map(|it| world.own::<QueueStatus>(it).stage())
}

#[track_caller]
fn expect_match<const N: usize>(world: &mut TestWorld, players: [Player; N]) {
    world.run_until(|world| stages(world, players) == [Stage::Playing; N]);
    let first = world.view(players[0]).world();
    assert_eq!(
        players.map(|it| (world.view(it).map(), world.view(it).world())),
        [("wreck", first); N]
    );
}

#[test]
fn the_window_widens_properties_must_agree_and_the_queue_outlives_a_crash() {
    let (mut world, ada, bob) = arena().with_ada_and_bob();
    let (cy, di) = (world.join_on("belt", "cy"), world.join("di"));
    for (player, points, region) in [
        (ada, 0, "eu"),
        (bob, 0, "us"),
        (cy, 300, "eu"),
        (di, 900, "us"),
    ] {
        world.insert(player, Score { points });
        world.grant_request(player, enter("duel", &[("region", region)]));
    }
    world.advance_clock(15 * SECOND);
    world.run_for(2 * SECOND);
    assert_eq!(stages(&world, [ada, bob, cy, di]), [Stage::Waiting; 4]);

    world.crash();
    world.advance_clock(10 * SECOND);
    expect_match(&mut world, [ada, cy]);
    let terms = world.world_of(ada).resource::<Match>();
    assert_eq!(
        [&terms.attributes()["queue"], &terms.attributes()["region"]],
        ["duel", "eu"]
    );
    assert_ne!(
        world.own::<QueueStatus>(ada).team,
        world.own::<QueueStatus>(cy).team
    );

    world.advance_clock(600 * SECOND);
    world.grant_request(bob, Action::Cancel(true));
    world.call(ada, Enter::map("belt"));
    world.run_for(2 * SECOND);
    assert_eq!(
        stages(&world, [ada, bob, cy, di]),
        [Stage::Idle, Stage::Idle, Stage::Playing, Stage::Waiting]
    );
    world.advance_clock(1200 * SECOND);
    world.run_for(SECOND);
    assert_eq!(world.own::<QueueStatus>(di).problem, "no match was found");
}

#[test]
fn a_party_in_two_worlds_is_one_team_and_any_change_to_it_ends_its_ticket() {
    let (mut world, ada, cy) = arena().with_ada_and_bob();
    let (partner, di) = (world.join_on("belt", "eve"), world.join("di"));
    world.form_party((ada, "ada"), &[(partner, "eve")]);
    world.refuse_request(partner, enter("pairs", &[]), "only the party's leader");
    world.refuse_request(ada, enter("duel", &[]), "a team has 1");
    world.refuse_request(ada, enter("raid", &[]), "there are: duel, pairs, war");
    world.refuse_request(ada, enter("war", &[]), "room for 6");
    world.refuse_request(ada, enter("pairs", &[("a", "\0")]), "one line");

    world.insert(partner, Score { points: 666 });
    world.grant_request(ada, enter("pairs", &[]));
    assert_eq!(
        world.own::<QueueStatus>(ada).problem,
        "a cheat is in the party"
    );
    world.insert(partner, Score { points: 0 });
    world.grant_request(ada, enter("pairs", &[]));
    assert_eq!(stages(&world, [ada, partner]), [Stage::Waiting; 2]);
    world.refuse_request(ada, enter("pairs", &[]), "in a queue already");
    world.grant_request(partner, party_request::Action::Leave(true));
    assert_eq!(
        world.own::<QueueStatus>(ada).problem,
        "the party has changed"
    );

    world.form_party((ada, "ada"), &[(partner, "eve")]);
    for player in [cy, ada, di] {
        world.grant_request(player, enter("pairs", &[]));
    }
    expect_match(&mut world, [ada, partner, cy, di]);
    let [first, second, third, fourth] =
        [ada, partner, cy, di].map(|it| world.own::<QueueStatus>(it).team);
    assert!(first == second && third == fourth && first != third);
}

#[test]
fn nobody_is_moved_for_a_player_who_is_not_connected() {
    let (mut world, ada, bob) = arena().with_ada_and_bob();
    world.grant_request(bob, enter("duel", &[]));
    world.disconnect(bob);
    world.grant_request(ada, enter("duel", &[]));
    world.run_until(|world| stages(world, [ada]) == [Stage::Found]);
    world.run_for(SECOND);
    world.advance_clock(15 * SECOND);
    world.run_until(|world| stages(world, [ada]) == [Stage::Waiting]);
    assert_eq!(world.view(ada).map(), "harbor");

    world.resume(bob).unwrap();
    world.run_for(SECOND);
    assert!(
        world
            .own::<QueueStatus>(bob)
            .problem
            .contains("did not answer")
    );
    world.grant_request(bob, enter("duel", &[]));
    expect_match(&mut world, [ada, bob]);
}

#[test]
fn if_one_does_not_arrive_the_other_goes_back_to_its_map_and_to_the_queue() {
    let (mut world, bob) = arena().with_ada();
    let cy = world.join_on("belt", "cy");
    world.grant_request(cy, enter("duel", &[]));
    enter("duel", &[]).call(&mut world, bob, 0);
    world.run_until(|world| {
        world
            .get::<QueueStatus>(bob)
            .is_some_and(|it| it.stage() == Stage::Found)
    });
    world.disconnect(bob);
    world.run_until(|world| world.view(cy).map() == "wreck");
    world.run_for(SECOND);
    assert_eq!(stages(&world, [cy]), [Stage::Travelling]);

    world.advance_clock(45 * SECOND);
    world.run_until(|world| {
        world.view(cy).map() == "belt" && stages(world, [cy]) == [Stage::Waiting]
    });
    assert_eq!(
        world.own::<QueueStatus>(cy).problem,
        "another player dropped out"
    );
    world.log_out(cy);
    world.join("cy");
    world.run_ticks(2);
    assert_eq!(world.own::<QueueStatus>(cy).problem, "a player logged out");
}

#[test]
fn a_crash_at_any_moment_still_ends_in_one_match() {
    for ticks in (0..30).step_by(5) {
        let (mut world, ada, bob) = arena().with_ada_and_bob();
        world.grant_request(ada, enter("duel", &[]));
        enter("duel", &[]).call(&mut world, bob, 0);
        world.run_ticks(3 + ticks);
        world.crash();
        expect_match(&mut world, [ada, bob]);
    }
}

#[test]
fn time_without_the_store_counts_against_no_ticket() {
    for stage in [Stage::Found, Stage::Travelling] {
        let (mut world, ada, bob) = arena().with_ada_and_bob();
        world.grant_request(ada, enter("duel", &[]));
        enter("duel", &[]).call(&mut world, bob, 0);
        world.run_until(|world| stages(world, [ada]) == [stage]);
        world.set_store_down(true);
        world.run_for(std::time::Duration::from_secs(50));
        world.set_store_down(false);
        expect_match(&mut world, [ada, bob]);
    }
}
