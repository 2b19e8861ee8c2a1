//! Actors, letters and the wall clock in Luau.

use evershard::actors::Actor;
use serde_json::json;

use super::{
    definitions::{call, seen},
    *,
};
use crate::game::{protos::Wallet, ships};

const HOUR: std::time::Duration = std::time::Duration::from_secs(3600);
const MANUAL: &str = include_str!("../../../docs/guides/scripted-actors.md");

/// Loads one of the manual's scripts.
fn load_from_manual(world: &mut TestWorld, name: &str) {
    let mut blocks = MANUAL
        .split("```")
        .filter_map(|it| it.strip_prefix("luau\n"));
    let source = blocks.find(|it| it.starts_with(&format!("-- {name}.luau")));
    world.load_script(name, source.unwrap()).unwrap();
}

fn credits(world: &TestWorld, player: Player) -> u64 {
    world.get::<Wallet>(player).unwrap().credits
}

#[test]
fn the_manuals_bank_keeps_every_credit_whenever_something_crashes() {
    for ticks in 0..5 {
        let (mut world, ada) = ships().test_world().with_ada();
        load_from_manual(&mut world, "actor.bank");
        load_from_manual(&mut world, "tellers");
        call(&mut world, ada, "PayIn", json!({ "credits": 30 }));
        world.run_ticks(10);
        assert_eq!(credits(&world, ada), 70);
        call(&mut world, ada, "TakeOut", json!({ "credits": 12 }));
        world.run_ticks(ticks);
        world.crash_actors();
        world.crash();
        world.run_for(SECOND);
        let savings = seen(&world, ada, ada, "Savings");
        assert_eq!(
            (credits(&world, ada), savings),
            (82, json!({ "credits": 18 })),
            "{ticks}"
        );
    }
}

#[test]
fn the_manuals_reward_comes_once_a_day_and_its_craft_ends_offline() {
    let (mut world, mut ada) = ships().test_world().with_ada();
    load_from_manual(&mut world, "workshop");
    world.call_by_name(ada, "Craft", Vec::new());
    for (hours, expected) in [(7, (200, false)), (1, (200, true)), (5, (300, true))] {
        world.run_ticks(2);
        world.log_out(ada);
        world.advance_clock(HOUR * hours);
        ada = world.join("ada");
        world.save();
        let has_cart = world.saved_section(ada, "evershard.luau.Cart").is_some();
        assert_eq!((credits(&world, ada), has_cart), expected);
    }
}

const MESSAGES: &str = "define.message('testing.Put') define.message('Count', { n = 'integer' }) \
    local vault = actor.at('vault', 'a') ";

fn with_vault(script: &str) -> (TestWorld, Player) {
    let (mut world, ada) = plane();
    (world.load_script("actor.vault", &format!("{MESSAGES}{script}"))).unwrap();
    (world, ada)
}

/// Loads a map's script, with the first player as `ada` in `body`, and returns what it says within `seconds`.
fn run(world: &mut TestWorld, ada: Player, top: &str, body: &str, seconds: u32) -> Vec<String> {
    let source =
        format!("{MESSAGES}{top} on.start(function() local ada = world.players()[1] {body} end)");
    load(world, &source);
    world.run_for(SECOND * seconds);
    said_despite_failures(world, ada)
}

#[test]
fn a_failed_handler_sends_nothing_sets_no_alarm_and_gets_its_letter_or_alarm_again() {
    let (mut world, ada) = with_vault(
        "local tries = 0
        on.letter('Put', function(_, put, envelope)
            tries += 1
            mail.reply('Count', { n = tries })
            alarm.set(`ring:{envelope.character}:{tries}`, clock.now() + 60)
            assert(tries > 1)
        end)
        local rings = 0
        on.alarm('ring', function(name)
            rings += 1
            mail.send(actor.entity(), tonumber(name:split(':')[2]), 'Count', { n = 10 * rings })
            assert(rings > 1)
        end)",
    );
    let top =
        "on.letter('Count', function(_, count, envelope) say(count.n, envelope.actor.key) end)";
    assert_eq!(
        run(&mut world, ada, top, "mail.send(ada, vault, 'Put', {})", 7),
        ["2 a"]
    );
    world.crash_actors();
    world.advance_clock(HOUR);
    world.run_for(SECOND * 12);
    assert_eq!(said(&mut world, ada), ["20 a"]);
}

#[test]
fn letters_are_sent_back_deferred_and_returned_by_an_actor_that_deletes_itself() {
    let (mut world, ada) = with_vault(
        "on.letter('Put', function(_, put, envelope)
            if put.points == 1 then
                mail.send_back()
                assert(not pcall(mail.send_back))
            elseif put.points == 2 and clock.now() < envelope.sent_at + 2 then
                mail.defer(3)
            elseif put.points == 2 then
                mail.reply('Put', put)
                actor.delete()
            else
                mail.defer(3)
            end
        end)",
    );
    let top = "on.letter('Put', function(_, put, it) say(put.points, it.returned, it.to) end)";
    let body = "for points = 1, 3 do mail.send(ada, vault, 'Put', { points = points }) end";
    assert_eq!(
        run(&mut world, ada, top, body, 5),
        [
            "1 sent_back vault/a",
            "2 nil nil",
            "3 actor_deleted vault/a"
        ]
    );
}

#[test]
fn letters_that_wait_for_steps_are_read_once_and_in_order() {
    let (mut world, ada) = with_vault(
        "on.letter('Put', function(_, put)
            for _ = 1, 90000 do end
            if put.points == (saved.get('last') or 0) + 1 then saved.set('last', put.points) else saved.set('last', -99) end
            if saved.get('last') == 12 then mail.send(actor.entity(), 'ada', 'Put', put) end
        end)",
    );
    let vault = Actor::at("vault", "a");
    let put = |points| Put {
        points,
        ..Put::default()
    };
    (1..=12).for_each(|points| world.send_to_actor(&vault, put(points)));
    world.run_for(SECOND);
    assert_eq!(world.actor_mailbox::<Put>(&vault), []);
    assert_eq!(world.mailbox::<Put>(ada), [put(12)]);
}

#[test]
fn a_question_changes_nothing_and_a_watch_outlasts_other_plugins_changes() {
    let (mut world, ada) = with_vault(
        "on.letter('Put', function(_, put) saved.set('n', put.points) end)
        on.publish('Count', function() return { n = saved.get('n') } end)
        on.question('Put', 'Count', function(put)
            saved.set('n', 99)
            return if put.points > 0 then { n = put.points * 2 } else { m = 1 }
        end)",
    );
    let top = "on.answer('Put', 'Count', function(_, count, from, problem) say(count and count.n, from.key, problem) end)
        on.watched('Count', function(watchers, count) say('now', count.n, #watchers) end)";
    let body = "for points = 0, 1 do actor.ask(ada, vault, 'Put', { points = points }) end
        actor.watch(ada, 'Count', { vault })";
    let mut heard = run(&mut world, ada, top, body, 1);
    heard.sort();
    assert_eq!(
        heard,
        [
            "2 a nil",
            "nil a the actor vault/a: its script failed",
            "now 0 1"
        ]
    );
    world.load_script("other", "").unwrap();
    world.send_to_actor(
        &Actor::at("vault", "a"),
        Put {
            points: 7,
            ..Put::default()
        },
    );
    world.run_for(SECOND);
    assert_eq!(said(&mut world, ada).last().unwrap(), "now 7 1");
}

#[test]
fn mistakes_name_their_cause() {
    let (mut world, ada) = with_vault("");
    for (body, cause) in [
        (
            "mail.send(ada, actor.at('valut', 'a'), 'Put', {})",
            "no kind of actor named `valut`",
        ),
        (
            "mail.send(ada, actor.at('vault', ('a'):rep(129)), 'Put', {})",
            "1 to 128 bytes",
        ),
        (
            "mail.send(ada, nil, 'Put', {})",
            "a name or an actor's address",
        ),
        (
            "mail.send(ada, vault, 'Take', {})",
            "define.message for `Take`",
        ),
        ("mail.reply('Put', {})", "no letter in hand"),
        ("actor.ask(ada, vault, 'Put', {})", "no on.answer"),
        ("actor.watch(ada, 'Count', vault)", "a list of"),
        ("actor.delete()", "no actor"),
        ("alarm.set('typo', clock.now())", "takes `typo`"),
        ("alarm.set('craft', 0 / 0, ada)", "not a time"),
    ] {
        run(&mut world, ada, "on.watched('Count', print)", body, 0);
        assert_failed(&world, 1, cause);
    }
    for (source, cause) in [
        (
            "on.letter('Put', print)",
            "test.luau:1: argument 1: call define.message",
        ),
        (
            "define.message('testing.Putt')",
            "no message named `testing.Putt`",
        ),
        (
            "define.message('A', {}) on.publish('A', print)",
            "actor.KIND",
        ),
    ] {
        let refusal = world.load_script("test", source).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
