//! Luau scripts at a border.

use super::*;

#[test]
fn the_manuals_script_heals_on_both_sides_of_a_border_and_where_there_is_none() {
    let page = include_str!("../../../docs/guides/regions.md");
    let script = page.split("```").find_map(|it| it.strip_prefix("luau\n"));
    // In the names of these tests' types.
    let script = script.unwrap().replace("\"Heal\"", "'Ping'");
    let script = script.replace("Hull", "Gauge").replace("hp", "level");
    let types = || world_with(|app| _ = app.accept::<Ping>().replicate::<Gauge>(Audience::InRange));
    for mut world in [bordered(types()), types()] {
        world.load_script("healing", &script).unwrap();
        let players = [-4.0, -8.0, 4.0, 8.0].map(|x| {
            let player = world.join(&format!("at {x}"));
            world.insert(player, (Position::new(x, 50.0), gauge(1.0, 0.0, "")));
            player
        });
        world.run_for(SECOND * 2);
        world.call(players[0], Ping::default());
        world.run_ticks(4);
        let levels = players.map(|it| world.get::<Gauge>(it).unwrap().level);
        assert_eq!(levels, [11.0, 11.0, 11.0, 1.0]);
    }
}

#[test]
fn a_script_reads_ghosts_nearest_first_and_its_own_components_on_them() {
    let mut world = bordered(world_with(|app| _ = app.accept::<Banner>()));
    let ada = join_at(&mut world, "ada", EAST);
    let bob = join_at(&mut world, "bob", WEST);
    let thing = (
        Crate { size: 3 },
        Owner(world.id(bob)),
        Position::new(-5.0, 50.0),
    );
    world.region_at(WEST).spawn(thing);
    let script = "define.component('Karma', { points = 'unsigned' }, { audience = 'owner' })
        on.join(function(player) world.set(player, 'Karma', { points = 7 }) end)
        on.call('Banner', function(player)
            local here = world.get(player, 'Position')
            local thing, bob = unpack(ghosts.nearby(here, 25))
            local facts = {
                ghosts.get(thing, 'Crate').size, ghosts.find(thing).position.x,
                ghosts.find(thing).owner == bob, ghosts.find(thing).is_player,
                ghosts.find(bob).is_player, ghosts.get(bob, 'Karma').points,
                #ghosts.nearby(here, 25, 'Karma'), #ghosts.nearby(here, 16),
                ghosts.get(bob, 'Crate') == nil, ghosts.find(player) == nil, world.exists(bob),
            }
            for at, fact in facts do facts[at] = tostring(fact) end
            rpc.send(player, 'Banner', { text = table.concat(facts, ' ') })
        end)";
    world.load_script("looking", script).unwrap();
    world.run_ticks(5);
    world.call(ada, banner(""));
    world.run_ticks(2);
    assert_eq!(
        world.rpcs::<Banner>(ada),
        [banner("3 -5 true false true 7 1 1 true true false")]
    );
}

#[test]
fn a_scripts_message_reaches_a_compiled_plugin_unless_its_handler_fails() {
    fn take(mut awards: MessageReader<EntityMessage<Award>>, mut scores: Query<&mut Score>) {
        for award in awards.read() {
            scores.get_mut(award.entity).unwrap().points += award.points;
        }
    }
    let mut world = bordered(scored().with_spec(plugin("awards", |app| {
        app.accept::<Ping>().accept_entity_messages::<Award>();
        app.add_systems(Update, take);
    })));
    let [ada, bob] = [("ada", WEST), ("bob", EAST)].map(|it| join_at(&mut world, it.0, it.1));
    let script = format!(
        "define.message('{}')
        on.call('Ping', function(_, ping)
            ghosts.send({}, 'Award', {{ points = ping.number }})
            assert(ping.number < 10)
        end)",
        <Award as prost::Name>::full_name(),
        world.id(bob).id
    );
    world.load_script("awarding", &script).unwrap();
    world.run_ticks(2);
    for number in [3, 20] {
        world.call(ada, Ping { number });
    }
    world.run_ticks(4);
    assert_eq!(points(&world, bob), 3);
}
