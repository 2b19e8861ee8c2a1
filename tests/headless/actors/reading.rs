use super::*;

fn public_bank() -> TestWorld {
    let open = |app: &mut App| {
        let balance = |In(Ping { number }): In<Ping>, vault: Res<Vault>| Awarded {
            total: vault.points / u64::from(number),
        };
        app.publish::<Vault>().answer(balance);
    };
    let curious = plugin("curious", |app| {
        app.watch::<Vault>()
            .ask::<Ping, Awarded>()
            .ask::<Pong, Awarded>();
    });
    (bank().with_actor("vault", open).with_spec(curious))
        .with_spec(listening_for::<Watched<Vault>>("watcher"))
        .with_spec(listening_for::<Answered<Awarded>>("asker"))
}

fn shown(world: &TestWorld) -> Vec<(Vec<Entity>, u64)> {
    let all = heard::<Watched<Vault>>(world).iter();
    all.map(|it| (it.watchers.clone(), it.value.as_ref().unwrap().points))
        .collect()
}

fn ask(
    world: &mut TestWorld,
    asker: Entity,
    actor: Actor,
    question: impl evershard::Described,
) -> Option<AskError> {
    let mut state = bevy_ecs::system::SystemState::<Questions>::new(world.world_mut());
    state
        .get_mut(world.world_mut())
        .unwrap()
        .ask(asker, actor, question)
        .err()
}

fn answers(world: &TestWorld) -> Vec<Result<u64, String>> {
    let all = heard::<Answered<Awarded>>(world).iter();
    all.map(|it| it.result.clone().map(|it| it.total)).collect()
}

#[test]
fn a_watcher_starts_from_the_whole_value_and_follows_it_across_the_actors_crash() {
    let mut world = public_bank();
    world.send_to_actor(&vault("a"), put("a", 5));
    world.run_ticks(8);
    world.crash_actors();
    let watching = || Watching::<Vault>::actors([vault("a"), Actor::at("nothing", "a")]);
    let first = world.spawn(watching());
    world.run_ticks(8);
    let second = world.spawn(watching());
    world.run_ticks(1);
    world.crash_actors();
    world.send_to_actor(&vault("a"), put("a", 2));
    world.run_ticks(8);
    let mut both = vec![first, second];
    both.sort();
    assert_eq!(
        shown(&world),
        [(vec![first], 5), (vec![second], 5), (both, 7)]
    );

    world.run_for(SECOND * 12);
    assert_eq!(world.loaded_actors(), [vault("a")]);
    world.entity_mut(first).despawn();
    world.entity_mut(second).remove::<Watching<Vault>>();
    world.run_until(|world| world.loaded_actors().is_empty());
    assert_eq!(shown(&world).len(), 3);
}

#[test]
fn nobody_is_shown_what_is_not_committed_and_what_is_needs_no_store() {
    let mut world = public_bank();
    let asker = world.spawn(Watching::<Vault>::actors([vault("a")]));
    world.run_ticks(8);
    world.set_store_down(true);
    ask(&mut world, asker, vault("a"), Ping { number: 1 });
    world.run_ticks(4);
    assert_eq!(answers(&world), [Ok(0)]);

    world.set_store_down(false);
    world.send_to_actor(&vault("a"), put("a", 5));
    world.run_ticks(2);
    world.set_store_down(true);
    world.run_ticks(1);
    assert_eq!(balance(&mut world, "a"), 5);
    ask(&mut world, asker, vault("a"), Ping { number: 1 });
    world.run_for(SECOND * 4);
    assert_eq!((answers(&world).len(), shown(&world).len()), (1, 1));
    world.set_store_down(false);
    world.run_ticks(5);
    assert_eq!(answers(&world), [Ok(0), Ok(5)]);
    assert_eq!(shown(&world)[1].1, 5);
}

#[test]
fn a_question_that_cannot_be_answered_says_why_and_stops_nothing() {
    let mut world = public_bank();
    let asker = world.spawn(());
    ask(&mut world, asker, vault("a"), Ping { number: 0 });
    ask(&mut world, asker, vault("a"), Pong { number: 1 });
    ask(&mut world, asker, vault("a"), Ping { number: 1 });
    let unknown = ask(&mut world, asker, Actor::at("valut", "a"), Ping::default());
    assert_eq!(
        unknown.unwrap().to_string(),
        "there is no kind of actor named `valut`"
    );
    world.run_ticks(8);
    let failed = |why| Err(format!("the actor vault/a: {why}"));
    let expected = [
        failed("it panicked on the question"),
        failed("it does not answer testing.Pong"),
        Ok(0),
    ];
    assert_eq!(answers(&world), expected);
}
