//! Which world should move next, from the spaces' loads alone.

use std::time::Duration;

use evershard_protocol::{
    actors::kind_of_map,
    proto::{fleet::WorldCost, node::Lease},
};

use crate::appmgr::requirements::version_on;

/// Balancing starts when the idlest space has less than this share of the busiest's load.
const START_RATIO: f64 = 0.8;
/// It then goes on until this share, so that it does not start again at the next ripple.
const STOP_RATIO: f64 = 0.9;
/// A move must leave at most this share of the gap between its two spaces, if it reverses it.
const MAX_OVERSHOOT: f64 = 0.5;
/// A world that needs less of a thread is not worth a move.
const MIN_LOAD: f64 = 0.001;
/// A world is measured for this long before it is moved.
const MEASURE_FOR: Duration = Duration::from_secs(5);
/// One that was handed over stays for this long.
const REST_AFTER_MOVE: Duration = Duration::from_secs(30);
/// It does not go back to the space that it came from for this long.
const NO_RETURN_FOR: Duration = Duration::from_secs(600);

/// A space that can give and take worlds.
pub struct Candidate {
    pub lease: Lease,
    pub worlds: Vec<WorldCost>,
}

pub struct PlannedMove {
    pub world: WorldCost,
    /// Both with their loads before the move.
    pub from: Lease,
    pub to: Lease,
}

/// The share of a space's tick threads that its worlds need. It can be above 1.
pub fn utilisation(space: &Lease) -> f64 {
    share(space, space.tick_load)
}

pub fn share(space: &Lease, load: f64) -> f64 {
    load / f64::from(space.tick_threads.max(1))
}

/// Whether balancing should start: a space is busier than `floor`, and another is well behind it.
pub fn is_uneven(spaces: &[Lease], floor: f64) -> bool {
    let busiest = spaces.iter().map(utilisation).fold(0.0, f64::max);
    busiest > floor && (spaces.iter()).any(|space| utilisation(space) < busiest * START_RATIO)
}

/// The move that most relieves the busiest space that can be relieved.
pub fn next_move(
    spaces: &mut [Candidate],
    floor: f64,
    is_allowed: impl Fn(&WorldCost, &Lease) -> bool,
) -> Option<PlannedMove> {
    spaces.sort_by(|one, other| utilisation(&other.lease).total_cmp(&utilisation(&one.lease)));
    let sources = (spaces.iter()).take_while(|it| utilisation(&it.lease) > floor / 2.0);
    let mut pairs = sources.flat_map(|source| {
        let limit = utilisation(&source.lease) * STOP_RATIO;
        let targets = spaces.iter().rev().map(|it| &it.lease);
        (targets.take_while(move |it| utilisation(it) < limit)).map(move |to| (source, to))
    });
    pairs.find_map(|(source, to)| {
        let from = &source.lease;
        let gap = utilisation(from) - utilisation(to);
        let left = |it: &WorldCost| gap - share(from, it.tick_load) - share(to, it.tick_load);
        let movable = source.worlds.iter().filter(|world| {
            world.tick_load >= MIN_LOAD
                && left(world) >= -gap * MAX_OVERSHOOT
                && may_move(world, from, to)
                && is_allowed(world, to)
        });
        let best = movable.min_by(|one, other| left(one).abs().total_cmp(&left(other).abs()))?;
        Some(PlannedMove {
            world: best.clone(),
            from: from.clone(),
            to: to.clone(),
        })
    })
}

/// Counts a move as made.
pub fn apply(spaces: &mut [Candidate], planned: &PlannedMove) {
    for Candidate { lease, worlds } in spaces {
        if lease.node == planned.from.node {
            lease.tick_load -= planned.world.tick_load;
            worlds.retain(|it| it.world != planned.world.world);
        } else if lease.node == planned.to.node {
            lease.tick_load += planned.world.tick_load;
        }
    }
}

fn may_move(world: &WorldCost, from: &Lease, to: &Lease) -> bool {
    let wait = match world.came_from {
        0 => MEASURE_FOR,
        space if space == to.node => NO_RETURN_FOR,
        _ => REST_AFTER_MOVE,
    };
    let hash = |space| version_on(space, &world.map).map(|map| map.hash);
    Duration::from_millis(world.age_ms) >= wait
        && (kind_of_map(&world.map).is_some() || hash(from) == hash(to))
}

#[cfg(test)]
mod tests {
    use evershard_protocol::Random;

    use super::*;

    /// Space `n` has one thread, and worlds that need these percentages of it.
    fn spaces(percents: &[&[u64]]) -> Vec<Candidate> {
        let candidate = |(node, percents): (u64, &&[u64])| {
            let worlds = (0..).zip(*percents).map(|(index, &percent)| WorldCost {
                world: node * 1000 + index,
                tick_load: percent as f64 / 100.0,
                age_ms: 60_000,
                ..WorldCost::default()
            });
            let worlds: Vec<_> = worlds.collect();
            let lease = Lease {
                node,
                tick_threads: 1,
                tick_load: worlds.iter().map(|it| it.tick_load).sum(),
                ..Lease::default()
            };
            Candidate { lease, worlds }
        };
        (1..).zip(percents).map(candidate).collect()
    }

    /// Returns the worlds that moved. They may move again at once, so only the plan stops them.
    fn settle(spaces: &mut [Candidate]) -> Vec<u64> {
        let mut moved = Vec::new();
        while let Some(planned) = next_move(spaces, 0.2, |_, _| true) {
            apply(spaces, &planned);
            moved.push(planned.world.world);
            assert!(moved.len() < 1000, "it does not come to rest");
            let target = spaces.iter_mut().find(|it| {
                it.lease
                    == Lease {
                        tick_load: it.lease.tick_load,
                        ..planned.to.clone()
                    }
            });
            target.unwrap().worlds.push(planned.world);
        }
        moved
    }

    #[test]
    fn it_moves_the_world_that_evens_the_two_spaces_best() {
        assert_eq!(settle(&mut spaces(&[&[10, 45, 30, 5], &[]])), [1001]);
    }

    #[test]
    fn a_move_that_only_swaps_the_imbalance_is_not_made() {
        assert!(settle(&mut spaces(&[&[90], &[]])).is_empty());
        assert!(settle(&mut spaces(&[&[30, 30], &[30]])).is_empty());
    }

    #[test]
    fn a_space_with_one_huge_world_does_not_keep_the_others_uneven() {
        assert_eq!(settle(&mut spaces(&[&[95], &[20, 20], &[]])), [2000]);
    }

    #[test]
    fn a_space_with_more_threads_takes_more() {
        let mut spaces = spaces(&[&[10; 8], &[]]);
        spaces[1].lease.tick_threads = 3;
        assert_eq!(settle(&mut spaces).len(), 6);
    }

    #[test]
    fn a_world_is_measured_first_then_rests_and_does_not_return() {
        let moves = |came_from, seconds: u64| {
            let mut spaces = spaces(&[&[40, 40], &[]]);
            for world in &mut spaces[0].worlds {
                (world.came_from, world.age_ms) = (came_from, seconds * 1000);
            }
            next_move(&mut spaces, 0.2, |_, _| true).is_some()
        };
        assert_eq!([moves(0, 4), moves(0, 5)], [false, true]);
        assert_eq!([moves(7, 29), moves(7, 30)], [false, true]);
        assert_eq!([moves(2, 599), moves(2, 600)], [false, true]);
    }

    #[test]
    fn any_cluster_of_small_worlds_comes_to_rest_within_a_fifth() {
        for seed in 0..200 {
            let random = Random::from_seed(seed);
            let worlds = |count| (0..count).map(|_| 1 + random.below(3)).collect();
            let mut percents: Vec<Vec<_>> = vec![worlds(100), Vec::new()];
            percents.extend((0..random.below(4)).map(|_| worlds(random.below(60))));
            let mut spaces = spaces(&percents.iter().map(Vec::as_slice).collect::<Vec<_>>());
            settle(&mut spaces);
            let leases: Vec<_> = spaces.into_iter().map(|it| it.lease).collect();
            assert!(!is_uneven(&leases, 0.2), "seed {seed}: {leases:?}");
        }
    }
}
