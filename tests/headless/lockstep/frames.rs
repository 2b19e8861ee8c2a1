//! Inputs into frames, and frames to clients.

use std::time::Duration;

use evershard::{
    CharacterId,
    client::Impairment,
    lockstep::{EndCause, InputRefused, LockstepError, ResyncCause, Simulation, Step},
    prelude::*,
};
use evershard_protocol::lockstep::proto::{
    Input, LockstepBacklog, LockstepFollow, LockstepReport, LockstepSnapshotPart, LockstepSync,
};

use super::test_match::*;

#[test]
fn an_input_is_in_the_frame_that_the_delay_names_for_near_and_far_alike() {
    let mut game = TestMatch::new(relay().input_delay(6), 2);
    let far = Impairment::default().latency(Duration::from_millis(100));
    game.set_link(1, far, far);
    game.run(10);

    let seen = [0, 1].map(|index| game.members[index].follower.frame());
    let frames = [0, 1].map(|index| game.submit(index, &[7]));

    assert_eq!(frames, seen.map(|frame| frame + 6));
    game.run(10);
    game.assert_agreement();
    let inputs = &game.members[0].state().inputs;
    assert_eq!(*inputs, [(frames[1], 1, 7), (frames[0], 0, 7)]);
}

#[test]
fn a_slow_player_holds_nobody_up_and_its_inputs_come_late_but_once() {
    let mut game = TestMatch::new(relay(), 2);
    game.set_link(1, dead(), Impairment::default());
    let start = game.members[0].follower.frame();

    for input in 0..10 {
        game.submit(1, &[input]);
        game.run(1);
    }

    assert_eq!(game.members[0].follower.frame(), start + 10);
    assert_eq!(game.members[0].state().inputs, []);
    game.assert_agreement();
    assert_eq!(game.members[0].state().inputs_of(1), Vec::from_iter(0..10));
}

#[test]
fn the_next_packet_makes_up_for_a_lost_one_either_way() {
    let mut game = TestMatch::new(relay(), 1);
    let frame = game.submit(0, &[1]);

    game.set_link(0, dead(), Impairment::default());
    game.run(1);
    game.set_link(0, Impairment::default(), dead());
    game.run(1);
    assert_eq!(game.members[0].follower.frame() + 1, game.server().frame());
    game.set_link(0, Impairment::default(), Impairment::default());
    game.run(1);

    assert_eq!(game.members[0].follower.frame(), game.server().frame());
    assert_eq!(game.members[0].state().inputs, [(frame, 0, 1)]);
}

#[test]
fn on_bad_links_every_input_of_any_size_is_run_once_and_in_order() {
    for (seed, plugin) in [(1, relay()), (2, refereed())] {
        let mut game = TestMatch::in_world(TestWorld::new().seed(seed).with(plugin), 6);
        (0..6).for_each(|index| game.set_link(index, lossy(), lossy()));

        for input in 0..60 {
            let size = if input % 10 == 0 { 512 } else { 8 };
            (0..6).for_each(|index| _ = game.submit(index, &vec![input; size]));
            game.run(2);
        }

        game.run_until(|game| game.members[0].state().inputs.len() == 6 * 60);
        game.assert_agreement();
        for (seat, number) in game.members.iter().zip(0..) {
            assert_eq!(seat.state().inputs_of(number), Vec::from_iter(0..60));
            assert_eq!(seat.causes(), [ResyncCause::NewMatch]);
        }
        assert_eq!(game.desyncs, []);
    }
}

#[test]
fn a_client_that_answers_nothing_gets_its_frames_reliably() {
    let mut game = TestMatch::new(refereed(), 2);
    game.members[1].is_stalled = true;

    game.run(150);

    let backlogs = game.world.rpcs::<LockstepBacklog>(game.members[1].player);
    assert_eq!(backlogs.len(), 3);
    game.members[1].is_stalled = false;
    game.assert_agreement();
    assert_eq!(game.members[1].hashes, game.members[0].hashes);
}

#[test]
fn seats_come_and_go_in_frames_and_a_watcher_has_no_input() {
    let mut game = TestMatch::new(relay(), 2);
    let late = game.enter();
    game.run(3);
    let refused = game.members[late].follower.submit(&[1]);
    assert_eq!(refused, Err(InputRefused::NoSeat));

    game.submit(0, &[1]);
    let leaver = game.id(0);
    game.lockstep().remove_player(leaver);
    game.seat(late);
    game.run(2);
    game.submit(late, &[2]);

    game.assert_agreement();
    let seats = game.members.iter().map(|seat| seat.follower.seat());
    assert_eq!(Vec::from_iter(seats), [None, Some(1), Some(0)]);
    assert_eq!(game.members[0].state().seats[&0], "player2");
    assert_eq!(game.members[0].state().inputs_of(0), [2]);
}

#[test]
fn clients_wait_for_a_match_run_it_to_its_end_and_follow_the_next() {
    let mut game = TestMatch::empty(TestWorld::new().with(relay()));
    game.enter();
    game.run(3);
    assert!(matches!(game.members[0].steps[..], [Step::NoMatch { .. }]));

    for round in 0..2 {
        game.lockstep().start(&Journal::default().save()).unwrap();
        game.seat(0);
        game.run(5);
        game.submit(0, &[round]);
        game.run(5);
        game.lockstep().end();
        game.run(10);

        let (frame, cause) = (11, EndCause::Finished);
        let last = game.members[0].steps.last();
        assert_eq!(last, Some(&Step::Ended { frame, cause }));
        let (agreed, result) = game.server().snapshot().unwrap();
        let result = Journal::load(result).unwrap();
        assert_eq!((agreed, result.inputs_of(0)), (frame, vec![round]));
    }

    assert_eq!(game.ends, [EndCause::Finished; 2]);
    assert_eq!(game.members[0].resyncs(), [(0, ResyncCause::NewMatch); 2]);
    let late = game.enter();
    game.run(3);
    let steps = &game.members[late].steps;
    assert!(matches!(steps[..], [_, Step::Ended { frame: 11, .. }]));
}

#[test]
fn what_cannot_be_done_is_refused_with_the_cause() {
    let mut game = TestMatch::new(refereed(), 1);
    let follower = &mut game.members[0].follower;
    assert_eq!(follower.submit(&[0; 513]), Err(InputRefused::TooLarge(513)));
    (0..64).for_each(|_| _ = follower.submit(&[0]).unwrap());
    assert_eq!(follower.submit(&[0]), Err(InputRefused::TooMany));

    let mut lockstep = game.lockstep();
    let huge = lockstep.start(&vec![0; 2 << 20]);
    assert_eq!(huge, Err(LockstepError::StateTooLarge(2 << 20)));
    assert!(matches!(
        lockstep.start(b"?"),
        Err(LockstepError::Unreadable(_))
    ));
    let mut add = |id, data: &[u8]| lockstep.add_player(CharacterId(id), data);
    assert_eq!(add(100, &[0; 513]), Err(LockstepError::DataTooLarge(513)));
    (100..163).for_each(|id| _ = add(id, &[b'x'; 100]).unwrap());
    assert_eq!(add(200, &[]), Err(LockstepError::Full));

    game.run_until(|game| game.members[0].state().inputs.len() == 64);
    assert_eq!(game.members[0].state().seats.len(), 64);
    game.lockstep().end();
    let late = game.lockstep().add_player(CharacterId(200), &[]);
    assert_eq!(late, Err(LockstepError::NotRunning));
}

#[test]
fn a_client_is_told_if_the_world_has_no_lockstep_or_the_state_is_unreadable() {
    let mut game = TestMatch::empty(TestWorld::new());
    game.enter();
    game.run(2);
    let steps = &game.members[0].steps;
    assert!(matches!(&steps[..], [Step::NoMatch { reason }] if reason.contains("LockstepFollow")));

    let mut game = TestMatch::new(relay(), 1);
    game.lockstep().start(b"?").unwrap();
    game.run(5);
    let last = game.members[0].steps.last();
    assert!(matches!(last, Some(Step::Failed { .. })));
    assert!(game.members[0].follower.state().is_none());
    game.lockstep().start(&Journal::default().save()).unwrap();
    game.assert_agreement();
}

#[test]
fn a_player_that_sends_nonsense_or_too_much_harms_nobody_else() {
    let mut game = TestMatch::new(relay(), 3);
    game.submit(0, GROW);
    game.run_until(|game| game.snapshot_frame() > 0);
    game.members[2].is_stalled = true;
    let (mallory, numbers) = (game.members[2].player, [0, 1, 30, u64::MAX - 1, u64::MAX]);
    let input = |frame, size| Input {
        frame,
        data: vec![9; size].into(),
    };

    for tick in 0..60 {
        let [a, b, c] = [1, 5, 25].map(|every| numbers[tick / every % 5]);
        let report = LockstepReport {
            feed: 1,
            received: a,
            first_input: if tick < 50 { tick as u64 * 2 + 1 } else { a },
            inputs: vec![input(c, 520), input(b, 400)],
            first_hash: b,
            hashes: vec![a; 3],
        };
        let follow = LockstepFollow {
            feed: 1,
            match_id: a,
            frame: b,
            history: c,
        };
        let (feed, frame, data) = (1, a, vec![0; 40_000].into());
        let part = LockstepSnapshotPart { feed, frame, data };
        game.world.call(mallory, report);
        match tick {
            ..30 => game.world.call(mallory, part),
            _ => game.world.call(mallory, follow),
        };
        let frame = game.submit(0, &[tick as u8]);
        game.run(1);
        let inputs = &game.members[1].state().inputs;
        let on_time = (frame - 2, 0, (tick as u8).wrapping_sub(2));
        assert!(tick < 2 || inputs.contains(&on_time));
    }

    assert!((1..=12).contains(&game.members[0].state().inputs_of(2).len()));
    assert!(game.world.rpcs::<LockstepSync>(mallory).len() <= 6);
    assert!(game.server().is_running());
    game.members.pop();
    game.assert_agreement();
}
