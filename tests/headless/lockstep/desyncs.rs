//! Clients whose states come apart.

use evershard::{
    CharacterId,
    lockstep::{EndCause, ResyncCause, Step},
};

use super::table::*;

/// Returns the first frame whose hash is wrong.
fn corrupt(table: &Table, index: usize) -> u64 {
    table.seats[index].state().corrupt(index as u64 + 1);
    table.seats[index].follower.frame() + 1
}

#[track_caller]
fn assert_one_desync(table: &Table, frame: u64, odd: &[usize], outvoted: bool) {
    let odd: Vec<CharacterId> = odd.iter().map(|&index| table.id(index)).collect();
    let told = (table.desyncs.iter()).map(|it| (it.frame, it.odd.clone(), it.outvoted));
    assert_eq!(Vec::from_iter(told), [(frame, odd.clone(), outvoted)]);
    let step = Step::Desync {
        frame,
        odd,
        outvoted,
    };
    for seat in table.seats.iter().filter(|seat| !seat.is_stalled) {
        assert!(seat.news.contains(&step), "{:?}", seat.news);
    }
}

#[test]
fn the_odd_one_out_is_named_with_its_first_frame_and_then_resynced() {
    for (plugin, players) in [(relay(), 3), (refereed(), 2), (refereed(), 1)] {
        let (mut table, odd) = (Table::new(plugin, players), players - 1);
        (0..players).for_each(|index| table.set_link(index, lossy(), lossy()));
        table.run(25);

        let frame = corrupt(&table, odd);
        table.run(100);

        assert_one_desync(&table, frame, &[odd], true);
        let causes = [ResyncCause::NewMatch, ResyncCause::Desync];
        assert_eq!(table.seats[odd].causes(), causes);
        table.assert_agreement();
    }
}

#[test]
fn the_referee_is_right_even_against_all_the_players() {
    let mut table = Table::new(refereed(), 2);

    (table.seats.iter()).for_each(|seat| seat.state().corrupt(1));
    let frame = table.server().frame() + 1;
    table.run(40);

    assert_one_desync(&table, frame, &[0, 1], true);
    table.assert_agreement();
}

#[test]
fn with_no_majority_nobody_s_state_is_taken_and_the_match_ends() {
    let mut table = Table::new(relay(), 2);

    let frame = corrupt(&table, 1);
    table.run(40);

    assert_one_desync(&table, frame, &[0, 1], false);
    assert_eq!(table.ends, [EndCause::Disagreed]);
    assert_eq!(table.snapshot_frame(), 0);
}

#[test]
fn two_who_differ_wait_a_while_for_the_third() {
    for returns in [true, false] {
        let mut table = Table::new(relay(), 3);
        table.seats[2].is_stalled = true;
        let frame = corrupt(&table, 0);
        table.run(100);
        assert_eq!(table.desyncs, []);

        table.seats[2].is_stalled = !returns;
        table.run(120);

        let odd: &[usize] = if returns { &[0] } else { &[0, 1] };
        assert_one_desync(&table, frame, odd, returns);
        assert_eq!(table.server().is_running(), returns);
    }
}

#[test]
fn those_who_watch_are_checked_and_have_no_vote() {
    let mut table = Table::new(relay(), 1);
    let watchers = [table.enter(), table.enter()];
    table.run(3);

    let frame = table.server().frame() + 1;
    (table.seats[1..].iter()).for_each(|seat| seat.state().corrupt(1));
    table.run(40);

    assert_one_desync(&table, frame, &watchers, true);
    table.assert_agreement();
}
