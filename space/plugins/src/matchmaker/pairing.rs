//! Which of the waiting tickets make matches. The oldest chooses first, from its nearest in rating.

use std::collections::BTreeMap;

/// How many tickets that do not fit one ticket looks past.
const MAX_PASSED_OVER: usize = 64;

pub(super) struct Candidate<'a> {
    pub players: u32,
    pub rating: i64,
    pub window: u64,
    pub entered_at: u64,
    pub properties: &'a BTreeMap<String, String>,
}

/// Each candidate of a match, by index, with its team.
pub(super) type Pairing = Vec<(usize, u32)>;

/// The matches, as they are asked for.
pub(super) fn pair<'a>(
    all: &'a [Candidate],
    teams: u32,
    team_size: u32,
) -> impl Iterator<Item = Pairing> + 'a {
    let mut order = Vec::from_iter(0..all.len());
    order.sort_by_key(|&it| (all[it].properties, all[it].rating, all[it].entered_at));
    let mut pool = Pool {
        all,
        links: vec![[None; 2]; all.len()],
        is_taken: vec![false; all.len()],
    };
    for &[lower, higher] in order.array_windows() {
        if all[lower].properties == all[higher].properties {
            (pool.links[lower][1], pool.links[higher][0]) = (Some(higher), Some(lower));
        }
    }
    order.sort_by_key(|&it| all[it].entered_at);
    order.into_iter().filter_map(move |oldest| {
        let pairing = pool.gather(oldest, vec![team_size; teams as usize])?;
        pairing.iter().for_each(|&(it, _)| pool.take(it));
        Some(pairing)
    })
}

struct Pool<'a> {
    all: &'a [Candidate<'a>],
    /// Each one's free neighbours with the same properties: the next lower in rating, and the next higher.
    links: Vec<[Option<usize>; 2]>,
    is_taken: Vec<bool>,
}

impl Pool<'_> {
    /// `room` is what each team has left.
    fn gather(&self, first: usize, mut room: Vec<u32>) -> Option<Pairing> {
        let (own, mut sides) = (&self.all[first], self.links[first]);
        let (mut lowest, mut highest, mut window) = (own.rating, own.rating, own.window);
        let (mut next, mut pairing, mut passed_over) = (first, Vec::new(), 0);
        while !self.is_taken[first] && passed_over <= MAX_PASSED_OVER {
            let Candidate {
                players, rating, ..
            } = self.all[next];
            let (low, high) = (lowest.min(rating), highest.max(rating));
            let narrowest = window.min(self.all[next].window);
            // The fullest team that has room, which leaves the others to larger parties.
            let teams = (0..).zip(&mut room).filter(|(_, room)| **room >= players);
            match teams
                .min_by_key(|(_, room)| **room)
                .filter(|_| high.abs_diff(low) <= narrowest)
            {
                Some((team, room)) => {
                    *room -= players;
                    (lowest, highest, window) = (low, high, narrowest);
                    pairing.push((next, team));
                }
                None if next == first => return None,
                None => passed_over += 1,
            }
            if room.iter().all(|&it| it == 0) {
                return Some(pairing);
            }
            let gap =
                |side: usize| Some((self.all[sides[side]?].rating.abs_diff(own.rating), side));
            let (_, side) = (0..2)
                .filter_map(gap)
                .min()
                .filter(|(gap, _)| *gap <= window)?;
            next = sides[side]?;
            sides[side] = self.links[next][side];
        }
        None
    }

    fn take(&mut self, index: usize) {
        let [lower, higher] = self.links[index];
        lower.inspect(|&it| self.links[it][1] = higher);
        higher.inspect(|&it| self.links[it][0] = lower);
        self.is_taken[index] = true;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    static NONE: BTreeMap<String, String> = BTreeMap::new();

    /// Each is its players, its rating and its window. The first is the oldest.
    fn matches(tickets: &[(u32, i64, u64)], teams: u32, team_size: u32) -> Vec<Pairing> {
        let candidate = |(entered_at, &(players, rating, window))| Candidate {
            players,
            rating,
            window,
            entered_at,
            properties: &NONE,
        };
        pair(
            &Vec::from_iter((0..).zip(tickets).map(candidate)),
            teams,
            team_size,
        )
        .collect()
    }

    #[test]
    fn the_oldest_gets_its_nearest_if_both_windows_allow() {
        assert_eq!(
            matches(&[(1, 0, 99), (1, 50, 99), (1, 40, 99)], 2, 1),
            [[(0, 0), (2, 1)]]
        );
        assert_eq!(
            matches(&[(1, 0, 99), (1, 50, 99), (1, -40, 39)], 2, 1),
            [[(0, 0), (1, 1)]]
        );
    }

    #[test]
    fn a_party_of_two_meets_two_of_three_who_are_alone() {
        let found = matches(&[(1, 0, 0), (1, 0, 0), (1, 0, 0), (2, 0, 0)], 2, 2);
        assert_eq!(found, [[(3, 0), (2, 1), (1, 1)]]);
    }

    #[test]
    fn any_match_has_full_teams_within_every_window_and_no_ticket_is_in_two() {
        let (mut random, mut found) = (ChaCha8Rng::seed_from_u64(1), 0);
        let modes = [
            BTreeMap::new(),
            BTreeMap::from([("mode".into(), "hard".into())]),
        ];
        for _ in 0..50 {
            let (teams, team_size) = (random.random_range(1..4), random.random_range(1..6));
            let all = Vec::from_iter((0..200).map(|entered_at| Candidate {
                players: random.random_range(1..=team_size + 1),
                rating: random.random_range(-500..500),
                window: random.random_range(0..300),
                entered_at,
                properties: &modes[random.random_range(0..2)],
            }));
            let mut taken = BTreeSet::new();
            for pairing in pair(&all, teams, team_size) {
                let mut sizes = vec![0; teams as usize];
                for &(index, team) in &pairing {
                    let (own, mut others) = (&all[index], pairing.iter().map(|it| &all[it.0]));
                    assert!(taken.insert(index));
                    assert!(others.all(|it| it.properties == own.properties
                        && it.rating.abs_diff(own.rating) <= own.window));
                    sizes[team as usize] += own.players;
                }
                assert_eq!(sizes, vec![team_size; teams as usize]);
                found += 1;
            }
        }
        assert!(found > 500, "{found}");
    }
}
