use super::*;

#[test]
fn an_actor_loads_on_demand_commits_only_what_changes_and_closes_with_its_state_kept() {
    let count = |mut ticks: ResMut<Weather>| ticks.rain += 1;
    let counting = move |app: &mut App| {
        app.init_resource::<Weather>()
            .persist_resource::<Weather>("ticks")
            .add_systems(Update, count);
    };
    let mut world = bank().with_actor("vault", counting);
    assert_eq!(world.loaded_actors(), []);
    world.send_to_actor(&vault("a"), put("a", 5));
    world.run_for(SECOND);
    assert_eq!(world.loaded_actors(), [vault("a")]);
    let ticks = |world: &mut TestWorld| world.actor(&vault("a")).resource::<Weather>().rain;
    let (before, commits) = (ticks(&mut world), world.commits());
    world.run_for(SECOND * 3);
    assert_eq!((ticks(&mut world), world.commits()), (before, commits));
    world.run_until(|world| world.loaded_actors().is_empty());
    assert_eq!(balance(&mut world, "a"), 5);
    assert!(!world.plugins().iter().any(|it| it.starts_with("actor")));
}

#[test]
fn the_state_that_an_actor_starts_with_is_saved_only_with_its_first_change() {
    let dated = |app: &mut App| {
        let date = |clock: WallClock, mut commands: Commands, old: Query<&Score>| {
            let points = clock.now().day();
            old.is_empty().then(|| commands.spawn(Score { points }));
        };
        app.persist::<Score>("founded").add_systems(Startup, date);
    };
    let mut world = bank().with_actor("vault", dated);
    let founded = |world: &mut TestWorld| {
        world.run_ticks(8);
        world.crash_actors();
        world.advance_clock(SECOND * 86_400);
        let mut scores = world.actor(&vault("a")).iter_entities();
        scores.find_map(|it| it.get::<Score>()).unwrap().points
    };
    let first = founded(&mut world);
    world.send_to_actor(&vault("a"), put("a", 0));
    assert_eq!(founded(&mut world), first + 1);
    world.send_to_actor(&vault("a"), put("a", 1));
    assert_eq!(founded(&mut world), first + 1);
}

#[test]
fn an_actor_that_deletes_itself_returns_its_unread_letters_and_starts_afresh() {
    fn end(mut letters: MessageReader<Letter<Take>>, mut actor: ThisActor) {
        letters.read().for_each(|_| actor.delete());
    }
    let world = bank().with_actor("vault", |app: &mut App| {
        _ = app.add_systems(PostUpdate, end)
    });
    let (mut world, ada) = with_rich_ada(world.with_spec(listening_for::<Letter<Put>>("log")));
    world.call(ada, put("a", 10));
    world.run_ticks(8);
    let from = world.entity(ada);
    with_mail(&mut world, |mail| {
        mail.send(from, vault("a"), take("a", 4)).unwrap();
        mail.send(from, vault("a"), put("a", 1)).unwrap();
    });
    world.run_ticks(10);
    assert_eq!(return_causes(&world), [ReturnCause::ActorDeleted]);
    assert_eq!((points(&world, ada), world.loaded_actors()), (95, vec![]));
    assert_eq!(balance(&mut world, "a"), 0);
}

#[test]
fn a_timer_keeps_an_actor_ticking_and_brings_it_back_after_a_crash() {
    fn drip(
        mut fired: MessageReader<TimerFired>,
        mut timers: ResMut<WorldTimers>,
        mut vault: ResMut<Vault>,
    ) {
        fired.read().for_each(|_| vault.points -= 1);
        match vault.points {
            0 if timers.left("drip").is_none() => {}
            0 => timers.cancel("drip"),
            _ => timers.repeat("drip", SECOND),
        }
    }
    let mut world = bank().with_actor("vault", |app: &mut App| {
        _ = app.add_systems(PostUpdate, drip)
    });
    world.send_to_actor(&vault("a"), put("a", 5));
    world.run_for(SECOND * 5 / 2);
    assert_eq!(balance(&mut world, "a"), 3);
    world.crash_actors();
    world.run_for(SECOND * 5);
    assert_eq!(world.loaded_actors(), [vault("a")]);
    assert_eq!(balance(&mut world, "a"), 0);
    world.run_until(|world| world.loaded_actors().is_empty());
}

#[test]
fn letters_wait_while_an_actors_plugin_is_removed() {
    let (mut world, ada) = with_rich_ada(bank().recover_from_panics());
    world.call(ada, put("a", 1));
    world.run_ticks(8);
    world.remove_plugin("actor.vault").unwrap();
    world.call(ada, put("a", 2));
    world.run_for(SECOND);
    assert_eq!(world.actor_mailbox::<Put>(&vault("a")), [put("a", 2)]);
    world.add_plugin("actor.vault").unwrap();
    world.run_for(SECOND * 6);
    assert_eq!((points(&world, ada), balance(&mut world, "a")), (97, 3));
}
