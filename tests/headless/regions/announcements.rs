//! Calls that distance does not limit.

use super::*;

/// Two regions east of `WEST`, so no neighbour of that.
const FAR: Point = Point::new(110.0, 50.0);

fn relaying(to: To) -> TestWorld {
    let relay = move |mut calls: MessageReader<Call<Ping>>, mut rpcs: Rpcs| {
        for &Ping { number } in calls.read().map(|it| &**it) {
            rpcs.send(to.clone(), Pong { number });
        }
    };
    bordered(world_with(move |app| {
        _ = app.accept::<Ping>().add_systems(Update, relay.clone())
    }))
}

fn one_in_each(world: &mut TestWorld) -> [Player; 3] {
    [("ada", WEST), ("bob", EAST), ("cy", FAR)].map(|it| join_at(world, it.0, it.1))
}

#[test]
fn everyone_and_a_team_are_the_whole_maps() {
    let red = InTeam::new("red");
    let cases = [
        (To::Everyone, [1, 1, 1]),
        (To::Team(red.clone()), [1, 0, 1]),
        (To::Region, [1, 0, 0]),
    ];
    for (to, heard) in cases {
        let mut world = relaying(to);
        let players @ [ada, _, cy] = one_in_each(&mut world);
        [ada, cy]
            .iter()
            .for_each(|&it| world.insert(it, red.clone()));
        world.call(ada, Ping { number: 1 });
        world.run_ticks(5);
        assert_eq!(players.map(|it| world.rpcs::<Pong>(it).len()), heard);
    }
}

#[test]
fn who_crosses_towards_the_speaker_or_away_hears_each_call_once() {
    // Between a neighbour and a far region in both directions, and between two far ones.
    for (from, x) in [(95.0, 115.0), (105.0, 85.0), (195.0, 215.0)] {
        let (mut world, to) = (relaying(To::Everyone), Point::new(x, 50.0));
        let speaker = join_at(&mut world, "ada", WEST);
        let walker = join_at(&mut world, "bob", Point::new(from, 50.0));
        world.call(walker, MoveTo { x, z: 50.0 });
        for number in 0..80 {
            // So the crossing takes several ticks.
            world.set_region_away(to, number % 4 != 3);
            world.call(speaker, Ping { number });
            world.run_ticks(1);
        }
        world.run_ticks(3);
        assert_eq!(region_of(&world, walker), Region::at(100, to));
        let heard = Vec::from_iter(world.rpcs::<Pong>(walker).iter().map(|it| it.number));
        assert_eq!(heard, Vec::from_iter(0..80), "on the way to {x}");
    }
}

#[test]
fn a_call_that_names_what_is_hidden_where_it_arrives_is_not_passed_on() {
    fn relay(mut calls: MessageReader<Call<Poke>>, mut rpcs: Rpcs) {
        (calls.read()).for_each(|call| rpcs.send(To::Everyone, **call));
    }
    let mut world = bordered(world_with(|app| {
        _ = app.add_systems(Update, relay).accept::<Poke>()
    }));
    let [ada, cy, dan] =
        [("ada", WEST), ("cy", FAR), ("dan", FAR)].map(|it| join_at(&mut world, it.0, it.1));
    let hidden = (Secret::default(), Owner(world.id(cy)), Position::from(FAR));
    world.region_at(FAR).spawn(hidden);
    world.run_ticks(2);
    let target = world
        .view(cy)
        .all::<Secret>()
        .next()
        .map(|it| it.0.id().into());
    world.call(ada, Poke { target });
    world.run_ticks(4);
    assert_eq!([cy, dan].map(|it| world.rpcs::<Poke>(it).len()), [1, 0]);
}

#[test]
fn no_call_is_lost_while_a_change_of_plugins_restarts_the_ghosts() {
    let extra = plugin("extra", |app| {
        _ = app.replicate::<Banner>(Audience::InRange)
    });
    let mut world = relaying(To::Everyone).with_spec(extra);
    let players = one_in_each(&mut world);
    for number in 0..10 {
        world.call(players[0], Ping { number });
        if number == 5 {
            world.remove_plugin("extra").unwrap();
        }
        world.run_ticks(1);
    }
    world.run_ticks(4);
    assert_eq!(players.map(|it| world.rpcs::<Pong>(it).len()), [10; 3]);
}

#[cfg(feature = "scripting")]
#[test]
fn a_script_answers_a_call_to_the_whole_map_and_announces_itself_once() {
    let mut world = bordered(world_with(|app| _ = app.accept::<Banner>()));
    let players = one_in_each(&mut world);
    let script = "on.start(function() rpc.send_all('Banner', { text = 'open' }) end)
        on.call('Banner', function(_, said) rpc.send_all('Banner', said) end)";
    world.load_script("crier", script).unwrap();
    world.run_ticks(5);
    world.call(players[0], banner("hello"));
    world.run_ticks(5);
    for player in players {
        assert_eq!(world.rpcs::<Banner>(player), ["open", "hello"].map(banner));
    }
}
