//! A call that fails changes nothing, and says where.

use super::*;

#[test]
fn a_failing_call_changes_nothing_and_the_next_one_runs() {
    let after_call = |body: &str| {
        let (mut world, ada) = plane();
        let home = position(&world, ada);
        load(
            &mut world,
            &format!(
                "on.start(function() saved.set('kept', 1) timer.after('kept', 9) world.spawn('kept', {{ Crate = {{}} }}) end)
                on.call('Ping', function(ada) {body} end)
                on.call('Banner', function()
                    say(table.concat(saved.keys()), saved.get('kept'), timer.left('kept'), timer.left('new'))
                    say(world.spawned().new, #world.all('Crate'), math.random())
                end)"
            ),
        );
        world.call(ada, Ping::default());
        world.run_ticks(5);
        world.call(ada, Banner::default());
        world.run_ticks(2);
        assert_eq!((points(&world, ada), position(&world, ada)), (0, home));
        let entities = world.world().iter_entities().count();
        let seen = (said_despite_failures(&mut world, ada), entities);
        (world, seen)
    };
    let (world, seen) = after_call(
        "world.set(ada, 'Score', { points = 5 }) world.move(ada, { x = 9, z = 9 })
        world.teleport(ada, { x = 5, z = 5 }) say('lost') math.random()
        world.spawn('new', { Crate = {} }) world.despawn(world.spawned().kept)
        saved.set('kept', 2) saved.set('new', 2) timer.cancel('kept') timer.after('new', 9)
        error('second thoughts')",
    );
    assert_failed(&world, 6, "second thoughts");
    assert_eq!(seen.0.len(), 2);
    assert_eq!(seen, after_call("").1);
}

#[test]
fn a_mistake_is_reported_with_its_line_and_cause() {
    let (mut world, ada) = plane();
    for (mistake, cause) in [
        ("local _ = ada.x.y", "attempt to index"),
        ("error({})", "an error of type table"),
        ("error('two\\nlines', 0)", "two\\nlines"),
        ("string.rep()", "missing argument"),
        ("world.get(ada, 'Mana')", "no component named `Mana`"),
        ("world.get({}, 'Score')", "expected a number, got table"),
        ("world.set(12345, 'Score', {})", "no entity 12345"),
        ("world.set(ada, 'Score', { pts = 1 })", "no field `pts`"),
        ("world.set(ada, 'Score', { points = -1 })", "whole number"),
        ("world.set(ada, 'Position', { x = 0 / 0 })", "finite"),
        ("world.set(ada, 'Speed', { value = -1 })", "from 0 to"),
        ("world.set(ada, 'Gauge', { label = '\\xff' })", "UTF-8"),
        ("world.set(ada, 'Name', { name = 'bob' })", "be changed"),
        ("world.remove(ada, 'Position')", "cannot be removed"),
        ("world.despawn(ada)", "cannot be despawned"),
        ("world.move(ada, { x = 1 })", "numbers x and z"),
        ("world.teleport(ada, { map = 'moon' })", "no map named"),
        ("rpc.send(ada, 'Nope', {})", "no RPC named `Nope`"),
        ("timer.after('t', -1)", "not a number of seconds"),
        ("saved.set('f', print)", "cannot be saved"),
        ("local t = {} t.t = t saved.set('t', t)", "contain itself"),
        ("saved.set('s', ('x'):rep(300000))", "at most 256 KiB"),
        ("on.tick(print)", "at the top level"),
    ] {
        start(&mut world, &format!("\n{mistake}\n"));
        assert_failed(&world, 2, cause);
    }
    let failure = world.script_failure("test").unwrap();
    assert_eq!(
        world.plugin_problem("test"),
        Some(format!("on.start failed: {failure}"))
    );
    start(&mut world, "say('fine')");
    assert_eq!(said(&mut world, ada), ["fine"]);
}

#[test]
fn a_script_may_catch_an_error_as_text_and_go_on() {
    let (mut world, ada) = started(
        "say(pcall(world.despawn, ada))
        say(xpcall(error, string.upper, 'oh', 0))",
    );
    let expected = ["false a character cannot be despawned", "false OH"];
    assert_eq!(said(&mut world, ada), expected);
}

#[test]
fn odd_radii_find_nothing_or_everything() {
    let (mut world, ada) = started(
        "for _, radius in { 0 / 0, -1, 1e30, math.huge } do
            say(#world.nearby({ x = 0, z = 0 }, radius))
        end",
    );
    assert_eq!(said(&mut world, ada), ["0", "0", "1", "1"]);
}
