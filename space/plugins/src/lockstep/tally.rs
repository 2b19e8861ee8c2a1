//! Decides which hash of a frame is right, and who is wrong.
//!
//! Without a referee it takes more than half of the players, and not just of those who answer.
//! Otherwise a player could rewrite the match by reporting first, or while a rival is away.

use std::collections::{BTreeMap, BTreeSet};

use evershard_protocol::{ids::CharacterId, lockstep::COMPARED_FRAMES};

use super::Desync;

#[derive(Default)]
pub(super) struct Tally {
    agreed: BTreeMap<u64, u64>,
    /// By frame, the hashes that have not been compared with an agreed one.
    open: BTreeMap<u64, Ballot>,
    /// After a tie nothing is agreed any more.
    is_tied: bool,
}

struct Ballot {
    /// The tick at which its last player voted.
    changed: u64,
    votes: BTreeMap<CharacterId, u64>,
}

enum Verdict {
    Agreed(u64),
    Tied,
    Undecided,
}

impl Tally {
    pub fn agree(&mut self, frame: u64, hash: u64) {
        self.agreed.insert(frame, hash);
    }

    pub fn newest_agreed(&self) -> u64 {
        self.agreed.keys().next_back().copied().unwrap_or(0)
    }

    /// The agreed hashes of later frames, with those frames, newest first.
    pub fn agreed_after(&self, frame: u64) -> impl Iterator<Item = (u64, u64)> {
        let later = self.agreed.range(frame + 1..).rev();
        later.map(|(&frame, &hash)| (frame, hash))
    }

    pub fn vote(&mut self, frame: u64, voter: CharacterId, hash: u64, tick: u64) {
        let ballot = self.open.entry(frame).or_insert(Ballot {
            changed: tick,
            votes: BTreeMap::new(),
        });
        if ballot.votes.insert(voter, hash).is_none() {
            ballot.changed = tick;
        }
    }

    pub fn forget_old(&mut self, newest: u64) {
        let oldest = (newest + 1).saturating_sub(COMPARED_FRAMES);
        while let Some(old) = self.agreed.first_entry().filter(|it| *it.key() < oldest) {
            old.remove();
        }
        while let Some(old) = self.open.first_entry().filter(|it| *it.key() < oldest) {
            old.remove();
        }
    }

    /// Settles what it can, oldest first. Ballots unchanged since before the tick `overdue` wait
    /// for nobody.
    pub fn count(&mut self, mut players: BTreeSet<CharacterId>, overdue: u64) -> Vec<Desync> {
        let (mut desyncs, mut next) = (Vec::new(), 0);
        while !self.is_tied
            && let Some((&frame, ballot)) = self.open.range(next..).next()
        {
            next = frame + 1;
            let known = self.agreed.get(&frame).copied().map(Verdict::Agreed);
            let agreed = match known.unwrap_or_else(|| ballot.verdict(&players, overdue)) {
                Verdict::Agreed(hash) => Some(hash),
                // A later agreement will show who is wrong.
                Verdict::Tied if frame > self.newest_agreed() => None,
                Verdict::Tied | Verdict::Undecided => continue,
            };
            let wrong = ballot.votes.iter().filter(|&(_, &it)| Some(it) != agreed);
            let odd: Vec<CharacterId> = wrong.map(|(&voter, _)| voter).collect();
            self.open.remove(&frame);
            self.agreed.extend(agreed.map(|hash| (frame, hash)));
            self.is_tied = agreed.is_none();
            if !odd.is_empty() {
                players.retain(|player| !odd.contains(player));
                for (_, later) in self.open.range_mut(next..) {
                    later.votes.retain(|voter, _| !odd.contains(voter));
                }
                desyncs.push(Desync {
                    frame,
                    odd,
                    outvoted: agreed.is_some(),
                });
            }
        }
        desyncs
    }
}

impl Ballot {
    fn verdict(&self, players: &BTreeSet<CharacterId>, overdue: u64) -> Verdict {
        let mut counts = BTreeMap::<u64, usize>::new();
        for (_, &hash) in self.votes.iter().filter(|(it, _)| players.contains(it)) {
            *counts.entry(hash).or_default() += 1;
        }
        let missing = players.len() - counts.values().sum::<usize>();
        let Some((&hash, &most)) = counts.iter().max_by_key(|&(_, &count)| count) else {
            return Verdict::Undecided;
        };
        let is_majority = |count: usize| count * 2 > players.len();
        if is_majority(most) {
            Verdict::Agreed(hash)
        } else if counts.len() > 1 && (!is_majority(most + missing) || self.changed < overdue) {
            Verdict::Tied
        } else {
            Verdict::Undecided
        }
    }
}
