use std::collections::BTreeSet;

use super::*;

#[test]
fn a_crash_at_any_tick_neither_loses_what_goes_to_an_actor_and_back_nor_doubles_it() {
    let mut outcomes = BTreeSet::new();
    for (ticks, store_is_down) in (1..12).flat_map(|ticks| [(ticks, false), (ticks, true)]) {
        let (mut world, ada) = with_rich_ada(bank());
        world.call(ada, put("a", 10));
        world.call(ada, take("a", 3));
        world.run_ticks(ticks - 1);
        world.set_store_down(store_is_down);
        world.run_ticks(1);
        world.crash();
        world.set_store_down(false);
        world.run_ticks(25);
        outcomes.insert((points(&world, ada), balance(&mut world, "a")));
    }
    // The vault's systems take before they put, so this also shows that a sender's order is kept.
    assert_eq!(outcomes, [(93, 7), (100, 0)].into());
}

#[test]
fn players_in_different_worlds_race_for_one_balance_and_carry_it_through_a_teleport() {
    let folder = tempfile::tempdir().unwrap();
    let maps = "name,kind\ntown,public\nfield,public\ncave,dungeon\n";
    std::fs::write(folder.path().join("worlds.csv"), maps).unwrap();
    let world = bank().on_assets(folder.path(), "town").follow_teleports();
    let (mut world, ada) = with_rich_ada(world.allow_enter(|_, _| Ok(())));
    let bob = world.join_on("field", "bob");
    world.call(ada, put("a", 100));
    world.run_ticks(8);
    world.call(ada, take("a", 70));
    world.call(bob, take("a", 70));
    world.call(bob, Enter::map("cave"));
    let total = |world: &TestWorld| [ada, bob].map(|it| world.get::<Score>(it).map(|it| it.points));
    world.run_until(|world| total(world) == [Some(70), Some(30)]);
    assert!(world.world_of(bob).resource::<WorldInfo>().is_dungeon());
    assert_eq!(world.view(bob).map(), "cave");
    assert_eq!(balance(&mut world, "a"), 0);
}

#[test]
fn a_letter_says_which_character_or_actor_sent_it() {
    fn pass_on(
        mut letters: MessageReader<Letter<Banner>>,
        actor: ThisActor,
        mut mail: Mail,
    ) -> Result {
        for letter in letters.read() {
            match (&letter.origin, actor.key()) {
                (LetterOrigin::Character { name, .. }, "first") => {
                    mail.send(actor.entity(), Actor::at("relay", "second"), banner(name))?
                }
                (LetterOrigin::Actor(from), _) => {
                    mail.send(letter.reader, &*letter.text, banner(&from.to_string()))?
                }
                other => panic!("{other:?}"),
            }
        }
        Ok(())
    }
    let relay = |app: &mut App| _ = app.accept_letters::<Banner>().add_systems(Update, pass_on);
    let world = world_with(|app| _ = app.accept_letters::<Banner>()).with_actor("relay", relay);
    let (mut world, ada) = world
        .with_spec(listening_for::<Letter<Banner>>("log"))
        .with_ada();
    let from = world.entity(ada);
    with_mail(&mut world, |mail| {
        mail.send(from, Actor::named("relay", " First"), banner(""))
    })
    .unwrap();
    world.run_until(|world| !heard::<Letter<Banner>>(world).is_empty());
    let letter = &heard::<Letter<Banner>>(&world)[0];
    assert_eq!(letter.text, "relay/first");
    assert_eq!(
        letter.origin,
        LetterOrigin::Actor(Actor::at("relay", "second"))
    );
}

#[test]
fn an_actor_can_send_a_letter_back_or_defer_it_past_its_own_closing() {
    fn choose(mut letters: MessageReader<Letter<Put>>, clock: WallClock, mut mail: Mail) -> Result {
        for letter in letters.read() {
            match letter.points {
                1 => mail.send_back(letter)?,
                day if clock.now().day() < day => mail.defer(letter, SECOND * 86_400),
                _ => mail.reply(letter, Award { points: 5 })?,
            }
        }
        Ok(())
    }
    let picky = |app: &mut App| _ = app.accept_letters::<Put>().add_systems(Update, choose);
    let world = scored().with_spec(customers()).with_actor("vault", picky);
    let (mut world, ada) = with_rich_ada(world.with_spec(listening_for::<Letter<Put>>("log")));
    let (from, tomorrow) = (world.entity(ada), world.now().day() + 1);
    with_mail(&mut world, |mail| {
        mail.send(from, vault("a"), put("a", tomorrow))
    })
    .unwrap();
    world.call(ada, put("a", 1));
    world.run_until(|world| !return_causes(world).is_empty());
    assert_eq!(return_causes(&world), [ReturnCause::SentBack]);
    world.run_until(|world| world.loaded_actors().is_empty());
    assert_eq!(points(&world, ada), 100);

    world.advance_clock(SECOND * 86_400);
    world.run_ticks(10);
    assert_eq!(points(&world, ada), 105);
    assert_eq!(world.actor_mailbox::<Put>(&vault("a")), []);
}

#[test]
fn a_character_can_defer_a_letter() {
    fn read(
        mut letters: MessageReader<Letter<Award>>,
        mut scores: Query<&mut Score>,
        mut mail: Mail,
    ) {
        for letter in letters.read() {
            match scores.get_mut(letter.reader).unwrap() {
                score if score.points == 0 => mail.defer(letter, SECOND * 2),
                mut score => score.points += letter.points,
            }
        }
    }
    let reader = plugin("reader", |app| {
        _ = app.accept_letters::<Award>().add_systems(Update, read)
    });
    let (mut world, ada) = scored().with_spec(reader).with_ada();
    world.grant(ada, Award { points: 5 });
    world.run_for(SECOND * 2);
    assert_eq!(world.mailbox::<Award>(ada).len(), 1);
    world.insert(ada, Score { points: 1 });
    world.run_for(SECOND * 4);
    assert_eq!(
        (points(&world, ada), world.mailbox::<Award>(ada).len()),
        (6, 0)
    );
}

#[test]
fn a_letter_that_a_system_fails_on_is_tried_again_and_one_that_it_ignores_is_not() {
    fn read(
        mut letters: MessageReader<Letter<Put>>,
        clock: WallClock,
        mut crates: Query<&mut Crate>,
    ) -> Result {
        for letter in letters.read() {
            if clock.now().unix_millis() < letter.points {
                return Err("too early".into());
            }
            crates.iter_mut().for_each(|mut it| it.size += 1);
        }
        Ok(())
    }
    let slow = |app: &mut App| _ = app.accept_letters::<Put>().add_systems(Update, read);
    let mut world = TestWorld::new().with_actor("vault", slow);
    let later = put("a", (world.now() + SECOND * 3).unix_millis());
    world.send_to_actor(&vault("a"), later.clone());
    world.send_to_actor(&vault("a"), put("a", 0));
    world.run_for(SECOND);
    assert_eq!(world.actor_mailbox::<Put>(&vault("a")), [later]);
    world.run_for(SECOND * 5);
    assert_eq!(world.actor_mailbox::<Put>(&vault("a")), []);
}
