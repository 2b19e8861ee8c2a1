//! A script's own components, RPCs and tables.

use evershard::client::{CallId, CallOutcome, WorldEvent};
use serde_json::{Value, json};

use super::*;

pub fn call(world: &mut TestWorld, player: Player, name: &str, value: Value) -> CallId {
    let payload = world.view(player).schema().rpc_from_json(name, &value);
    let call = world.call_by_name(player, name, payload.unwrap());
    world.run_ticks(3);
    call
}

/// A component of `of`, as `by`'s client decodes it through the schema.
pub fn seen(world: &TestWorld, by: Player, of: Player, component: &str) -> Value {
    let mut view = world.view(by).to_json().unwrap();
    let mut entities = view["entities"].as_array_mut().unwrap().iter_mut();
    let id = world.id(of).id.to_string();
    let entity = entities.find(|it| it["id"] == id);
    entity.unwrap()["components"][component].take()
}

/// Defines `Pack` for its owner, and runs `body` once with the first player as `ada`.
fn with_pack(world: &mut TestWorld, fields: &str, body: &str) {
    let define = format!("define.component('Pack', {{ {fields} }}, {{ audience = 'owner' }})");
    let start = format!("on.start(function() local ada = world.players()[1] {body} end)");
    load(world, &format!("{define} {start}"));
    assert_eq!(world.script_failure("test"), None);
}

#[test]
fn a_feature_is_saved_replicated_and_called_with_no_rust() {
    let (mut world, ada, bob) = TestWorld::new().with_ada_and_bob();
    let script = "
        define.component('Karma', { points = 'integer', from = { 'entity' } }, { audience = 'in_range' })
        define.component('Mood', { text = 'string' }, { audience = 'owner', saved = false })
        define.component('Grudge', { depth = 'number' })
        define.rpc('Praise', { target = 'entity' }, { accept = true, per_second = 2 })
        define.rpc('Forget', {}, { accept = true })
        define.rpc('Praised', { points = 'integer' })
        on.call('Praise', function(player, praise)
            if praise.target == player then return rpc.refuse('not yourself') end
            local points = (world.get(praise.target, 'Karma') or { points = 0 }).points + 1
            world.set(praise.target, 'Karma', { points = points, from = { player } })
            world.set(praise.target, 'Mood', { text = 'glad' })
            world.set(player, 'Grudge', { depth = #world.all('Karma') + #world.all('Grudge') })
            rpc.send_durable(praise.target, 'Praised', { points = points })
        end)
        on.call('Forget', function(player) world.remove(player, 'Karma') end)";
    world.load_script("test", script).unwrap();
    let praise = |world: &mut TestWorld, target| {
        let target = json!({ "id": world.id(target).id });
        call(world, ada, "Praise", json!({ "target": target }))
    };
    let calls = [ada, bob, bob].map(|target| praise(&mut world, target));
    assert_eq!(refusal(&world, ada, calls[0]), "not yourself");
    assert_eq!(world.outcome(ada, calls[1]), Some(&CallOutcome::Applied));
    assert!(refusal(&world, ada, calls[2]).contains("too many Praise calls"));
    let karma = json!({ "points": 1, "from": [{ "id": world.id(ada).id }] });
    assert_eq!(seen(&world, ada, bob, "Karma"), karma);
    assert_eq!(
        [ada, bob].map(|by| seen(&world, by, bob, "Mood")),
        [json!(null), json!({ "text": "glad" })]
    );
    assert_eq!(seen(&world, ada, ada, "Grudge"), Value::Null);
    let is_praised =
        |it: &WorldEvent| matches!(it, WorldEvent::Rpc { name, .. } if name == "luau.rpc.Praised");
    assert!(world.events(bob).iter().any(is_praised));
    let own = call(&mut world, ada, "Praised", json!({}));
    assert!(refusal(&world, ada, own).contains("accepts no RPC"));
    let garbled = world.call_by_name(ada, "Forget", vec![0xff]);
    world.run_ticks(2);
    assert_eq!(refusal(&world, ada, garbled), "that is not a valid Forget");

    world.crash();
    world.run_ticks(2);
    assert_eq!(
        (
            seen(&world, bob, bob, "Karma"),
            seen(&world, bob, bob, "Mood")
        ),
        (karma, json!(null))
    );
    assert!(world.saved_section(ada, "evershard.luau.Grudge").is_some());
    call(&mut world, bob, "Forget", json!({}));
    world.save();
    assert_eq!(seen(&world, ada, bob, "Karma"), Value::Null);
    assert_eq!(world.saved_section(bob, "evershard.luau.Karma"), None);
}

#[test]
fn a_changed_definition_loses_nothing_and_shows_nothing_that_it_has_dropped() {
    let (mut world, ada) = plane();
    let first =
        "gold = 'unsigned', note = 'string', level = 'integer', tags = { ['*'] = 'boolean' },
                 items = { { id = 'string', count = 'unsigned', charm = 'number?' } }";
    let fill =
        "world.set(ada, 'Pack', { gold = 5, note = 'SECRET', level = 3, tags = { new = true },
                items = { { id = 'axe', count = 1, charm = 0.5 }, { id = 'bow', count = 2 } } })";
    with_pack(&mut world, first, fill);
    world.clear_history();

    let second = "gold = 'unsigned', level = 'string', age = 'number', items = { { id = 'string', count = 'unsigned' } }";
    let change = "local pack = world.get(ada, 'Pack')
                  world.set(ada, 'Pack', { gold = pack.gold + 1, level = pack.level .. 'high',
                      items = { pack.items[2], { id = 'axe', count = 9 } } })";
    with_pack(&mut world, second, change);
    let items = json!([{ "id": "bow", "count": 2 }, { "id": "axe", "count": 9 }]);
    let expected = json!({ "gold": 6, "level": "high", "age": 0.0, "items": items });
    assert_eq!(seen(&world, ada, ada, "Pack"), expected);
    assert!(
        !world
            .bytes_sent_to(ada)
            .windows(6)
            .any(|it| it == b"SECRET")
    );

    // A version without the component, and a visit while it runs.
    load(&mut world, "");
    world.log_out(ada);
    world.join("ada");
    world.save();
    world.crash();
    assert_eq!(seen(&world, ada, ada, "Pack"), Value::Null);
    with_pack(&mut world, first, "");
    let items = json!([{ "id": "bow", "count": 2 }, { "id": "axe", "count": 9, "charm": 0.5 }]);
    let expected =
        json!({ "gold": 6, "note": "SECRET", "level": 3, "tags": { "new": true }, "items": items });
    assert_eq!(seen(&world, ada, ada, "Pack"), expected);
}

#[test]
fn the_stored_bytes_of_a_defined_component_stay_as_they_are() {
    let (mut world, ada) = plane();
    let fields = "a = 'boolean', b = 'integer?', c = { 'unsigned' }, d = { ['*'] = 'string' }, e = { f = 'number' }";
    let fill =
        "world.set(ada, 'Pack', { a = true, b = -1, c = { 2 }, d = { k = 'v' }, e = { f = 1 } })";
    with_pack(&mut world, fields, fill);
    world.save();
    let (version, bytes) = world.saved_section(ada, "evershard.luau.Pack").unwrap();
    // What stores hold already. If this fails, their data would no longer be found.
    let stored = "dae3f6e7060dd1a2e1e70f000000000000f03fb09ebbbd0b0182eb96e00b060a016b1201768ac4cfe30c0102e89fe0a10e01";
    assert_eq!((version, hex::encode(bytes).as_str()), (1, stored));
}

#[test]
fn a_scripts_entity_keeps_its_defined_component_through_a_crash() {
    let (mut world, ada) = loaded(
        "define.component('Chest', { gold = 'unsigned' })
         on.start(function()
             local chest = world.spawn('chest', { Chest = { gold = 1 } })
             world.set(chest, 'Chest', { gold = world.get(chest, 'Chest').gold * 2 })
         end)
         on.call('Ping', function() say(world.get(world.all('Chest')[1], 'Chest').gold) end)",
    );
    world.save();
    world.crash();
    world.call(ada, Ping::default());
    assert_eq!(said(&mut world, ada), ["4"]);
}

#[test]
fn a_script_reads_the_games_tables_and_its_own() {
    let armoury = plugin("armoury", |app| _ = app.table::<Badge>("badges"));
    let (mut world, ada) = with_script_types(TestWorld::new().with_spec(armoury));
    world.load_table("badges", "text\ngold\ntin").unwrap();
    let script = "define.table('ranks', { level = 'unsigned', badge = 'string', pay = 'number?' },
            { key = 'level', refers = { badge = 'badges' }, sent_to_clients = true })
        on.call('Ping', function()
            say(tables.get('ranks', 20).badge, tables.get('ranks', 20).pay, tables.get('ranks', 3), tables.count('ranks'))
            say(#tables.rows('badges'), tables.rows('badges', 2, 9)[1].text, #tables.rows('badges', 3))
            say(select(2, pcall(tables.count, 'rank')))
        end)";
    load(&mut world, script);
    let error = world
        .load_table("ranks", "level,badge,pay\n1,wood,")
        .unwrap_err();
    assert!(error.contains("ranks.csv, row 2, column badge"), "{error}");
    (world.load_table("ranks", "Level;Badge;Pay\n1;tin;0,5\n20;gold;")).unwrap();
    world.call(ada, Ping::default());
    let unknown = "this world has no table named `rank`; it has badges, ranks";
    assert_eq!(
        said(&mut world, ada),
        ["gold nil nil 2", "2 tin 0", unknown]
    );
    let rows = world.view(ada).tables().to_json("ranks").unwrap().unwrap();
    assert_eq!(rows[0], json!({ "level": 1, "badge": "tin", "pay": 0.5 }));

    let error = (world.load_script("test", &script.replace("pay =", "wage ="))).unwrap_err();
    assert!(error.contains("has no column `wage`"), "{error}");
}

#[test]
fn a_scripts_rpc_can_need_a_role() {
    let (mut world, ada) = loaded(
        "define.rpc('Smite', {}, { accept = true, role = 'gm' })
         on.call('Smite', function() say('smitten') end)",
    );
    let refused = call(&mut world, ada, "Smite", json!({}));
    assert_eq!(refusal(&world, ada, refused), "that needs the role gm");
    world.insert(ada, Roles::new(["gm"]));
    call(&mut world, ada, "Smite", json!({}));
    assert_eq!(said(&mut world, ada), ["smitten"]);
}

#[test]
fn one_entry_of_a_scripts_large_map_is_sent_alone() {
    let (mut world, ada) = plane();
    let fill = "local counts = {} for at = 1, 150 do counts[`item {at}`] = at end
        world.set(ada, 'Pack', { counts = counts })";
    with_pack(&mut world, "counts = { ['*'] = 'unsigned' }", fill);
    let change = "local counts = world.get(ada, 'Pack').counts counts['item 70'] = 999
        timer.after('soon', 2) saved.set('counts', counts) end)
        on.timer('soon', function()
        world.set(world.players()[1], 'Pack', { counts = saved.get('counts') })";
    with_pack(&mut world, "counts = { ['*'] = 'unsigned' }", change);
    world.run_for(SECOND);
    world.clear_history();
    world.run_until(|world| seen(world, ada, ada, "Pack")["counts"]["item 70"] == 999);
    assert!(world.bytes_sent_to(ada).len() < 60);
}

#[test]
fn a_mistaken_definition_is_refused_with_its_cause() {
    let (mut world, _) = plane();
    for (source, expected) in [
        (
            "define.component('A', { hp = 'int' })",
            "test.luau:1: the type of `hp` must be boolean, ",
        ),
        (
            "define.component('A', { 'hp' })",
            "write fields as NAME = TYPE",
        ),
        (
            "define.component('A', { hp = { { 'number' } } })",
            "write fields as NAME = TYPE",
        ),
        (
            "define.component('my pack', {})",
            "\"my pack\" is not a name",
        ),
        (
            "local a = {} a.a = a define.component('A', a)",
            "nest at most 4 deep",
        ),
        (
            "local a = {} for i = 1, 257 do a['f' .. i] = 'number' end define.rpc('A', a)",
            "at most 256 fields",
        ),
        (
            "for i = 1, 65 do define.rpc('A' .. i, {}) end",
            "at most 64 definitions",
        ),
        (
            "define.component('A', {}, { save = false })",
            "`save` is no option here; there are audience, saved",
        ),
        (
            "define.rpc('A', {}, { accept = 'no' })",
            "`accept` takes true or false",
        ),
        (
            "define.component('A', {}, { audience = 'all' })",
            "\"all\" is no audience",
        ),
        ("define.rpc('A', {}) define.rpc('A', {})", "defined already"),
        (
            "define.component('Pet', {})",
            "already has a component or a resource named `Pet`",
        ),
        (
            "define.component('Position', {})",
            "already has a component",
        ),
        ("define.rpc('Ping', {})", "declares the RPC `Ping` as"),
        (
            "define.table('a', { b = 'string' }, { key = 'c' })",
            "has no field `c`",
        ),
    ] {
        let error = world.load_script("test", source).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    start(&mut world, "define.rpc('A', {})");
    assert_failed(&world, 1, "at the top level");
    start(&mut world, "rpc.refuse('no')");
    assert_failed(&world, 1, "for a handler of on.call");
}
