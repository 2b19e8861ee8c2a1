//! What a script reacts to, and whom it calls.

use super::*;

#[test]
fn a_script_runs_once_each_tick() {
    let (mut world, ada) = loaded("on.tick(function(seconds) world.set(world.players()[1], 'Score', { points = world.tick() })
            assert(seconds == 0.05 and world.tick() == (last or world.tick() - 1) + 1)
            last = world.tick()
        end)",
    );
    let before = points(&world, ada);
    world.run_ticks(7);
    assert_eq!(points(&world, ada), before + 7);
    assert_eq!(world.script_failure("test"), None);
}

#[test]
fn timers_fire_once_or_repeatedly_until_cancelled() {
    let (mut world, ada) = loaded(
        "on.start(function()
            timer.every('beat', 1) timer.after('stop', 2.5) timer.after('other', 1.5)
        end)
        on.timer('beat', function() say('beat', timer.left('stop')) end)
        on.timer('stop', function() timer.cancel('beat') say(timer.left('beat')) end)
        on.other_timers(say)",
    );
    world.run_for(SECOND * 5);
    let expected = ["beat 1.5", "other", "beat 0.5", "nil"];
    assert_eq!(said(&mut world, ada), expected);
}

#[test]
fn joins_have_their_cause_and_what_a_leave_writes_is_saved() {
    let (mut world, ada) = loaded(
        "on.join(function(player, cause) say(world.get(player, 'Name').name, cause) end)
        on.leave(function(player)
            say(world.get(player, 'Name').name, 'left')
            world.set(player, 'Score', { points = 9 })
        end)",
    );
    let bob = world.join("bob");
    world.log_out(bob);
    let bob = world.join("bob");
    let expected = ["ada present", "bob first", "bob left", "bob entered"];
    assert_eq!(said(&mut world, ada), expected);
    assert_eq!(points(&world, bob), 9);

    world.crash();
    assert_eq!(said(&mut world, ada), ["ada present", "bob present"]);
}

#[test]
fn a_crossing_is_told_apart_from_a_visit() {
    let (mut world, ada) = with_script_types(TestWorld::new().in_regions(100));
    world.insert(ada, Position::new(20.0, 50.0));
    let script = "on.join(function(player, cause) say('joins', cause) end)
        on.leave(function(player, crosses) say('leaves', crosses) end)";
    load(&mut world, script);
    world.run_for(SECOND);
    world.clear_history();
    world.insert(ada, Position::new(-20.0, 50.0));
    world.run_for(SECOND);
    assert_eq!(said(&mut world, ada), ["leaves true", "joins crossed"]);
}

#[test]
fn each_call_is_heard_once_and_answers_reach_their_audience() {
    let (mut world, ada) = plane();
    let (near, far) = (world.join("near"), world.join("far"));
    world.insert(far, Position::from(Point::new(900.0, 900.0)));
    load(
        &mut world,
        "on.call('Ping', function(player, ping)
            rpc.send(player, 'Ping', { number = ping.number + 1 })
            rpc.send_viewers(player, 'Ping', { number = 10 })
            rpc.send_near({ x = 900, z = 900 }, 'Ping', { number = 20 })
            rpc.send_all('Ping', { number = 30 })
        end)",
    );
    world.run_for(SECOND);
    world.call(ada, Ping { number: 1 });
    world.run_ticks(5);
    let heard = |player| Vec::from_iter(world.rpcs::<Ping>(player).iter().map(|it| it.number));
    assert_eq!(heard(ada), [2, 10, 30]);
    assert_eq!(heard(near), [10, 30]);
    assert_eq!(heard(far), [20, 30]);
}

#[test]
fn a_durable_call_waits_for_the_store() {
    let (mut world, ada) = plane();
    world.set_store_down(true);
    start(
        &mut world,
        "rpc.send_durable(ada, 'Banner', { text = 'safe' })",
    );
    assert_eq!(said(&mut world, ada), [""; 0]);
    world.set_store_down(false);
    world.run_ticks(3);
    assert_eq!(said(&mut world, ada), ["safe"]);
}

#[test]
fn a_script_follows_the_plugins_that_come_and_go() {
    let (mut world, ada) = loaded("on.call('Award', function(_, it) say(it.points) end)");
    world.remove_plugin("scoring").unwrap();
    assert_failed(&world, 1, "no plugin of this world accepts `Award`");

    world.add_plugin("scoring").unwrap();
    world.run_ticks(2);
    world.call(ada, Award { points: 4 });
    world.run_ticks(2);
    assert_eq!(said_despite_failures(&mut world, ada), ["4"]);
}

#[test]
fn a_script_needs_none_of_the_built_in_plugins() {
    let bare = TestWorld::new().without("movement").without("replication");
    let mut world = bare.without("persistence");
    start(
        &mut world,
        "world.move(world.spawn('it', { Position = { x = 3 } }), { x = 9, z = 9 })",
    );
    assert_eq!(world.script_failure("test"), None);
    assert_eq!(world.all::<Position>()[0].1.x, 3.0);
}

#[test]
fn a_script_reads_roles() {
    let (mut world, ada) = plane();
    world.insert(ada, Roles::new(["gm"]));
    start(
        &mut world,
        "say(world.has_role(ada, 'gm'), world.has_role(ada, 'g'), world.has_role(9, 'gm'))",
    );
    assert_eq!(said(&mut world, ada), ["true false false"]);
}
