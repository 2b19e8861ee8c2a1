//! Reading and changing the world.

use evershard::testing::PlayerStatus;

use super::*;
use crate::game::ships;

#[test]
fn components_are_read_patched_and_removed_and_clients_see_it() {
    let (mut world, ada) = started(
        "world.set(ada, 'Gauge', { level = 0.5, label = 'fuel' })
        world.set(ada, 'Gauge', { heat = 2 })
        say(world.get(ada, 'Gauge').label, world.get(ada, 'Score').points, world.get(ada, 'Crate'))
        world.set(ada, 'Crate', { size = 1 })
        world.remove(ada, 'Crate')",
    );
    assert_eq!(said(&mut world, ada), ["fuel 0 nil"]);
    let gauge: Gauge = world.view(ada).me().unwrap().get().unwrap();
    assert_eq!((gauge.level, gauge.heat, &*gauge.label), (0.5, 2.0, "fuel"));
    assert_eq!(world.get::<Crate>(ada), None);
}

#[test]
fn nested_messages_lists_and_ids_go_both_ways() {
    let (mut world, ada) = started(
        "world.set(ada, 'NewSheet', { history = { { luck = 1 }, { luck = 2 } } })
        world.set(ada, 'Pet', { friend = ada })",
    );
    assert_eq!(world.get::<NewSheet>(ada).unwrap().history[1].luck, 2);
    assert_eq!(world.get::<Pet>(ada).unwrap().friend, Some(world.id(ada)));
    start(
        &mut world,
        "local sheet = world.get(ada, 'NewSheet')
        say(#sheet.history, sheet.history[2].luck, sheet.stats, world.get(ada, 'Pet').friend == ada)",
    );
    assert_eq!(said(&mut world, ada), ["2 2 nil true"]);
}

#[test]
fn entities_are_spawned_found_and_despawned() {
    let (mut world, ada) = started("local here = world.get(ada, 'Position')
        for _, size in { 3, 1, 20 } do
            world.spawn(`box{size}`, { Crate = { size = size }, Position = { x = here.x + size, z = here.z } })
        end
        say(#world.all('Crate'))",
    );
    assert_eq!(said(&mut world, ada), ["3"]);
    assert_eq!(world.view(ada).count::<Crate>(), 3);

    start(
        &mut world,
        "local here = world.get(ada, 'Position')
        local near = world.nearby(here, 5, 'Crate')
        say(#world.nearby(here, 5), #near, world.get(near[1], 'Crate').size, world.is_player(near[1]))
        world.despawn(near[1])
        say(world.exists(near[1]), #world.nearby(here, 5, 'Crate'), world.spawned().box1)",
    );
    assert_eq!(said(&mut world, ada), ["3 2 1 false", "false 1 nil"]);
    assert_eq!(world.view(ada).count::<Crate>(), 2);
}

#[test]
fn a_walk_goes_round_walls_and_its_end_is_heard() {
    let (mut world, ada) = with_script_types(TestWorld::new().on_drawing("..#..\n..#..\n....."));
    load(
        &mut world,
        "on.start(function()
            world.move(world.spawn('it', { Position = { x = 0.5, z = 0.5 } }), { x = 4.5, z = 0.5 })
            local idle = world.spawn('idle', { Position = { x = 0.5, z = 0.5 } })
            world.move(idle, { x = 1.5, z = 0.5 })
            world.stop(idle)
            say(world.is_free({ x = 2.5, z = 0.5 }), world.map().width)
        end)
        on.arrive(function(it, reached) say(reached, world.get(it, 'Position').x) end)",
    );
    world.run_for(SECOND * 4);
    assert_eq!(said(&mut world, ada), ["false 5", "true 4.5"]);
}

#[test]
fn a_teleport_moves_anything_within_the_world_and_a_character_out_of_it() {
    let (mut world, ada) = with_script_types(ships().test_world());
    start(
        &mut world,
        "world.teleport(ada, { x = 12.5, z = 8.5 })
        world.teleport(world.spawn('it', { Crate = {} }), { x = 7, z = 6 })
        say(world.map().name, world.map().kind, world.objects('asteroid')[1].x)",
    );
    assert_eq!(said(&mut world, ada), ["harbor public 3.5"]);
    assert_eq!(position(&world, ada), Point::new(12.5, 8.5));
    let (it, _) = world.all::<Crate>()[0];
    let place = world.world().get::<Position>(it).unwrap().point();
    assert_eq!(place, Point::new(7.0, 6.0));

    start(&mut world, "world.teleport(ada, { map = 'belt' })");
    world.run_until(|world| *world.status(ada) == PlayerStatus::Teleported("belt".into()));
}

#[test]
fn rays_shots_flight_and_orientation_work_on_a_3d_map() {
    let (mut world, ada) = with_script_types(crate::levels::station());
    load(
        &mut world,
        "local function at(x, y, z) return { x = x, y = y, z = z } end
        on.start(function()
            local hawk = world.spawn('hawk', { Position = at(-8, 0, 2), Flying = {}, Rewind = {}, Crate = {},
                Hitbox = { radius = 0.5, height = 1 }, Orientation = { pitch = 0.5 } })
            world.set(hawk, 'Orientation', { yaw = 1 })
            world.move(hawk, at(-8, 2, 2))
        end)
        on.arrive(function(hawk)
            local deck = world.ray(at(0, 1, 0), at(0, 9, 0))
            say(deck.point.y, deck.distance, deck.normal.y, deck.entity)
            say(world.is_clear(at(-4, 1, -9), at(4, 1, -9)), world.is_clear(at(-4, 5, -9), at(4, 5, -9)))
            local from, to = at(-8, 2.5, 6), at(-8, 2.5, 0)
            local hit = world.shot(from, to)
            say(hit.entity == hawk, hit.distance, world.shot(from, to, hawk), world.ray(from, to))
            local turned = world.get(hawk, 'Orientation')
            say(string.format('%.2f %.2f', turned.yaw, turned.pitch))
        end)",
    );
    world.run_ticks(10);
    assert_eq!(
        said(&mut world, ada),
        [
            "3.75 2.75 -1 nil",
            "false true",
            "true 3.5 nil nil",
            "1.00 0.50"
        ]
    );
    let poses = world.view(ada).entities().filter_map(|it| it.pose());
    let flyers = poses.filter(|it| it.flying && it.orientation.is_some());
    assert_eq!(Vec::from_iter(flyers.map(|it| it.y)), [2.0]);
}

#[test]
fn a_scripts_own_hitbox_takes_the_place_of_the_built_in_one() {
    let (mut world, ada) = loaded(
        "define.component('Hitbox', { shape = 'string' })
        on.join(function(player)
            world.set(player, 'Hitbox', { shape = 'cone' })
            say(world.get(player, 'Hitbox').shape)
        end)",
    );
    assert_eq!(said(&mut world, ada), ["cone"]);
}
