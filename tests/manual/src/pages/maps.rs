#[test]
fn obstacles() {
    snippet!("obstacles-1");
    let (in_rust, _) = world_with(|app| {
        app.accept::<Open>()
            .add_systems(Startup, place_door)
            .add_systems(Update, open);
    });
    let (mut in_luau, _) = world_with(|app| _ = app.accept::<Open>());
    let page = include_str!(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/guides/obstacles.md"
    ));
    scripts_of(page).for_each(|script| in_luau.load_script("door", script).unwrap());
    for mut world in [in_rust, in_luau] {
        let bob = world.join("bob");
        world.run_until(|world| !world.view(bob).terrain().is_free(Point::new(4.5, 2.5)));
        world.call(bob, Open {});
        world.run_until(|world| world.view(bob).terrain().is_free(Point::new(4.5, 2.5)));
    }
}

fn on_the_station(world: TestWorld) -> TestWorld {
    world.on_assets(
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../assets"),
        "station",
    )
}

#[test]
fn sight_and_flight() {
    snippet!("sight-and-flight-1");
    snippet!("sight-and-flight-2");
    snippet!("sight-and-flight-3");
    #[derive(Component)]
    struct Guard;
    let mut world = on_the_station(TestWorld::new().with(|app: &mut App| {
        app.accept::<Fire>()
            .add_systems(Startup, launch)
            .add_systems(Update, (chase, arm, shoot));
    }));
    let (ada, bob) = (world.join("ada"), world.join("bob"));
    world.insert(bob, (Position::new(-8.0, 2.0), Hull { hp: 30 }));
    let guard = world.spawn((Guard, Position::new(-3.0, 3.0)));
    world.run_ticks(15);
    let (yaw, pitch) = (-90_f32.to_radians(), -0.1);
    world.call(ada, Fire { yaw, pitch });
    world.run_until(|world| world.get::<Hull>(bob).unwrap().hp == 20);
    world.run_until(|world| world.world().get::<Position>(guard).unwrap().x < -7.0);
    world.run_until(|world| world.all::<Position>().iter().any(|(_, at)| at.y == 9.0));
}

#[test]
fn walking_in_3d() {
    use evershard::{Map, MapKind, MapRow, MeshData, NavMesh};
    snippet!("walking-in-3d-1");
    snippet!("walking-in-3d-2");
    let floors = [
        [0.0, 0.0, 2.0, 0.0],
        [2.0, 0.0, 8.0, 3.0],
        [8.0, 3.0, 12.0, 3.0],
    ];
    let quads = floors.map(|[x0, y0, x1, y1]| {
        [(x0, y0, 0.0), (x1, y1, 0.0), (x1, y1, 2.0), (x0, y0, 2.0)]
            .map(|(x, y, z)| Point::xyz(x, y, z))
    });
    let mesh = NavMesh::new(MeshData::from_quads(quads)).unwrap();
    let maps = evershard::Maps::new(vec![Map::with_mesh(
        MapRow::new("hall", MapKind::Public),
        mesh,
    )]);
    let world = TestWorld::new().with(|app: &mut App| _ = app.add_systems(Startup, send_guard));
    let mut world = world.on_maps(maps.unwrap(), "hall");
    let balcony = Point::xyz(9.0, 3.0, 1.0);
    world.run_until(|world| {
        world
            .all::<Position>()
            .iter()
            .any(|(_, at)| at.point() == balcony)
    });
    world
        .world_mut()
        .run_system_cached(bar_the_balcony)
        .unwrap();
    assert!(
        !world
            .world()
            .resource::<WorldInfo>()
            .terrain()
            .is_free(balcony)
    );
}

#[test]
fn followers() {
    let (mut in_rust, ada) = world_with(|app| {
        snippet!("followers-1");
    });
    in_rust.call(ada, MoveTo { x: 9.0, z: 0.0 });
    in_rust.run_until(|world| {
        world
            .all::<Position>()
            .iter()
            .filter(|(_, at)| at.x > 6.0)
            .count()
            == 2
    });
    let mut in_luau = TestWorld::new().with(|app: &mut App| _ = app.persist::<Drone>("drone"));
    let page = include_str!(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/guides/followers.md"
    ));
    scripts_of(page).for_each(|script| in_luau.load_script("drones", script).unwrap());
    for mut world in [in_rust, in_luau] {
        let ada = world.join("ada");
        world.log_out(ada);
        assert_eq!(world.all::<Drone>().len(), 0);
        world.join("ada");
        assert_eq!(world.all::<Drone>().len(), 1);
    }
}

#[test]
fn vetoes() {
    let (mut in_rust, _) = world_with(|app| {
        snippet!("vetoes-1");
    });
    let in_rust_bob = in_rust.join("bob");
    in_rust.insert(in_rust_bob, (InCombat {}, Stunned {}));

    let (mut in_luau, _) = world_with(|_| {});
    let page = include_str!(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/guides/vetoes.md"
    ));
    in_luau
        .load_script("rules", scripts_of(page).next().unwrap())
        .unwrap();
    let hit =
        r#"on.join(function(it) world.set(it, "InCombat", {}); world.set(it, "Stunned", {}) end)"#;
    in_luau.load_script("hit", hit).unwrap();
    let in_luau_bob = in_luau.join("bob");
    in_luau.run_ticks(1);

    for (mut world, bob) in [(in_rust, in_rust_bob), (in_luau, in_luau_bob)] {
        world.call(bob, MoveTo { x: 9.0, z: 0.0 });
        assert_eq!(world.try_log_out(bob), Err("you are in combat".into()));
        assert_eq!(world.get(bob), Some(&Position::default()));
    }

    let mut world = game().test_world().on_assets("../../assets", "harbor");
    let players = world.join_many(2);
    run_system(
        &mut world,
        |party: Query<Entity, With<Character>>, mut control: ResMut<WorldControl>| {
            snippet!("vetoes-2");
        },
    );
    assert!(players.iter().all(|&it| world.find(it).is_none()));
}

#[test]
fn regions() {
    snippet!("regions-1a");
    snippet!("regions-1b");
    let healing = |app: &mut App| {
        snippet!("regions-1c");
    };
    snippet!("regions-2");
    let region = |player| world.world_of(player).resource::<WorldInfo>().region();
    assert_ne!(region(ada), region(bob));
}
