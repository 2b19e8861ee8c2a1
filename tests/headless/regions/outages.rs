//! A border is a wall while the neighbour or the store is away.

use super::*;

#[test]
fn while_a_neighbour_is_away_its_ghosts_stand_and_fade_and_a_route_waits_at_the_border() {
    let mut world = bordered(TestWorld::new());
    let ada = join_at(&mut world, "ada", EAST);
    let walker = (
        badge("walker"),
        Position::from(WEST),
        Steering(Point::new(0.0, 1.0)),
    );
    world.region_at(WEST).spawn(walker);
    world.run_ticks(3);
    let id = world.view(ada).all::<Badge>().next().unwrap().0.id().into();
    world.set_region_away(WEST, true);
    world.call(ada, MoveTo { x: -20.0, z: 50.0 });
    world.run_for(SECOND);
    let stood_at = seen_at(&world, ada, id);
    world.run_for(SECOND * 3);
    assert!(stood_at.is_some() && seen_at(&world, ada, id) == stood_at);
    world.run_for(SECOND * 2);
    assert_eq!(seen_at(&world, ada, id), None);
    assert!(position(&world, ada).x.abs() <= 0.31);

    world.set_region_away(WEST, false);
    world.run_for(SECOND * 5);
    assert_eq!(region_of(&world, ada), Region::at(100, WEST));
    assert_eq!(position(&world, ada), Point::new(-20.0, 50.0));
    assert!(seen_at(&world, ada, id).is_some());
    assert_eq!(count_events(&world, ada, "Entered"), 0);
}

#[test]
fn while_the_store_is_away_play_goes_on_and_nobody_crosses() {
    let mut world = bordered(scored());
    let ada = join_at(&mut world, "ada", Point::new(2.0, 50.0));
    world.set_store_down(true);
    world.call(ada, Steer { dx: -1.0, dz: 0.0 });
    world.run_for(SECOND * 5);
    world.call(ada, Award { points: 3 });
    world.run_ticks(2);
    assert_eq!(
        (region_of(&world, ada), points(&world, ada)),
        (Region::at(100, EAST), 3)
    );
    assert!(position(&world, ada).x > -15.0);
    world.set_store_down(false);
    run_until_in(&mut world, ada, WEST);
    assert_seamless(&world, ada);
}

#[test]
fn a_neighbours_reload_makes_nothing_blink() {
    let mut world = bordered(TestWorld::new());
    let ada = join_at(&mut world, "ada", EAST);
    world
        .region_at(WEST)
        .spawn((Crate { size: 1 }, Position::from(WEST)));
    join_at(&mut world, "bob", WEST);
    world.crash_region(WEST);
    world.run_for(SECOND * 7);
    assert_eq!(world.view(ada).entities().count(), 3);
    assert_seamless(&world, ada);
}

#[test]
fn a_reloaded_region_is_sent_what_stands_still_across_its_border() {
    let mut world = bordered(TestWorld::new());
    let ada = join_at(&mut world, "ada", EAST);
    (world.region_at(WEST)).spawn((Crate { size: 1 }, Position::from(WEST)));
    world.run_for(SECOND);
    world.crash_region(EAST);
    world.run_for(SECOND);
    assert_eq!(count_events(&world, ada, "Entered"), 1);
    assert_eq!(world.view(ada).count::<Crate>(), 1);
}

#[test]
fn a_full_region_is_a_wall_until_it_has_room() {
    let folder = tempfile::tempdir().unwrap();
    let csv = "name,kind,capacity,region_size\nplain,public,1,100\n";
    std::fs::write(folder.path().join("worlds.csv"), csv).unwrap();
    let mut world = TestWorld::new().on_assets(folder.path(), "plain");
    let (ada, bob) = (
        join_at(&mut world, "ada", WEST),
        join_at(&mut world, "bob", EAST),
    );
    world.call(bob, Steer { dx: -1.0, dz: 0.0 });
    world.run_for(SECOND * 4);
    assert!(position(&world, bob).x.abs() <= 0.31);
    world.log_out(ada);
    run_until_in(&mut world, bob, WEST);
}
