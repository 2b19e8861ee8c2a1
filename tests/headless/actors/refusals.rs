use super::*;

#[test]
fn a_bad_address_or_a_flood_of_new_ones_is_refused_and_the_sender_keeps_its_points() {
    let (mut world, ada) = with_rich_ada(bank());
    for key in ["", &"k".repeat(129), "a\0b"] {
        let why = world.refused(ada, put(key, 1));
        assert_eq!(why, "an actor's key is one line of 1 to 128 bytes");
    }
    let from = world.entity(ada);
    with_mail(&mut world, |mail| {
        let unknown = mail.send(from, Actor::at("bank", "a"), put("a", 0));
        assert_eq!(
            unknown,
            Err(AddressError::UnknownKind("bank".into()).into())
        );
        let mut send = |key: u32| mail.send(from, Actor::at("vault", key), put("", 0));
        assert_eq!((0..100).find(|&key| send(key).is_err()), Some(64));
        assert_eq!((send(64), send(7)), (Err(MailError::TooManyActors), Ok(())));
    });
    assert_eq!(points(&world, ada), 100);
}

#[test]
fn a_letter_that_its_actor_does_not_accept_goes_back_or_is_set_aside() {
    let world = scored()
        .with_spec(customers())
        .with_actor("vault", |_: &mut App| {});
    let (mut world, ada) = with_rich_ada(world.with_spec(listening_for::<Letter<Put>>("log")));
    world.call(ada, put("a", 10));
    world.send_to_actor(&vault("a"), put("a", 2));
    world.run_ticks(10);
    assert_eq!(
        (points(&world, ada), return_causes(&world)),
        (100, vec![ReturnCause::NotAccepted])
    );
    let [(letter, problem)] = &world.dead_letters::<Put>()[..] else {
        panic!("not one letter");
    };
    assert!(
        letter.points == 2 && problem.contains("does not accept"),
        "{problem}"
    );
}

#[test]
fn letters_that_make_an_actor_panic_are_set_aside_and_the_rest_are_read_once() {
    // It panics when no letter is in hand, so the culprit has to be found by trial.
    fn later(mut letters: MessageReader<Letter<Put>>, mut commands: Commands) {
        if letters.read().filter(|it| it.points == 666).count() > 0 {
            commands.queue(|_: &mut World| panic!("cursed"));
        }
    }
    let world = bank().with_actor("vault", |app: &mut App| _ = app.add_systems(Update, later));
    let mut world = world.recover_from_panics();
    for points in [1, 13, 2, 13, 666, 13, 4, 13] {
        world.send_to_actor(&vault("a"), put("a", points));
    }
    world.run_until(|world| world.actor_mailbox::<Put>(&vault("a")).is_empty());
    assert_eq!(balance(&mut world, "a"), 7);
    let dead = world.dead_letters::<Put>();
    assert_eq!(
        Vec::from_iter(dead.iter().map(|it| it.0.points)),
        [13, 13, 13, 13, 666]
    );
    assert!(
        dead[0].1.contains("unlucky") && dead[4].1.contains("cursed"),
        "{dead:?}"
    );
}

#[test]
fn a_letter_that_makes_a_characters_world_panic_is_set_aside() {
    fn read(mut letters: MessageReader<Letter<Award>>, mut scores: Query<&mut Score>) {
        for letter in letters.read() {
            scores.get_mut(letter.reader).unwrap().points += 12 / letter.points;
        }
    }
    let reader = plugin("reader", |app| {
        _ = app.accept_letters::<Award>().add_systems(Update, read)
    });
    let (mut world, ada) = scored().with_spec(reader).recover_from_panics().with_ada();
    for points in [4, 0, 6] {
        world.grant(ada, Award { points });
    }
    world.run_until(|world| world.mailbox::<Award>(ada).is_empty());
    assert_eq!((points(&world, ada), world.panics().len()), (5, 1));
    assert_eq!(world.dead_letters::<Award>()[0].0.points, 0);
}
