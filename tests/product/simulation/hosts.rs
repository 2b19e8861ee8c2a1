//! A game that its bots host. `evershard sim --successors` does the long runs.

use evershard::prelude::*;

use super::*;

fn run(game: &Game, seed: u64, seconds: u32) -> Report {
    let cluster = TestCluster::new(game).bots(4);
    cluster.duration(seconds * SECOND).run_with_successors(seed)
}

#[test]
fn a_game_goes_on_through_its_hosts_troubles() {
    let report = run(&ships(), 1, 20);
    report.assert_passed();
    assert!(report.timeline().contains("is host 1"), "{report}");
}

#[test]
fn a_seed_repeats() {
    let [first, second] = [(); 2].map(|()| run(&Game::new("plane"), 2, 10));
    first.assert_passed();
    assert!(first.faults > 0 && first.trace_hash == second.trace_hash);
}

#[test]
fn credits_that_a_new_host_makes_up_are_caught() {
    fn compensate(mut joined: MessageReader<Joined>, mut wallets: Query<&mut Wallet>) {
        for joined in joined.read().filter(|it| it.cause == JoinCause::Reloaded) {
            wallets.get_mut(joined.entity).unwrap().credits += 1;
        }
    }
    let bug = |app: &mut App| _ = app.add_systems(Update, compensate);
    let report = run(&ships().plugin("bug", bug), 12, 120);
    assert_eq!(report.violations[0].checker, "credits", "{report}");
}
