use evershard::{Described, mail::*, prelude::*, testing::Player};

use crate::{
    protos::{Award, Awarded, Crate, Ping, Score},
    setup::*,
};

/// `Ping` mails that many of the caller's points to Bob, and a letter adds its points.
fn post() -> PluginSpec {
    fn send(
        mut calls: MessageReader<Call<Ping>>,
        mut scores: Query<&mut Score>,
        mut mail: Mail,
        mut rpcs: Rpcs,
    ) {
        for call in calls.read() {
            let points = call.number.into();
            match mail.send(call.caller, "bob", Award { points }) {
                Ok(()) => scores.get_mut(call.caller).unwrap().points -= points,
                Err(error) => rpcs.refuse(call, error.to_string()),
            }
        }
    }
    fn read(mut letters: MessageReader<Letter<Award>>, mut scores: Query<&mut Score>) {
        for letter in letters.read() {
            scores.get_mut(letter.reader).unwrap().points += letter.points;
        }
    }
    plugin("post", |app| {
        app.accept::<Ping>()
            .accept_letters::<Award>()
            .add_systems(Update, (send, read));
    })
}

/// Ada has 10 points, which are saved, and Bob has none.
fn two_players() -> (TestWorld, Player, Player) {
    let (mut world, ada, bob) = scored().with_spec(post()).with_ada_and_bob();
    world.insert(ada, Score { points: 10 });
    world.save();
    (world, ada, bob)
}

fn with_mail<T: 'static>(world: &mut TestWorld, send: impl FnOnce(&mut Mail) -> T) -> T {
    let mut state = bevy_ecs::system::SystemState::<Mail>::new(world.world_mut());
    send(&mut state.get_mut(world.world_mut()).unwrap())
}

#[test]
fn a_crash_at_any_tick_neither_loses_a_letter_nor_doubles_it() {
    let mut outcomes = std::collections::BTreeSet::new();
    for (ticks, store_is_down) in (1..30).flat_map(|ticks| [(ticks, false), (ticks, true)]) {
        let (mut world, ada, bob) = two_players();
        world.call(ada, Ping { number: 3 });
        world.run_ticks(ticks - 1);
        world.set_store_down(store_is_down);
        world.run_ticks(1);
        world.crash();
        world.set_store_down(false);
        world.run_for(SECOND * 2);
        outcomes.insert((points(&world, ada), points(&world, bob)));
    }
    assert_eq!(outcomes, [(7, 3), (10, 0)].into());
}

#[test]
fn a_letter_waits_for_its_reader_and_for_a_plugin_that_accepts_it() {
    let (mut world, ada, bob) = two_players();
    world.log_out(bob);
    world.call(ada, Ping { number: 3 });
    world.run_for(SECOND * 2);
    world.remove_plugin("post").unwrap();
    let bob = world.join("bob");
    world.run_for(SECOND * 2);
    assert_eq!(points(&world, bob), 0);
    assert_eq!(world.mailbox::<Award>(bob), [Award { points: 3 }]);

    world.add_plugin("post").unwrap();
    world.run_until(|world| points(world, bob) == 3);
    world.remove_plugin("post").unwrap();
    world.add_plugin("post").unwrap();
    world.run_for(SECOND * 2);
    assert_eq!(points(&world, bob), 3);
    assert_eq!(world.mailbox::<Award>(bob), vec![]);
}

#[test]
fn a_letter_says_where_it_comes_from() {
    let mut world =
        (scored().with_spec(post())).with_spec(listening_for::<Letter<Award>>("reader"));
    let (ada, bob) = (world.join("ada"), world.join("bob"));
    let (from, id) = (world.entity(ada), world.get::<Character>(bob).unwrap().id());
    with_mail(&mut world, |mail| {
        mail.send(from, id, Award { points: 1 }).unwrap();
        mail.send_from_server("BOB", Award { points: 2 }).unwrap();
        mail.send(from, "Eve", Award { points: 3 }).unwrap();
    });
    world.run_ticks(3);
    let [sent, prize, returned] = heard::<Letter<Award>>(&world) else {
        panic!("not three letters");
    };
    assert!(matches!(&sent.origin, LetterOrigin::Character { name, .. } if name == "ada"));
    assert_eq!(prize.reader, world.entity(bob));
    assert_eq!(&prize.origin, &LetterOrigin::Server);
    assert!(matches!(
        &returned.origin,
        LetterOrigin::Returned { to, cause: ReturnCause::NoSuchCharacter, .. } if to == "Eve"
    ));
    assert_eq!((points(&world, ada), points(&world, bob)), (3, 3));
}

#[test]
fn what_the_store_could_not_take_is_refused_at_once() {
    let (mut world, ada, _) = two_players();
    let (from, rock) = (world.entity(ada), world.spawn(()));
    let parcel = |bytes| inventory(vec![1; bytes]);
    with_mail(&mut world, |mail| {
        assert_eq!(mail.send(from, "b\0b", parcel(1)), Err(MailError::BadName));
        assert_eq!(mail.send(rock, "bob", parcel(1)), Err(MailError::NoSender));
        assert_eq!(
            mail.send(from, "bob", parcel(17_000)),
            Err(MailError::TooLarge)
        );
        let sent = (0..).map(|_| mail.send(from, "bob", parcel(16_000)));
        assert_eq!(
            sent.enumerate().find_map(|(n, it)| Some((n, it.err()?))),
            Some((262, MailError::Backlog))
        );
    });
}

#[test]
fn without_persistence_no_letter_leaves_or_is_taken() {
    let (mut world, ada, bob) = two_players();
    world.force_remove_plugin("persistence").unwrap();
    world.grant(bob, Award { points: 5 });
    let call = world.call(ada, Ping { number: 3 });
    world.run_for(SECOND * 6);
    assert!(refusal(&world, ada, call).contains("saves nothing"));
    assert_eq!(points(&world, bob), 0);
    assert_eq!(world.mailbox::<Award>(bob).len(), 1);
}

#[test]
fn a_world_that_accepts_no_letters_does_not_ask_for_them() {
    let commits_in_ten_seconds = |mut world: TestWorld| {
        world.join("ada");
        world.run_for(SECOND * 2);
        let before = world.commits();
        world.run_for(SECOND * 10);
        world.commits() - before
    };
    assert_eq!(commits_in_ten_seconds(TestWorld::new()), 2);
    let accepting = TestWorld::new().with_spec(post());
    assert_eq!(commits_in_ten_seconds(accepting), 10);
}

#[test]
fn a_letter_from_a_newer_build_holds_up_its_readers_later_ones_and_no_others() {
    #[derive(Clone, PartialEq, prost::Message)]
    struct NewerAward {
        #[prost(uint64, tag = "2")]
        gems: u64,
    }
    impl prost::Name for NewerAward {
        const NAME: &'static str = Award::NAME;
        const PACKAGE: &'static str = Award::PACKAGE;
    }
    impl Described for NewerAward {
        const DESCRIPTORS: &'static [u8] = Award::DESCRIPTORS;
    }
    let (mut world, ada, bob) = two_players();
    // Enough to fill an answer with their first letters.
    for player in world.join_many(256).into_iter().chain([bob]) {
        world.grant(player, NewerAward { gems: 7 });
    }
    world.grant(bob, Award { points: 2 });
    world.grant(ada, Award { points: 1 });
    world.run_for(SECOND * 3);
    assert_eq!((points(&world, ada), points(&world, bob)), (11, 0));
    assert_eq!(world.mailbox::<Award>(bob).len(), 2);
}

#[test]
fn what_is_posted_after_a_ticks_sections_are_saved_waits_for_the_sections_that_paid() {
    fn pay(
        mut calls: MessageReader<Call<Ping>>,
        mut scores: Query<&mut Score>,
        mut mail: Mail,
        mut rpcs: Rpcs,
    ) {
        for call in calls.read() {
            (mail.send(call.caller, "bob", Award { points: 3 })).unwrap();
            scores.get_mut(call.caller).unwrap().points -= 3;
            rpcs.send_durable(call.caller, Awarded { total: 7 });
        }
    }
    for phase in [Phase::Save, Phase::Replicate] {
        for (ticks, is_due) in (1..6).flat_map(|ticks| [(ticks, false), (ticks, true)]) {
            let late = plugin("late", move |app| {
                _ = app.accept::<Ping>().add_systems(phase, pay)
            });
            let (mut world, ada, bob) = scored().with_spec(late).with_ada_and_bob();
            world.insert(ada, Score { points: 10 });
            world.save();
            world.call(ada, Ping::default());
            if is_due {
                world.resource_mut::<WorldControl>().save_now();
            }
            world.run_ticks(ticks - 1);
            world.set_store_down(true);
            world.run_ticks(1);
            let told = world.rpcs::<Awarded>(ada).len();
            world.crash();
            let (left, posted) = (points(&world, ada), world.mailbox::<Award>(bob).len());
            assert_eq!(left + 3 * posted as u64, 10, "{phase:?}, {ticks}");
            assert!(told <= posted, "{phase:?}, {ticks}");
            if ticks == 5 {
                assert_eq!((posted, told), (1, 1));
            }
        }
    }
}

#[test]
fn a_refund_as_a_character_is_despawned_is_saved_with_the_end_of_what_it_refunds() {
    fn refund(
        _: On<Remove<Character>>,
        stakes: Query<Entity, With<Crate>>,
        mut mail: Mail,
        mut commands: Commands,
    ) {
        for stake in &stakes {
            mail.send_from_server("bob", Award { points: 1 }).unwrap();
            commands.entity(stake).insert(Crate { size: 0 });
        }
    }
    let mut outcomes = std::collections::BTreeSet::new();
    for ticks in 1..5 {
        let stakes = plugin("stakes", |app| {
            _ = app.persist::<Crate>("crate").add_observer(refund)
        });
        let (mut world, ada, bob) = TestWorld::new().with_spec(stakes).with_ada_and_bob();
        world.spawn(Crate { size: 1 });
        world.save();
        let entity = world.entity(ada);
        world.resource_mut::<WorldControl>().kick(entity, "bye");
        world.run_ticks(ticks);
        world.crash();
        outcomes.insert((
            world.all::<Crate>()[0].1.size,
            world.mailbox::<Award>(bob).len(),
        ));
    }
    assert_eq!(outcomes, [(0, 1), (1, 0)].into());
}

#[test]
fn a_character_with_too_many_letters_back_sends_no_more_until_it_reads_them() {
    let (mut world, ada, _) = two_players();
    world.remove_plugin("post").unwrap();
    let send = |world: &mut TestWorld, player| {
        let from = world.entity(player);
        with_mail(world, |mail| mail.send(from, "nobody", Award::default()))
    };
    (0..1000).for_each(|_| send(&mut world, ada).unwrap());
    world.save();
    assert_eq!(send(&mut world, ada), Err(MailError::TooManyReturned));
    world.log_out(ada);
    let ada = world.join("ada");
    assert_eq!(send(&mut world, ada), Err(MailError::TooManyReturned));

    world.add_plugin("post").unwrap();
    world.run_until(|world| world.mailbox::<Award>(ada).is_empty());
    assert_eq!(send(&mut world, ada), Ok(()));
}
