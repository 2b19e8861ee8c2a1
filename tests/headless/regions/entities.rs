//! Entities other than characters cross too, and each is in one region.

use evershard::{Area, Map, MapKind, MapObject, MapRow, Maps};

use super::*;

#[derive(Component, Clone, Debug, PartialEq)]
struct Brain;

#[derive(Component)]
struct Mood;

fn walking(to: Point) -> impl Bundle {
    (Position::from(WEST), Goal(to))
}

fn id_of<C: Component + evershard::Described>(world: &TestWorld, viewer: Player) -> StableId {
    world.view(viewer).all::<C>().next().unwrap().0.id().into()
}

#[test]
fn a_saved_entity_walks_across_with_its_id_its_state_and_its_child() {
    let mut world = bordered(world_with(|app| _ = app.carry::<Pet>()));
    let ada = join_at(&mut world, "ada", WEST);
    let bob = join_at(&mut world, "bob", EAST);
    let (pet, timers) = (
        Pet {
            friend: Some(world.id(ada)),
        },
        Timers::once("old", SECOND * 99),
    );
    let west = world.region_at(WEST);
    let cart = west
        .spawn((Crate { size: 7 }, pet, timers, walking(EAST)))
        .id();
    west.spawn((badge("rider"), Position::from(WEST), ChildOf(cart)));
    world.run_ticks(3);
    world.clear_history();
    let id = id_of::<Crate>(&world, bob);
    watch(&mut world, &[ada, bob], id, 0.3, 100);

    let east = Region::at(100, EAST);
    assert_eq!(all(&world), [(east, EAST, Crate { size: 7 })]);
    assert_eq!(all(&world), [(east, EAST, pet)]);
    assert_eq!(all::<ChildOf>(&world)[0].0, east);
    assert!(all::<Timers>(&world)[0].2.left("old") < Some(SECOND * 95));
    [ada, bob]
        .iter()
        .for_each(|&it| assert_seamless(&world, it));
    world.crash();
    assert_eq!(all(&world), [(east, EAST, Crate { size: 7 })]);
}

#[test]
fn a_crash_of_either_side_at_any_tick_neither_loses_nor_doubles_a_saved_entity() {
    for (tick, side) in (8..16).flat_map(|tick| [(tick, WEST), (tick, EAST)]) {
        let mut world = bordered(TestWorld::new());
        world.region_at(EAST);
        let start = Position::new(-1.0, 50.0);
        let west = world.region_at(WEST);
        west.resource_mut::<WorldControl>().save_now();
        west.spawn((
            Crate { size: 7 },
            start,
            Speed(20.0),
            Goal(Point::new(30.0, 50.0)),
        ));
        world.run_ticks(tick + 2);
        world.crash_region(side);
        // If the crash takes the word of its transfer, the east finds it at its next poll.
        world.run_for(SECOND * 7);
        let expected = (
            Region::at(100, EAST),
            Point::new(30.0, 50.0),
            Crate { size: 7 },
        );
        assert_eq!(all(&world), [expected], "at tick {tick}, {side:?}");
    }
}

#[test]
fn a_saved_entity_that_is_put_in_a_closed_region_is_there_when_that_opens() {
    let far = Point::new(950.0, 950.0);
    let mut world = bordered(TestWorld::new());
    world.run_ticks(1);
    world.spawn((Crate { size: 1 }, Position::from(far)));
    world.run_for(SECOND * 2);
    assert!(all::<Crate>(&world).is_empty());
    world.crash();
    world.region_at(far);
    world.run_ticks(3);
    assert_eq!(
        all(&world),
        [(Region::at(100, far), far, Crate { size: 1 })]
    );
}

#[test]
fn a_projectile_crosses_without_the_store() {
    let mut world = bordered(TestWorld::new());
    let ada = join_at(&mut world, "ada", WEST);
    let bob = join_at(&mut world, "bob", EAST);
    let to = Point::new(20.0, 50.0);
    (world.region_at(WEST)).spawn((badge("arrow"), Speed(20.0), walking(to)));
    world.run_ticks(3);
    world.clear_history();
    let id = id_of::<Badge>(&world, bob);
    watch(&mut world, &[ada, bob], id, 1.0, 13);
    assert_eq!(all::<Badge>(&world)[0].0, Region::at(100, EAST));
    watch(&mut world, &[ada, bob], id, 1.0, 20);
    assert_eq!(all(&world), [(Region::at(100, EAST), to, badge("arrow"))]);
    [ada, bob]
        .iter()
        .for_each(|&it| assert_seamless(&world, it));
}

#[test]
fn one_that_is_sent_on_as_it_arrives_does_not_blink() {
    let north = Point::new(20.0, -20.0);
    let divert = move |mut new: Query<&mut Position, Added<Badge>>| {
        for mut position in new.iter_mut().filter(|it| it.x > 0.0 && it.z > 0.0) {
            *position = north.into();
        }
    };
    let mut world = bordered(TestWorld::new().with_spec(system("divert", divert)));
    let viewers = [(-4.0, 4.0), (4.0, 4.0), (4.0, -4.0)]
        .map(|(x, z)| join_at(&mut world, &format!("at {x} {z}"), Point::new(x, z)));
    let (from, to) = (Point::new(-2.0, 10.0), Point::new(3.5, 10.0));
    let ball = (world.region_at(from))
        .spawn((badge("ball"), Position::from(from)))
        .id();
    world.run_ticks(3);
    world.clear_history();
    (world.region_at(from).entity_mut(ball)).insert(Position::from(to));
    world.run_for(SECOND * 4);
    assert_eq!(
        all(&world),
        [(Region::at(100, north), north, badge("ball"))]
    );
    for viewer in viewers {
        assert_seamless(&world, viewer);
        let id = id_of::<Badge>(&world, viewer);
        assert_eq!(seen_at(&world, viewer, id), Some(north));
    }
}

#[test]
fn one_that_is_despawned_as_it_arrives_goes_from_every_view() {
    fn absorb(new: Query<(Entity, &Position), Added<Badge>>, mut commands: Commands) {
        for (entity, _) in new.iter().filter(|it| it.1.x > 0.0) {
            commands.entity(entity).despawn();
        }
    }
    let mut world = bordered(TestWorld::new().with_spec(system("absorb", absorb)));
    let ada = join_at(&mut world, "ada", WEST);
    let bob = join_at(&mut world, "bob", EAST);
    (world.region_at(WEST)).spawn((badge("arrow"), Speed(20.0), walking(EAST)));
    world.run_for(SECOND * 4);
    assert!(all::<Badge>(&world).is_empty());
    for viewer in [ada, bob] {
        let seen = ["Spawned", "Despawned"].map(|it| count_events(&world, viewer, it));
        assert_eq!(seen, [1, 1]);
    }
}

/// Both are in one test, since `tracing` decides once, on any thread, whether a line is logged.
#[test]
fn a_component_that_cannot_cross_is_named_and_keeps_any_entity_but_a_character_back() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let logger = tracing_subscriber::fmt().with_writer(log.reopen().unwrap());
    let _logging = tracing::subscriber::set_default(logger.finish());
    let mut world = bordered(TestWorld::new());
    let bob = join_at(&mut world, "bob", EAST);
    let to = Point::new(20.0, 50.0);
    (world.region_at(WEST)).spawn((badge("wolf"), Brain, walking(to)));
    world.run_for(SECOND * 6);
    assert_eq!(all(&world), [(Region::at(100, WEST), to, Brain)]);
    assert_eq!(seen_at(&world, bob, id_of::<Badge>(&world, bob)), Some(to));

    world.insert(bob, (Mood, Position::from(WEST)));
    run_until_in(&mut world, bob, WEST);
    assert!(world.get::<Mood>(bob).is_none());
    let log = std::fs::read_to_string(log.path()).unwrap();
    let warnings = Vec::from_iter(log.lines().filter(|it| it.contains("cannot cross")));
    let [of_entity, of_character] = warnings[..] else {
        panic!("{log}");
    };
    assert!(of_entity.contains("stays with its region") && of_entity.contains("Brain"));
    assert!(of_character.contains("a character loses it") && of_character.contains("Mood"));
}

#[test]
fn a_map_object_and_what_startup_places_spawn_in_exactly_one_region() {
    fn place(info: Res<WorldInfo>, mut commands: Commands) {
        for object in &info.map().objects {
            commands.spawn((badge(&object.class), Position::from(object.area.centre())));
        }
        commands.spawn((Crate { size: 1 }, Position::new(-20.0, -20.0)));
    }
    let mut map = Map::open_plane(MapRow::new("plain", MapKind::Public));

    map.objects = vec![
        MapObject::new("across", Area::new(-2.0, -2.0, 6.0, 6.0)),
        MapObject::new("beyond", Area::new(-9.0, 3.0, 1.0, 1.0)),
    ];
    let world = world_with(|app| _ = app.add_systems(Startup, place));
    let mut world = bordered(world.on_maps(Maps::new(vec![map]).unwrap(), "plain"));
    let ada = join_at(&mut world, "ada", Point::new(5.0, 5.0));
    let mut found = Vec::from_iter(
        all::<Badge>(&world)
            .into_iter()
            .map(|it| format!("{} {}", it.2.text, it.0)),
    );
    found.sort();
    assert_eq!(found, ["across 0,0", "beyond -1,0"]);
    assert_eq!(
        (world.regions().count(), all::<Crate>(&world).len()),
        (4, 1)
    );
    assert_eq!(world.view(ada).count::<Badge>(), 2);
}
