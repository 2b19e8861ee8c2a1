//! Which version of its map a world runs, while spaces have different ones.
//!
//! A world keeps its version for as long as a space has it, so a space with a stray file is given
//! none of the others' worlds. A rolling update still completes, since it drains the old spaces.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

/// How long a world that has lost its space waits for one with its version, such as the same
/// process started again.
const VERSION_TIMEOUT: Duration = Duration::from_secs(10);

/// What decides between spaces that have different versions of a world's map.
pub struct VersionChoice {
    /// The hash that the world last ran with, or 0.
    pub current: u64,
    /// The hash in this appmgr's assets, which breaks a tie.
    pub own: u64,
    pub cause: PlacementCause,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PlacementCause {
    /// It has not been seen running since it was opened or this appmgr started, or will not load.
    Start,
    /// It was last seen running then, and has lost its space.
    Takeover(Instant),
    /// Its space is being emptied.
    Drain,
}

/// What matters here of one space.
#[derive(Clone, Copy)]
pub struct Candidate {
    /// Of its version of the map, or 0 if it does not say.
    pub hash: u64,
    pub first_seen: Instant,
}

impl VersionChoice {
    /// Whether the world may go there at all, just now.
    pub fn allows(&self, space: Candidate) -> bool {
        let PlacementCause::Takeover(last_seen) = self.cause else {
            return true;
        };
        // A space that was started after the loss is the replacement.
        [0, space.hash].contains(&self.current)
            || space.first_seen > last_seen
            || last_seen.elapsed() >= VERSION_TIMEOUT
    }

    /// The hash that the world should have, of those of these spaces.
    pub fn prefer(&self, spaces: &[Candidate]) -> Option<u64> {
        let common = most_common(spaces.iter().map(|space| space.hash), self.own)?;
        let with = |hash| spaces.iter().filter(move |space| space.hash == hash);
        let appeared = |hash| with(hash).map(|space| space.first_seen).min();
        // Otherwise the last old space of a rolling update would end up with every world.
        let is_superseded = self.cause == PlacementCause::Drain
            && with(common).count() > with(self.current).count()
            && appeared(common) > appeared(self.current);
        let stays = self.current != 0 && appeared(self.current).is_some() && !is_superseded;
        Some(if stays { self.current } else { common })
    }
}

/// The hash that occurs most often, and in a tie `favourite`.
pub fn most_common(hashes: impl Iterator<Item = u64>, favourite: u64) -> Option<u64> {
    let mut counts = BTreeMap::<_, usize>::new();
    hashes.for_each(|hash| *counts.entry(hash).or_default() += 1);
    let most = counts
        .into_iter()
        .max_by_key(|&(hash, count)| (count, hash == favourite));
    most.map(|(hash, _)| hash)
}
