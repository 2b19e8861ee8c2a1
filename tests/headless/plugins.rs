use evershard::{
    PluginChanged, PluginScope, client::WorldEvent, prelude::*, testing::PlayerStatus,
};

use crate::{protos::*, scene::*};

fn entries(world: &TestWorld, player: evershard::testing::Player) -> usize {
    count_events(world, player, |event| {
        matches!(event, WorldEvent::Entered { .. })
    })
}

/// Answers `Double` by changing the score, asking for a commit, and panicking.
fn fragile() -> PluginSpec {
    plugin("fragile", |app| {
        app.accept::<Double>().add_systems(
            Update,
            |mut calls: MessageReader<Call<Double>>,
             mut scores: Query<&mut Score>,
             mut control: ResMut<WorldControl>| {
                if let Some(call) = calls.read().next() {
                    scores.get_mut(call.caller).unwrap().points += 1000;
                    control.save_now();
                    panic!("half done");
                }
            },
        );
    })
}

#[test]
fn ships_move_while_movement_runs_and_stand_while_it_does_not() {
    let mut world = TestWorld::new().without("movement");
    let (ada, bob) = (world.join("ada"), world.join("bob"));
    let early = world.call(ada, MoveTo { x: 30.0, z: 0.0 });
    world.run_ticks(2);
    assert!(refusal(&world, ada, early).contains("accepts no RPC"));

    world.add_plugin("movement").unwrap();
    world.call(ada, MoveTo { x: 30.0, z: 0.0 });
    world.run_for(SECOND);
    world.remove_plugin("movement").unwrap();
    let stopped = position(&world, ada);
    world.run_for(SECOND);
    assert!(stopped.x > 5.0 && position(&world, ada) == stopped);
    assert!(
        seen_at(&world, bob, world.id(ada))
            .unwrap()
            .distance(stopped)
            < 0.02
    );

    world.add_plugin("movement").unwrap();
    world.run_until(|world| seen_at(world, bob, world.id(ada)) == Some(Point::new(30.0, 0.0)));
    assert_eq!(entries(&world, ada), 1);
}

#[test]
fn a_removed_plugins_changes_are_saved_first_and_are_there_for_its_return() {
    let mut world = TestWorld::new().with_spec(scoring());
    let ada = world.join("ada");
    world.save();
    world.insert(ada, Score { points: 7 });
    world.remove_plugin("scoring").unwrap();
    assert_eq!(world.view(ada).count::<Score>(), 0);
    world.log_out(ada);
    world.crash();
    let (ada, bob) = (world.join("ada"), world.join("bob"));
    assert!(world.get::<Score>(ada).is_none(), "the removal is stored");

    world.add_plugin("scoring").unwrap();
    assert_eq!((points(&world, ada), points(&world, bob)), (7, 0));
    assert_eq!(world.view(bob).count::<Score>(), 2);
}

#[test]
fn persistence_is_removed_from_a_world_with_characters_only_by_force() {
    let mut world = TestWorld::new().with_spec(scoring());
    let ada = world.join("ada");
    world.insert(ada, Score { points: 1 });
    assert!(
        world
            .remove_plugin("persistence")
            .unwrap_err()
            .contains("--force")
    );
    world.force_remove_plugin("persistence").unwrap();
    world.insert(ada, Score { points: 2 });
    world.log_out(ada);
    world.remove_plugin("persistence").unwrap();

    world.join("ada");
    assert_eq!(points(&world, ada), 0);
    world.add_plugin("persistence").unwrap();
    assert_eq!(points(&world, ada), 1);
}

#[test]
fn clients_get_fresh_views_when_replication_comes_or_goes() {
    let mut world = TestWorld::new();
    let ada = world.join("ada");
    world.remove_plugin("replication").unwrap();
    assert_eq!(world.view(ada).entities().count(), 0);
    world.add_plugin("replication").unwrap();
    assert_eq!(
        (world.view(ada).entities().count(), world.status(ada)),
        (1, &PlayerStatus::Connected)
    );
}

#[test]
fn a_plugin_that_cannot_run_is_refused_and_the_world_ticks_on() {
    fn first() {}
    fn second() {}
    let mut world = TestWorld::new()
        .with_spec(scoring())
        .with_spec(plugin("broken", |_| panic!("no licence")).optional())
        .with_spec(
            plugin("cycle", |app| {
                _ = app.add_systems(Update, (first.before(second), second.before(first)))
            })
            .optional(),
        )
        .with_spec(plugin("needy", |_| {}).needs("cycle").optional())
        .with_spec(plugin("thief", |app| _ = app.persist::<Badge>("score")).optional())
        .with_spec(plugin("fan", |_| {}).needs("scoring"));
    let ada = world.join("ada");
    let before = world.plugins();
    for (name, why) in [
        ("broken", "no licence"),
        ("cycle", "cycle"),
        ("needy", "needs `cycle`"),
        ("thief", "section `score`"),
        ("absent", "no plugin named"),
    ] {
        let error = world.add_plugin(name).unwrap_err();
        assert!(error.contains(why), "{error}");
    }
    assert!(
        world
            .remove_plugin("scoring")
            .unwrap_err()
            .contains("needed by `fan`")
    );
    assert!(world.remove_plugin("basics").is_err());
    world.call(ada, Award { points: 1 });
    world.run_ticks(1);
    assert_eq!((points(&world, ada), world.plugins()), (1, before));
}

#[test]
fn a_panicking_tick_is_never_committed_and_a_repeater_is_switched_off() {
    let mut world = TestWorld::new()
        .with_spec(scoring())
        .with_spec(fragile())
        .recover_from_panics();
    let ada = world.join("ada");
    world.call(ada, Award { points: 5 });
    world.run_ticks(4);
    for strike in 1..=3 {
        assert!(world.plugins().contains(&"fragile".into()));
        let call = world.call(ada, Double {});
        world.run_ticks(3);
        assert_eq!((world.panics().len(), points(&world, ada)), (strike, 5));
        assert_eq!(
            world.outcome(ada, call),
            Some(&evershard::client::CallOutcome::Unknown)
        );
    }
    assert_eq!(*world.status(ada), PlayerStatus::Connected);
    assert!(!world.plugins().contains(&"fragile".into()));
    assert!(
        world
            .plugin_problem("fragile")
            .unwrap()
            .contains("half done")
    );
}

#[test]
fn a_panic_in_a_games_rule_or_observer_is_blamed_on_that_game() {
    let ruled = plugin("ruled", |app| {
        _ = app.replicate::<Secret>(Audience::Rule(|_, _| panic!("a bad rule")))
    });
    let watchful = plugin("watchful", |app| {
        _ = app.add_observer(|_: On<Remove<Online>>| panic!("a bad observer"))
    });
    let mut world = TestWorld::new()
        .with_spec(ruled)
        .with_spec(watchful)
        .recover_from_panics();
    let ada = world.join("ada");
    world.spawn((Secret::default(), Position::default()));
    world.run_ticks(3);
    world.disconnect(ada);
    world.run_ticks(1);
    assert_eq!(
        world
            .panics()
            .iter()
            .map(|panic| panic.plugin.as_str())
            .collect::<Vec<_>>(),
        ["ruled", "watchful"]
    );
}

#[test]
#[should_panic(expected = "a character was despawned")]
fn despawning_a_character_fails_the_tick() {
    let mut world = TestWorld::new().with_spec(errands());
    let ada = world.join("ada");
    let entity = world.entity(ada);
    next_tick(&mut world, move |mut commands: Commands| {
        commands.entity(entity).despawn()
    });
    world.run_ticks(1);
}

#[test]
fn a_system_can_change_its_worlds_plugins() {
    let mut world = TestWorld::new()
        .with_spec(scoring().optional())
        .with_spec(listening_for::<PluginChanged>("changes"));
    let mut control = world.world_mut().resource_mut::<WorldControl>();
    control.add_plugin("scoring", PluginScope::ThisWorld);
    control.add_plugin("absent", PluginScope::ThisWorld);
    world.run_ticks(3);
    assert!(world.plugins().contains(&"scoring".into()));
    assert_eq!(
        heard::<PluginChanged>(&world)
            .iter()
            .map(|change| change.result.is_ok())
            .collect::<Vec<_>>(),
        [true, false]
    );
}

#[test]
fn adding_and_removing_again_and_again_leaves_nothing_behind() {
    let mut world = TestWorld::new().with_spec(scoring());
    let ada = world.join("ada");
    let mut sizes = Vec::new();
    for _ in 0..2 {
        for _ in 0..20 {
            world.remove_plugin("scoring").unwrap();
            world.add_plugin("scoring").unwrap();
        }
        sizes.push((
            world.world().iter_entities().count(),
            world.world().components().len(),
            world.view(ada).schema().component_names().count(),
        ));
    }
    assert_eq!(sizes[0], sizes[1]);
}

#[test]
fn a_maps_list_keeps_the_built_in_plugins_unless_it_names_some() {
    let folder = tempfile::tempdir().unwrap();
    let csv = "name,kind,plugins\nown,public,tally\nstill,public,persistence tally\n";
    std::fs::write(folder.path().join("worlds.csv"), csv).unwrap();
    let running_on = |map| {
        let world = TestWorld::new().with_spec(plugin("tally", |_| {}));
        let world = world.with_spec(plugin("other", |_| {}));
        world.on_assets(folder.path(), map).plugins()
    };
    assert_eq!(
        running_on("own"),
        ["persistence", "replication", "movement", "tally"]
    );
    assert_eq!(running_on("still"), ["persistence", "tally"]);
}

#[test]
fn a_plugin_that_registers_required_components_or_hooks_can_be_added_again() {
    let cases: [fn(&mut App); 2] = [
        |app| _ = app.register_required_components::<Crate, Badge>(),
        |app| {
            let hooks = app.world_mut().register_component_hooks::<Crate>();
            hooks.on_add(|mut world, it| {
                _ = world.commands().entity(it.entity).insert(Badge::default())
            });
        },
    ];
    for (build, is_used) in cases.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut world = TestWorld::new()
            .with_spec(scoring())
            .with_spec(plugin("crates", build));
        let ada = world.join("ada");
        if is_used {
            world.spawn(Crate::default());
        }
        world.remove_plugin("crates").unwrap();
        world.insert(ada, Score { points: 7 });
        world.add_plugin("crates").unwrap();
        let new = world.spawn(Crate::default());
        assert!(world.world().get::<Badge>(new).is_some());
        assert!(world.plugins().contains(&"crates".into()));
        assert_eq!(
            (points(&world, ada), world.status(ada)),
            (7, &PlayerStatus::Connected)
        );
    }
}

#[test]
fn a_delayed_command_runs_when_its_time_has_passed() {
    use evershard::bevy_time::DelayedCommandsExt;
    let mut world = TestWorld::new().with_spec(errands());
    next_tick(&mut world, |mut commands: Commands| {
        commands.delayed().duration(SECOND).spawn(Crate::default());
    });
    world.run_ticks(20);
    assert_eq!(world.all::<Crate>().len(), 0);
    world.run_ticks(1);
    assert_eq!(world.all::<Crate>().len(), 1);
}
