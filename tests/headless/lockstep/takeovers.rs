//! A match whose world goes back to its last commit.

use evershard::{
    lockstep::{ResyncCause, Step},
    prelude::*,
};

use super::table::*;

const ROLLED_BACK: [ResyncCause; 2] = [ResyncCause::NewMatch, ResyncCause::RolledBack];

#[test]
fn a_client_that_ran_lost_frames_is_resynced_even_once_the_new_server_has_passed_them() {
    for plugin in [relay(), refereed()] {
        let mut table = Table::new(plugin, 3);
        table.submit(0, &[1]);
        table.run(25);
        table.world.save();
        table.world.set_store_down(true);
        table.submit(0, &[2]);
        table.run(6);
        assert_eq!(table.seats[2].state().inputs_of(0), [1, 2]);

        table.seats[2].is_stalled = true;
        table.world.crash();
        table.world.set_store_down(false);
        table.run(2);
        table.submit(0, &[3]);
        table.run(12);
        assert!(table.server().frame() > table.seats[2].follower.frame());
        table.seats[2].is_stalled = false;

        table.assert_agreement();
        for seat in &table.seats {
            assert_eq!(seat.causes(), ROLLED_BACK);
            assert_eq!(seat.state().inputs_of(0), [1, 3]);
        }
        assert_eq!(table.desyncs, []);
    }
}

#[test]
fn lost_frames_that_had_arrived_are_not_run() {
    let mut table = Table::new(relay(), 2);
    table.world.set_store_down(true);
    table.seats[1].is_stalled = true;
    table.submit(0, &[1]);
    table.run(6);

    table.world.crash();

    let seat = &mut table.seats[1];
    assert_eq!(table.world.follow(seat.player, &mut seat.follower), []);
    assert!(seat.follower.frames_ready() >= 6);
    seat.is_stalled = false;
    table.assert_agreement();
    assert_eq!(table.seats[1].state().inputs, []);
}

#[test]
fn a_client_that_ran_only_saved_frames_goes_on_and_its_input_is_not_run_twice() {
    let mut table = Table::new(refereed(), 2);
    table.set_link(1, <_>::default(), dead());
    table.submit(1, &[1]);
    table.run(6);
    table.world.save();
    table.set_link(1, <_>::default(), <_>::default());

    table.world.crash();

    table.assert_agreement();
    assert_eq!(table.seats[1].causes(), [ResyncCause::NewMatch]);
    assert_eq!(table.seats[1].state().inputs_of(1), [1]);
}

#[test]
fn an_end_or_a_start_that_was_not_saved_is_taken_back() {
    let mut table = Table::new(refereed(), 1);
    table.world.set_store_down(true);
    table.lockstep().end();
    table.run(3);
    table.world.crash();
    table.assert_agreement();
    assert!(table.server().is_running());
    assert_eq!(table.seats[0].causes(), ROLLED_BACK);

    let mut table = Table::empty(TestWorld::new().with(relay()));
    table.enter();
    table.world.save();
    table.world.set_store_down(true);
    table.lockstep().start(b"[0,{},[],0,0]").unwrap();
    table.run(3);
    assert!(table.seats[0].follower.state().is_some());
    table.world.crash();
    table.run(3);
    let last = table.seats[0].news.last();
    assert!(matches!(last, Some(Step::NoMatch { .. })));
}

#[test]
fn the_result_of_a_match_is_agreed_again_if_only_its_end_was_saved() {
    let mut table = Table::new(relay(), 2);
    table.lockstep().end();
    table.world.save();
    table.world.set_store_down(true);
    table.run(10);

    table.world.crash();

    assert_eq!(table.snapshot_frame(), 0);
    table.run_until(|table| table.snapshot_frame() == table.server().frame());
    assert!(!table.server().is_running());
}

#[test]
fn a_match_goes_on_when_its_plugin_returns() {
    let mut table = Table::new(refereed(), 2);
    table.submit(0, &[1]);
    table.run(30);

    table.world.remove_plugin("lockstep").unwrap();
    table.run(5);
    table.world.add_plugin("lockstep").unwrap();
    table.submit(0, &[2]);

    table.assert_agreement();
    assert_eq!(table.seats[1].causes(), [ResyncCause::NewMatch]);
    assert_eq!(table.seats[1].state().inputs_of(0), [1, 2]);
}

#[test]
fn through_crashes_and_resumes_on_bad_links_all_agree_and_no_input_is_run_twice() {
    for seed in 0..8 {
        let plugin = if seed % 2 == 0 { relay() } else { refereed() };
        let mut table = Table::in_world(TestWorld::new().seed(seed).with(plugin), 3);
        (0..3).for_each(|index| table.set_link(index, lossy(), lossy()));
        let mut random = fastrand::Rng::with_seed(seed);

        for input in 0..200 {
            let seat = &mut table.seats[random.usize(..3)];
            let _too_many = seat.follower.submit(&[input]);
            match random.u32(..60) {
                0 | 1 => table.world.crash(),
                2 => {
                    table.world.disconnect(seat.player);
                    table.world.resume(seat.player).unwrap();
                }
                3 | 4 => seat.is_stalled ^= true,
                _ => {}
            }
            table.run(1);
        }

        (table.seats.iter_mut()).for_each(|seat| seat.is_stalled = false);
        table.run(30);
        table.assert_agreement();
        assert_eq!(table.desyncs, [], "seed {seed}");
        for seat in 0..3 {
            let inputs = table.seats[0].state().inputs_of(seat);
            assert!(inputs.len() > 10 && inputs.is_sorted_by(|a, b| a < b));
        }
    }
}
