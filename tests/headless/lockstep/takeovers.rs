//! A match whose world goes back to its last commit.

use evershard::{
    lockstep::{ResyncCause, Step},
    prelude::*,
};

use super::test_match::*;

const ROLLED_BACK: [ResyncCause; 2] = [ResyncCause::NewMatch, ResyncCause::RolledBack];

#[test]
fn a_client_that_ran_lost_frames_is_resynced_even_once_the_new_server_has_passed_them() {
    for plugin in [relay(), refereed()] {
        let mut game = TestMatch::new(plugin, 3);
        game.submit(0, &[1]);
        game.run(25);
        game.world.save();
        game.world.set_store_down(true);
        game.submit(0, &[2]);
        game.run(6);
        assert_eq!(game.members[2].state().inputs_of(0), [1, 2]);

        game.members[2].is_stalled = true;
        game.world.crash();
        game.world.set_store_down(false);
        game.run(2);
        game.submit(0, &[3]);
        game.run(12);
        assert!(game.server().frame() > game.members[2].follower.frame());
        game.members[2].is_stalled = false;

        game.assert_agreement();
        for seat in &game.members {
            assert_eq!(seat.causes(), ROLLED_BACK);
            assert_eq!(seat.state().inputs_of(0), [1, 3]);
        }
        assert_eq!(game.desyncs, []);
    }
}

#[test]
fn lost_frames_that_had_arrived_are_not_run() {
    let mut game = TestMatch::new(relay(), 2);
    game.world.set_store_down(true);
    game.members[1].is_stalled = true;
    game.submit(0, &[1]);
    game.run(6);

    game.world.crash();

    let seat = &mut game.members[1];
    assert_eq!(game.world.follow(seat.player, &mut seat.follower), []);
    assert!(seat.follower.frames_ready() >= 6);
    seat.is_stalled = false;
    game.assert_agreement();
    assert_eq!(game.members[1].state().inputs, []);
}

#[test]
fn a_client_that_ran_only_saved_frames_goes_on_and_its_input_is_not_run_twice() {
    let mut game = TestMatch::new(refereed(), 2);
    game.set_link(1, <_>::default(), dead());
    game.submit(1, &[1]);
    game.run(6);
    game.world.save();
    game.set_link(1, <_>::default(), <_>::default());

    game.world.crash();

    game.assert_agreement();
    assert_eq!(game.members[1].causes(), [ResyncCause::NewMatch]);
    assert_eq!(game.members[1].state().inputs_of(1), [1]);
}

#[test]
fn an_end_or_a_start_that_was_not_saved_is_taken_back() {
    let mut game = TestMatch::new(refereed(), 1);
    game.world.set_store_down(true);
    game.lockstep().end();
    game.run(3);
    game.world.crash();
    game.assert_agreement();
    assert!(game.server().is_running());
    assert_eq!(game.members[0].causes(), ROLLED_BACK);

    let mut game = TestMatch::empty(TestWorld::new().with(relay()));
    game.enter();
    game.world.save();
    game.world.set_store_down(true);
    game.lockstep().start(b"[0,{},[],0,0]").unwrap();
    game.run(3);
    assert!(game.members[0].follower.state().is_some());
    game.world.crash();
    game.run(3);
    let last = game.members[0].steps.last();
    assert!(matches!(last, Some(Step::NoMatch { .. })));
}

#[test]
fn the_result_of_a_match_is_agreed_again_if_only_its_end_was_saved() {
    let mut game = TestMatch::new(relay(), 2);
    game.lockstep().end();
    game.world.save();
    game.world.set_store_down(true);
    game.run(10);

    game.world.crash();

    assert_eq!(game.snapshot_frame(), 0);
    game.run_until(|game| game.snapshot_frame() == game.server().frame());
    assert!(!game.server().is_running());
}

#[test]
fn a_match_goes_on_when_its_plugin_returns() {
    let mut game = TestMatch::new(refereed(), 2);
    game.submit(0, &[1]);
    game.run(30);

    game.world.remove_plugin("lockstep").unwrap();
    game.run(5);
    game.world.add_plugin("lockstep").unwrap();
    game.submit(0, &[2]);

    game.assert_agreement();
    assert_eq!(game.members[1].causes(), [ResyncCause::NewMatch]);
    assert_eq!(game.members[1].state().inputs_of(0), [1, 2]);
}

#[test]
fn through_crashes_and_resumes_on_bad_links_all_agree_and_no_input_is_run_twice() {
    for seed in 0..8 {
        let plugin = if seed % 2 == 0 { relay() } else { refereed() };
        let mut game = TestMatch::in_world(TestWorld::new().seed(seed).with(plugin), 3);
        (0..3).for_each(|index| game.set_link(index, lossy(), lossy()));
        let mut random = fastrand::Rng::with_seed(seed);

        for input in 0..200 {
            let seat = &mut game.members[random.usize(..3)];
            let _too_many = seat.follower.submit(&[input]);
            match random.u32(..60) {
                0 | 1 => game.world.crash(),
                2 => {
                    game.world.disconnect(seat.player);
                    game.world.resume(seat.player).unwrap();
                }
                3 | 4 => seat.is_stalled ^= true,
                _ => {}
            }
            game.run(1);
        }

        (game.members.iter_mut()).for_each(|seat| seat.is_stalled = false);
        game.run(30);
        game.assert_agreement();
        assert_eq!(game.desyncs, [], "seed {seed}");
        for seat in 0..3 {
            let inputs = game.members[0].state().inputs_of(seat);
            assert!(inputs.len() > 10 && inputs.is_sorted_by(|a, b| a < b));
        }
    }
}
