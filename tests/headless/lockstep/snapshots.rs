//! Catching up, and where snapshots come from.

use evershard::lockstep::{EndCause, ResyncCause, Simulation};
use evershard_protocol::lockstep::proto::{
    LockstepSnapshotPart, LockstepSnapshotWanted, LockstepSync,
};

use super::table::*;

#[test]
fn a_late_player_catches_up_from_a_snapshot_and_the_frames_since() {
    for plugin in [relay(), refereed()] {
        let mut table = Table::new(plugin, 2);
        table.submit(0, GROW);
        for input in 0..105 {
            table.submit(1, &[input]);
            table.run(1);
        }

        let late = table.enter();
        table.seat(late);
        table.run(2);
        table.submit(late, &[1]);

        table.assert_agreement();
        assert_eq!(table.seats[late].resyncs(), [(100, ResyncCause::NewMatch)]);
        assert_eq!(table.seats[late].state().inputs.len(), 106);
        assert_eq!(table.desyncs, []);
    }
}

#[test]
fn a_resuming_client_gets_frames_alone_unless_the_log_has_moved_on() {
    let mut table = Table::new(refereed(), 2);
    let bob = table.seats[1].player;
    let resyncs_after = |table: &mut Table, ticks, input| {
        table.submit(1, &[input]);
        table.run(1);
        table.world.disconnect(bob);
        table.submit(1, &[input + 1]);
        table.run(ticks);
        table.world.resume(bob).unwrap();
        table.assert_agreement();
        table.seats[1].causes().split_off(1)
    };

    assert_eq!(resyncs_after(&mut table, 20, 1), []);
    assert_eq!(resyncs_after(&mut table, 100, 3), [ResyncCause::Behind]);
    assert_eq!(table.seats[0].state().inputs_of(1), [1, 2, 3, 4]);
}

#[test]
fn a_player_that_logs_in_again_has_its_seat() {
    let mut table = Table::new(relay(), 2);
    table.submit(1, &[1]);
    table.run(5);
    let bob = table.seats.pop().unwrap();
    table.world.log_out(bob.player);

    table.enter();
    table.run(2);
    table.submit(1, &[2]);

    table.assert_agreement();
    assert_eq!(table.seats[0].state().inputs_of(1), [1, 2]);
}

#[test]
fn a_forged_or_withheld_snapshot_is_passed_over_for_another_player_s() {
    for forges in [true, false] {
        let mut table = Table::new(relay(), 3);
        let mallory = table.seats[0].player;
        table.run_until(|table| table.seats[0].follower.frame() == 20);
        table.seats[0].is_stalled = true;
        table.run(1);
        let [wanted] = table.world.rpcs::<LockstepSnapshotWanted>(mallory)[..] else {
            panic!("the first player is asked first");
        };
        assert_eq!(table.snapshot_frame(), 0);

        if forges {
            let forged = Journal::default();
            forged.corrupt(1);
            let (feed, frame, data) = (wanted.feed, wanted.frame, forged.save().into());
            let part = LockstepSnapshotPart { feed, frame, data };
            table.world.call(mallory, part);
        }
        table.run_until(|table| table.snapshot_frame() > 0);

        assert_eq!(table.snapshot_frame(), if forges { 20 } else { 120 });
        table.seats[0].is_stalled = false;
        table.enter();
        table.assert_agreement();
    }
}

#[test]
fn one_of_two_players_cannot_make_a_snapshot_alone_and_the_log_has_an_end() {
    let mut table = Table::new(relay().snapshot_patience(100), 2);
    table.seats[1].is_stalled = true;
    table.run(80);
    assert_eq!(table.snapshot_frame(), 0);

    table.seats[1].is_stalled = false;
    table.run_until(|table| table.snapshot_frame() == 80);

    table.seats[1].is_stalled = true;
    table.run(200);
    assert_eq!(table.ends, [EndCause::NoSnapshot]);
    assert_eq!(table.server().frame(), 80 + 20 + 100);
    let syncs = table.world.rpcs::<LockstepSync>(table.seats[1].player);
    assert_eq!(syncs.len(), 1);
}

#[test]
fn a_state_that_outgrows_a_snapshot_ends_a_refereed_match() {
    let mut table = Table::new(refereed(), 1);

    (0..11).for_each(|_| _ = table.submit(0, GROW));
    table.run(25);

    assert_eq!(table.ends, [EndCause::RefereeFailed]);
}
