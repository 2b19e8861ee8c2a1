use evershard::{Described, Player, mail::*, prelude::*};

use crate::{
    protos::{Award, Inventory, Ping, Score},
    scene::*,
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
    let mut world = TestWorld::new().with_spec(scoring()).with_spec(post());
    let (ada, bob) = (world.join("ada"), world.join("bob"));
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
    assert_eq!(
        (points(&world, bob), world.mailbox(bob)),
        (0, vec![Award { points: 3 }])
    );

    world.add_plugin("post").unwrap();
    world.run_until(|world| points(world, bob) == 3);
    world.remove_plugin("post").unwrap();
    world.add_plugin("post").unwrap();
    world.run_for(SECOND * 2);
    assert_eq!(
        (points(&world, bob), world.mailbox::<Award>(bob)),
        (3, vec![])
    );
}

#[test]
fn a_letter_says_where_it_comes_from() {
    let mut world = (TestWorld::new().with_spec(scoring()).with_spec(post()))
        .with_spec(listening_for::<Letter<Award>>("reader"));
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
    assert_eq!(
        (prize.reader, &prize.origin),
        (world.entity(bob), &LetterOrigin::Server)
    );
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
    let parcel = |bytes| Inventory {
        items: vec![1; bytes],
    };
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
    assert_eq!(
        (points(&world, bob), world.mailbox::<Award>(bob).len()),
        (0, 1)
    );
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
    assert_eq!(
        commits_in_ten_seconds(TestWorld::new().with_spec(post())),
        10
    );
}

#[test]
fn a_letter_from_a_newer_build_waits_and_holds_up_no_other() {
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
    let (mut world, _, bob) = two_players();
    world.grant(bob, NewerAward { gems: 7 });
    world.grant(bob, Award { points: 2 });
    world.run_for(SECOND * 3);
    assert_eq!(points(&world, bob), 2);
    assert_eq!(world.mailbox::<NewerAward>(bob), [NewerAward { gems: 7 }]);
}
