//! New versions, and what outlasts them.

use super::*;

const KEEPER: &str = "on.start(function()
        local starts = (saved.get('starts') or 0) + 1
        saved.set('starts', starts)
        timer.every('beat', 60)
        local _, is_new = world.spawn('box', { Crate = { size = starts }, Gauge = { label = 'unsaved' } })
        say(starts, is_new, timer.left('beat') < 51)
    end)";

#[test]
fn values_timers_and_entities_outlast_a_crash_a_new_version_and_a_removal() {
    let (mut world, ada) = loaded(KEEPER);
    world.run_for(SECOND * 10);
    assert_eq!(said(&mut world, ada), ["1 true false"]);

    world.save();
    world.crash();
    assert_eq!(said(&mut world, ada), ["2 false true"]);
    load(&mut world, &format!("{KEEPER} -- edited"));
    assert_eq!(said(&mut world, ada), ["3 false true"]);

    world.remove_plugin("test").unwrap();
    world.save();
    world.crash();
    world.add_plugin("test").unwrap();
    assert_eq!(said(&mut world, ada), ["4 false true"]);
    let sizes = Vec::from_iter(world.all::<Crate>().iter().map(|(_, it)| it.size));
    assert_eq!((sizes, world.all::<Gauge>().len()), (vec![1], 1));
}

#[test]
fn saved_values_roll_back_with_the_characters() {
    let (mut world, ada) = loaded(
        "on.start(function() say(saved.get('pings')) end)
        on.call('Ping', function(player, ping)
            saved.set('pings', ping.number)
            world.set(player, 'Score', { points = ping.number })
        end)",
    );
    for (number, is_lost) in [(1, false), (2, true)] {
        world.set_store_down(is_lost);
        world.call(ada, Ping { number });
        world.run_ticks(2);
        assert_eq!(points(&world, ada), u64::from(number));
        world.save();
    }
    world.crash();
    world.set_store_down(false);
    world.run_for(SECOND);
    assert_eq!(said(&mut world, ada), ["nil", "1"]);
    assert_eq!(points(&world, ada), 1);
}

#[test]
fn any_plain_value_is_saved_and_each_script_has_its_own() {
    let (mut world, ada) =
        started("saved.set('it', { 0.1, false, { ['\\0\\xff'] = 2^53 }, [true] = '' })");
    let other = "on.start(function() assert(saved.get('it') == nil) saved.set('it', 1) end)";
    world.load_script("other", other).unwrap();
    assert_eq!(world.script_failure("other"), None);
    world.save();
    world.remove_plugin("test").unwrap();
    world.crash();
    start(
        &mut world,
        "local it = saved.get('it') say(#it, it[1], it[2], it[3]['\\0\\xff'] == 2^53, #it[true])",
    );
    assert_eq!(said(&mut world, ada), ["3 0.1 false true 0"]);
}

#[test]
fn a_version_that_cannot_start_is_refused_and_the_old_one_runs_on() {
    let (mut world, ada) = loaded("local n = 0 on.call('Ping', function() n += 1 say(n) end)");
    let nested = format!("\nlocal _ = {}", "(".repeat(100_000));
    for (count, (source, cause)) in (1..).zip([
        ("\nlocal = 1", "Expected"),
        ("\nerror('no')", "no"),
        ("\nwhile true do end", "steps"),
        ("\nworld.players()", "the top level has no world"),
        ("on.tick(print)\non.tick(print)", "a handler already"),
        (&nested, "recursion"),
    ]) {
        let refusal = world.load_script("test", source).unwrap_err();
        assert!(
            refusal.starts_with("test.luau:2: ") && refusal.contains(cause),
            "{refusal}"
        );
        world.call(ada, Ping::default());
        world.run_ticks(2);
        assert_eq!(said(&mut world, ada), [format!("{count}")]);
    }
}

#[test]
fn a_script_cannot_replace_a_compiled_plugin() {
    let refusal = plane().0.load_script("scoring", "").unwrap_err();
    assert!(refusal.contains("compiled plugin"), "{refusal}");
}

#[test]
fn an_arrival_is_heard_once_though_the_version_changes_all_the_time() {
    for delay in 0..3 {
        let (mut world, ada) =
            started("world.move(ada, { x = world.get(ada, 'Position').x + 3, z = 0 })");
        let source = "on.arrive(function(it) world.set(it, 'Score', { points = world.get(it, 'Score').points + 1 }) end)";
        for _ in 0..30 {
            world.load_script("test", source).unwrap();
            world.run_ticks(delay);
        }
        assert_eq!(points(&world, ada), 1);
    }
}
