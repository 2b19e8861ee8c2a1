//! What a script cannot do, and that runs repeat.

use std::{collections::BTreeSet, time::Duration};

use super::*;

const TYPES: &str = include_str!("../../../template/assets/scripts/evershard.d.luau");

/// Luau's own globals that scripts keep. None reaches files, the network, a clock or a loader.
const STANDARD: &str = "_G _VERSION assert bit32 error getmetatable ipairs math next pairs pcall \
    print rawequal rawget rawlen rawset select setmetatable string table tonumber tostring type \
    typeof unpack utf8 xpcall";

#[test]
fn the_globals_are_the_harmless_standard_ones_and_those_of_the_type_definitions() {
    let mut expected: BTreeSet<String> = STANDARD.split(' ').map(String::from).collect();
    let mut library = None;
    for line in TYPES.lines() {
        match (line.split_once(':'), library) {
            (Some((head, _)), None) => library = head.strip_prefix("declare "),
            // A line that is indented further has a function's parameter.
            (Some((head, _)), Some(library))
                if !head.contains("--") && !head.starts_with("\t\t") =>
            {
                expected.insert(format!("{library}.{}", head.trim()));
            }
            _ if line == "}" => library = None,
            _ => {}
        }
    }
    let (mut world, ada) = started(&format!(
        "local names = {{}}
            for name, value in _G do
                if type(value) ~= 'table' or table.find(('{STANDARD}'):split(' '), name) then
                    table.insert(names, name)
                    continue
                end
                for member in value do table.insert(names, `{{name}}.{{member}}`) end
            end
            say(table.concat(names, ' '))"
    ));
    let real = said(&mut world, ada).concat();
    assert_eq!(
        BTreeSet::from_iter(real.split(' ').map(String::from)),
        expected
    );
}

#[test]
fn there_is_no_loader_clock_or_way_to_change_the_libraries() {
    let (mut world, _) = plane();
    for (attempt, cause) in [
        ("require('./other')", "nil value"),
        ("loadstring('return 1')", "nil value"),
        ("getfenv(0)", "nil value"),
        ("setfenv(1, {})", "nil value"),
        ("os.clock()", "index nil"),
        ("io.open('other')", "index nil"),
        ("debug.info(1, 's')", "index nil"),
        ("coroutine.create(print)", "index nil"),
        ("math.randomseed(1)", "nil value"),
        ("world.get = nil", "readonly"),
        ("getmetatable('').__index = {}", "readonly"),
    ] {
        start(&mut world, attempt);
        assert_failed(&world, 1, cause);
    }
}

#[test]
fn endless_work_is_stopped_even_under_pcall() {
    let (mut world, ada) = plane();
    for work in [
        "while true do end",
        "local function again() return again() + 1 end while true do pcall(again) end",
        "table.sort(table.create(300000, 1))",
        "table.sort({ 1, 2, 3 }, function() while true do end end)",
        "table.move({}, 1, 2^30, 2)",
        "local t = table.create(200000, 1) while true do table.insert(t, 1, 1) end",
        "string.rep('x', 2^31)",
        "string.rep('', 2^40)",
        "string.find(('a'):rep(40), ('a*'):rep(20) .. 'b')",
        "string.match(('('):rep(200000), '%b()')",
        "tostring(setmetatable({}, { __tostring = function() while true do end end }))",
    ] {
        for guarded in [
            work.to_owned(),
            format!("pcall(function() {work} end)"),
            format!("while true do xpcall(function() {work} end, print) end"),
        ] {
            let body = format!("world.set(ada, 'Score', {{ points = 1 }})\n{guarded}\n");
            start(&mut world, &body);
            assert_failed(&world, 2, "more than 100000 steps");
            assert_eq!(points(&world, ada), 0, "{guarded}");
        }
    }
}

#[test]
fn a_memory_bomb_is_stopped_even_under_pcall_and_the_script_goes_on() {
    let (mut world, ada) = plane();
    for bomb in [
        "table.create(2^24, 1)",
        "local s = 'x' while true do s = s .. s .. s .. s .. s .. s .. s .. s end",
        "pcall(table.create, 2^24, 1)",
        "xpcall(table.create, print, 2^24, 1)",
    ] {
        load(
            &mut world,
            &format!(
                "on.start(function() world.set(world.players()[1], 'Score', {{ points = 1 }})
                    {bomb}
                end)
                on.join(function() say(#('x'):rep(1000000)) end)"
            ),
        );
        assert_failed(&world, 2, "16 MiB");
        assert_eq!(points(&world, ada), 0, "{bomb}");
        assert_eq!(said_despite_failures(&mut world, ada), ["1000000"]);
    }
}

#[test]
fn garbage_is_collected_but_a_slow_leak_meets_the_limit() {
    let (mut world, _) = loaded("on.tick(function() table.create(65536, 1) end)");
    world.run_ticks(60);
    assert_eq!(world.script_failure("test"), None);

    let leak = "local all = {} on.tick(function() table.insert(all, table.create(65536, 1)) end)";
    load(&mut world, leak);
    world.run_ticks(60);
    assert_failed(&world, 1, "16 MiB");
}

#[test]
fn a_tick_has_a_limit_too_and_timers_wait_for_the_next() {
    let (mut world, ada) = loaded(
        "on.start(function() for n = 1, 12 do timer.after(`{n}`, 1) end end)
        on.other_timers(function() for _ = 1, 90000 do end say(world.tick()) end)",
    );
    world.run_for(SECOND * 2);
    let ticks = said(&mut world, ada);
    assert_eq!((ticks.len(), BTreeSet::from_iter(&ticks).len()), (12, 3));
}

#[test]
fn calls_wait_for_the_next_tick_too_and_are_refused_when_too_many_do() {
    let (mut world, ada) = loaded(
        "on.call('Banner', function(_, it) for _ = 1, 70000 do end say(it.text:sub(1, 2)) end)",
    );
    let banner = |number| Banner {
        text: format!("{number:<50000}"),
    };
    let calls: Vec<_> = (10..50)
        .map(|number| (number, world.call(ada, banner(number))))
        .collect();
    world.run_for(SECOND);
    let (mut applied, mut refused) = (Vec::new(), 0);
    for (number, call) in calls {
        match world.outcome(ada, call).unwrap() {
            evershard::client::CallOutcome::Applied => applied.push(number.to_string()),
            _ => refused += usize::from(refusal(&world, ada, call).contains("busy")),
        }
    }
    assert!(applied.len() > 21 && refused > 0 && applied.len() + refused == 40);
    assert_eq!(said_despite_failures(&mut world, ada), applied);
}

#[test]
fn runs_repeat_to_the_step_however_fast_the_machine_is() {
    let run = |seed, pause| {
        let (mut world, ada) = with_script_types(TestWorld::new().seed(seed));
        load(
            &mut world,
            "local rounds, kept = 0, {}
            on.start(function() timer.every('work', 0.05) end)
            on.timer('work', function()
                while true do rounds += 1 kept[rounds % 200] = table.create(100 + rounds % 7) end
            end)
            on.tick(function() say(rounds, math.random(1000000), {}, `{print}`) end)",
        );
        for _ in 0..10 {
            std::thread::sleep(pause);
            world.run_ticks(1);
        }
        said_despite_failures(&mut world, ada)
    };
    let first = run(1, Duration::ZERO);
    assert!(first.len() > 10 && first[0].ends_with(" table function"));
    assert_eq!(run(1, Duration::from_millis(10)), first);
    assert_ne!(run(2, Duration::ZERO), first);
}
