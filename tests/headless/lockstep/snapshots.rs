//! Catching up, and where snapshots come from.

use evershard::lockstep::{EndCause, ResyncCause, Simulation};
use evershard_protocol::lockstep::proto::{
    LockstepSnapshotPart, LockstepSnapshotWanted, LockstepSync,
};

use super::test_match::*;

#[test]
fn a_late_player_catches_up_from_a_snapshot_and_the_frames_since() {
    for plugin in [relay(), refereed()] {
        let mut game = TestMatch::new(plugin, 2);
        game.submit(0, GROW);
        for input in 0..105 {
            game.submit(1, &[input]);
            game.run(1);
        }

        let late = game.enter();
        game.seat(late);
        game.run(2);
        game.submit(late, &[1]);

        game.assert_agreement();
        assert_eq!(game.members[late].resyncs(), [(100, ResyncCause::NewMatch)]);
        assert_eq!(game.members[late].state().inputs.len(), 106);
        assert_eq!(game.desyncs, []);
    }
}

#[test]
fn a_resuming_client_gets_frames_alone_unless_the_log_has_moved_on() {
    let mut game = TestMatch::new(refereed(), 2);
    let bob = game.members[1].player;
    let resyncs_after = |game: &mut TestMatch, ticks, input| {
        game.submit(1, &[input]);
        game.run(1);
        game.world.disconnect(bob);
        game.submit(1, &[input + 1]);
        game.run(ticks);
        game.world.resume(bob).unwrap();
        game.assert_agreement();
        game.members[1].causes().split_off(1)
    };

    assert_eq!(resyncs_after(&mut game, 20, 1), []);
    assert_eq!(resyncs_after(&mut game, 100, 3), [ResyncCause::Behind]);
    assert_eq!(game.members[0].state().inputs_of(1), [1, 2, 3, 4]);
}

#[test]
fn a_player_that_logs_in_again_has_its_seat() {
    let mut game = TestMatch::new(relay(), 2);
    game.submit(1, &[1]);
    game.run(5);
    let bob = game.members.pop().unwrap();
    game.world.log_out(bob.player);

    game.enter();
    game.run(2);
    game.submit(1, &[2]);

    game.assert_agreement();
    assert_eq!(game.members[0].state().inputs_of(1), [1, 2]);
}

#[test]
fn a_forged_or_withheld_snapshot_is_passed_over_for_another_player_s() {
    for forges in [true, false] {
        let mut game = TestMatch::new(relay(), 3);
        let mallory = game.members[0].player;
        game.run_until(|game| game.members[0].follower.frame() == 20);
        game.members[0].is_stalled = true;
        game.run(1);
        let [wanted] = game.world.rpcs::<LockstepSnapshotWanted>(mallory)[..] else {
            panic!("the first player is asked first");
        };
        assert_eq!(game.snapshot_frame(), 0);

        if forges {
            let forged = Journal::default();
            forged.corrupt(1);
            let (feed, frame, data) = (wanted.feed, wanted.frame, forged.save().into());
            let part = LockstepSnapshotPart { feed, frame, data };
            game.world.call(mallory, part);
        }
        game.run_until(|game| game.snapshot_frame() > 0);

        assert_eq!(game.snapshot_frame(), if forges { 20 } else { 120 });
        game.members[0].is_stalled = false;
        game.enter();
        game.assert_agreement();
    }
}

#[test]
fn one_of_two_players_cannot_make_a_snapshot_alone_and_the_log_has_an_end() {
    let mut game = TestMatch::new(relay().snapshot_patience(100), 2);
    game.members[1].is_stalled = true;
    game.run(80);
    assert_eq!(game.snapshot_frame(), 0);

    game.members[1].is_stalled = false;
    game.run_until(|game| game.snapshot_frame() == 80);

    game.members[1].is_stalled = true;
    game.run(200);
    assert_eq!(game.ends, [EndCause::NoSnapshot]);
    assert_eq!(game.server().frame(), 80 + 20 + 100);
    let syncs = game.world.rpcs::<LockstepSync>(game.members[1].player);
    assert_eq!(syncs.len(), 1);
}

#[test]
fn a_state_that_outgrows_a_snapshot_ends_a_refereed_match() {
    let mut game = TestMatch::new(refereed(), 1);

    (0..11).for_each(|_| _ = game.submit(0, GROW));
    game.run(25);

    assert_eq!(game.ends, [EndCause::RefereeFailed]);
}
