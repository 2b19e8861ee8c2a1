//! The checker of what a game keeps from one host to the next.

use std::sync::Arc;

use evershard_client::{CharacterId, Event};
use parking_lot::Mutex;

use crate::sim::{GameChecks, Invariant, Saved, timeline::Timeline};

/// What a store holds after so many transactions, counted from the game's first.
#[derive(Clone, Default)]
pub struct Version {
    pub number: u64,
    pub saved: Arc<Saved>,
}

/// All that one line of hosts has confirmed and told its players, with the game's invariants. The
/// next host goes on with it, unless it is allowed to have lost something.
pub struct History {
    timeline: Timeline,
    state: Mutex<(Version, Vec<(String, Box<dyn Invariant>)>)>,
}

impl History {
    pub fn new(timeline: &Timeline, checks: &GameChecks, start: Version) -> Arc<Self> {
        let invariants = checks.invariants.iter();
        let invariants = invariants.map(|(name, fresh)| (name.clone(), fresh()));
        Arc::new(Self {
            timeline: timeline.clone(),
            state: Mutex::new((start, invariants.collect())),
        })
    }

    /// A host goes on from a copy of this version.
    pub fn inherit(&self, copy: &Version) {
        let (had, confirmed) = (copy.number, self.state.lock().0.number);
        if had < confirmed {
            let message = format!(
                "{confirmed} transactions were confirmed and the first successor lives, but the \
                 new host has {had}"
            );
            self.timeline.violation("durable", message);
        }
    }

    /// A host has let its worlds know that this version is saved.
    pub fn confirm(&self, version: Version) {
        self.state.lock().0 = version;
        self.check(|invariant, saved| invariant.saved(saved));
    }

    pub fn hear(&self, by: CharacterId, event: &Event) {
        self.check(|invariant, saved| invariant.heard(by, event, saved));
    }

    fn check(&self, check: impl Fn(&mut dyn Invariant, &Saved) -> Result<(), String>) {
        let (version, invariants) = &mut *self.state.lock();
        invariants.retain_mut(|(name, invariant)| {
            let checked = check(&mut **invariant, &version.saved);
            (checked.map_err(|why| self.timeline.violation(name, why))).is_ok()
        });
    }
}
