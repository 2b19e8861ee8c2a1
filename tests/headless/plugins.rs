use evershard::{
    PluginChanged, PluginScope, client::CallOutcome, prelude::*, testing::PlayerStatus,
};

use crate::{protos::*, setup::*};

/// Answers `Double` by changing the score, asking for a commit, and panicking.
fn fragile() -> PluginSpec {
    fn fail(
        mut calls: MessageReader<Call<Double>>,
        mut scores: Query<&mut Score>,
        mut control: ResMut<WorldControl>,
    ) {
        if let Some(call) = calls.read().next() {
            scores.get_mut(call.caller).unwrap().points += 1000;
            control.save_now();
            panic!("half done");
        }
    }
    plugin("fragile", |app| {
        _ = app.accept::<Double>().add_systems(Update, fail)
    })
}

#[test]
fn ships_move_while_movement_runs_and_stand_while_it_does_not() {
    let (mut world, ada, bob) = TestWorld::new().without("movement").with_ada_and_bob();
    let refusal = world.refused(ada, MoveTo { x: 30.0, z: 0.0 });
    assert!(refusal.contains("accepts no RPC"));

    world.add_plugin("movement").unwrap();
    world.call(ada, MoveTo { x: 30.0, z: 0.0 });
    world.run_for(SECOND);
    world.remove_plugin("movement").unwrap();
    let stopped = position(&world, ada);
    world.run_for(SECOND);
    assert!(stopped.x > 5.0 && position(&world, ada) == stopped);
    assert!(position_error(&world, bob, world.entity(ada)) < 0.02);

    world.add_plugin("movement").unwrap();
    world.run_until(|world| seen_at(world, bob, world.id(ada)) == Some(Point::new(30.0, 0.0)));
    assert_eq!(count_events(&world, ada, "Entered"), 1);
}

#[test]
fn a_removed_plugins_changes_are_saved_first_and_are_there_for_its_return() {
    let (mut world, ada) = scored().with_ada();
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
    let (mut world, ada) = scored().with_ada();
    world.insert(ada, Score { points: 1 });
    let why = world.remove_plugin("persistence").unwrap_err();
    assert!(why.contains("--force"), "{why}");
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
    let (mut world, ada) = TestWorld::new().with_ada();
    world.remove_plugin("replication").unwrap();
    assert_eq!(world.view(ada).entities().count(), 0);
    world.add_plugin("replication").unwrap();
    assert_eq!(world.view(ada).entities().count(), 1);
    assert_eq!(world.status(ada), &PlayerStatus::Connected);
}

#[test]
fn a_plugin_that_cannot_run_is_refused_and_the_world_ticks_on() {
    fn first() {}
    fn second() {}
    fn cycle(app: &mut App) {
        app.add_systems(Update, (first.before(second), second.before(first)));
    }
    let (mut world, ada) = scored()
        .with_spec(plugin("broken", |_| panic!("no licence")).optional())
        .with_spec(plugin("cycle", cycle).optional())
        .with_spec(plugin("needy", |_| {}).needs("cycle").optional())
        .with_spec(plugin("thief", |app| _ = app.persist::<Badge>("score")).optional())
        .with_spec(plugin("fan", |_| {}).needs("scoring"))
        .with_ada();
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
    let why = world.remove_plugin("scoring").unwrap_err();
    assert!(why.contains("needed by `fan`"), "{why}");
    assert!(world.remove_plugin("basics").is_err());
    world.call(ada, Award { points: 1 });
    world.run_ticks(1);
    assert_eq!((points(&world, ada), world.plugins()), (1, before));
}

#[test]
fn a_panicking_tick_is_never_committed_and_a_repeater_is_switched_off() {
    let (mut world, ada) = scored()
        .with_spec(fragile())
        .recover_from_panics()
        .with_ada();
    world.call(ada, Award { points: 5 });
    world.run_ticks(4);
    for strike in 1..=3 {
        assert!(world.plugins().contains(&"fragile".into()));
        let call = world.call(ada, Double {});
        world.run_ticks(3);
        assert_eq!((world.panics().len(), points(&world, ada)), (strike, 5));
        assert_eq!(world.outcome(ada, call), Some(&CallOutcome::Unknown));
    }
    assert_eq!(*world.status(ada), PlayerStatus::Connected);
    assert!(!world.plugins().contains(&"fragile".into()));
    let why = world.plugin_problem("fragile").unwrap();
    assert!(why.contains("half done"), "{why}");
}

#[test]
fn a_panic_in_a_games_rule_or_observer_is_blamed_on_that_game() {
    let ruled = plugin("ruled", |app| {
        _ = app.replicate::<Secret>(Audience::Rule(|_, _| panic!("a bad rule")))
    });
    let watchful = plugin("watchful", |app| {
        _ = app.add_observer(|_: On<Remove<Online>>| panic!("a bad observer"))
    });
    let (mut world, ada) = TestWorld::new()
        .with_spec(ruled)
        .with_spec(watchful)
        .recover_from_panics()
        .with_ada();
    world.spawn((Secret::default(), Position::default()));
    world.run_ticks(3);
    world.disconnect(ada);
    world.run_ticks(1);
    let blamed = Vec::from_iter(world.panics().iter().map(|panic| &panic.plugin));
    assert_eq!(blamed, ["ruled", "watchful"]);
}

#[test]
#[should_panic(expected = "a character was despawned")]
fn despawning_a_character_fails_the_tick() {
    let (mut world, ada) = TestWorld::new().with_spec(one_shot_systems()).with_ada();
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
    let mut control = world.resource_mut::<WorldControl>();
    control.add_plugin("scoring", PluginScope::ThisWorld);
    control.add_plugin("absent", PluginScope::ThisWorld);
    world.run_ticks(3);
    assert!(world.plugins().contains(&"scoring".into()));
    let changes = heard::<PluginChanged>(&world).iter();
    assert!(changes.map(|it| it.result.is_ok()).eq([true, false]));
}

#[test]
fn adding_and_removing_again_and_again_leaves_nothing_behind() {
    let (mut world, ada) = scored().with_ada();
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
    let running_on = |listed| {
        let world = TestWorld::new().with_spec(plugin("tally", |_| {}));
        let world = world.with_spec(plugin("other", |_| {}));
        on_a_map_with(listed, world).plugins()
    };
    assert_eq!(
        running_on("tally"),
        ["persistence", "replication", "movement", "tally"]
    );
    assert_eq!(running_on("persistence tally"), ["persistence", "tally"]);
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
        let (mut world, ada) = scored().with_spec(plugin("crates", build)).with_ada();
        if is_used {
            world.spawn(Crate::default());
        }
        world.remove_plugin("crates").unwrap();
        world.insert(ada, Score { points: 7 });
        world.add_plugin("crates").unwrap();
        let new = world.spawn(Crate::default());
        assert!(world.world().get::<Badge>(new).is_some());
        assert!(world.plugins().contains(&"crates".into()));
        assert_eq!(points(&world, ada), 7);
        assert_eq!(world.status(ada), &PlayerStatus::Connected);
    }
}

#[test]
fn a_delayed_command_runs_when_its_time_has_passed() {
    use evershard::bevy_time::DelayedCommandsExt;
    let mut world = TestWorld::new().with_spec(one_shot_systems());
    next_tick(&mut world, |mut commands: Commands| {
        commands.delayed().duration(SECOND).spawn(Crate::default());
    });
    world.run_ticks(20);
    assert_eq!(world.all::<Crate>().len(), 0);
    world.run_ticks(1);
    assert_eq!(world.all::<Crate>().len(), 1);
}
