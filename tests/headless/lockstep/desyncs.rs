//! Clients whose states come apart.

use evershard::{
    CharacterId,
    lockstep::{EndCause, ResyncCause, Step},
};

use super::test_match::*;

/// Returns the first frame whose hash is wrong.
fn corrupt(game: &TestMatch, index: usize) -> u64 {
    game.members[index].state().corrupt(index as u64 + 1);
    game.members[index].follower.frame() + 1
}

#[track_caller]
fn assert_one_desync(game: &TestMatch, frame: u64, odd: &[usize], outvoted: bool) {
    let odd: Vec<CharacterId> = odd.iter().map(|&index| game.id(index)).collect();
    let told = (game.desyncs.iter()).map(|it| (it.frame, it.odd.clone(), it.outvoted));
    assert_eq!(Vec::from_iter(told), [(frame, odd.clone(), outvoted)]);
    let step = Step::Desync {
        frame,
        odd,
        outvoted,
    };
    for seat in game.members.iter().filter(|seat| !seat.is_stalled) {
        assert!(seat.steps.contains(&step), "{:?}", seat.steps);
    }
}

#[test]
fn the_odd_one_out_is_named_with_its_first_frame_and_then_resynced() {
    for (plugin, players) in [(relay(), 3), (refereed(), 2), (refereed(), 1)] {
        let (mut game, odd) = (TestMatch::new(plugin, players), players - 1);
        (0..players).for_each(|index| game.set_link(index, lossy(), lossy()));
        game.run(25);

        let frame = corrupt(&game, odd);
        game.run(100);

        assert_one_desync(&game, frame, &[odd], true);
        let causes = [ResyncCause::NewMatch, ResyncCause::Desync];
        assert_eq!(game.members[odd].causes(), causes);
        game.assert_agreement();
    }
}

#[test]
fn the_referee_is_right_even_against_all_the_players() {
    let mut game = TestMatch::new(refereed(), 2);

    (game.members.iter()).for_each(|seat| seat.state().corrupt(1));
    let frame = game.server().frame() + 1;
    game.run(40);

    assert_one_desync(&game, frame, &[0, 1], true);
    game.assert_agreement();
}

#[test]
fn with_no_majority_nobody_s_state_is_taken_and_the_match_ends() {
    let mut game = TestMatch::new(relay(), 2);

    let frame = corrupt(&game, 1);
    game.run(40);

    assert_one_desync(&game, frame, &[0, 1], false);
    assert_eq!(game.ends, [EndCause::Disagreed]);
    assert_eq!(game.snapshot_frame(), 0);
}

#[test]
fn two_who_differ_wait_a_while_for_the_third() {
    for returns in [true, false] {
        let mut game = TestMatch::new(relay(), 3);
        game.members[2].is_stalled = true;
        let frame = corrupt(&game, 0);
        game.run(100);
        assert_eq!(game.desyncs, []);

        game.members[2].is_stalled = !returns;
        game.run(120);

        let odd: &[usize] = if returns { &[0] } else { &[0, 1] };
        assert_one_desync(&game, frame, odd, returns);
        assert_eq!(game.server().is_running(), returns);
    }
}

#[test]
fn those_who_watch_are_checked_and_have_no_vote() {
    let mut game = TestMatch::new(relay(), 1);
    let watchers = [game.enter(), game.enter()];
    game.run(3);

    let frame = game.server().frame() + 1;
    (game.members[1..].iter()).for_each(|seat| seat.state().corrupt(1));
    game.run(40);

    assert_one_desync(&game, frame, &watchers, true);
    game.assert_agreement();
}
