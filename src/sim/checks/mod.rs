//! The checkers. Most watch the whole run; `recovery` and `leftovers` run once faults have stopped.

mod acknowledged;
mod closing;
mod fencing;
mod identity;
mod invariants;
pub mod leftovers;
mod login_order;
pub mod recovery;
mod secrecy;
mod single_home;
mod teleports;

use std::sync::Arc;

use evershard_client::Event;
use evershard_protocol::{
    ids::{CharacterId, WorldId},
    proto::store::{Commit, CommitAnswer, WorldLoaded},
};
use evershard_space::world::Ticked;
pub use login_order::check_closing;
use parking_lot::Mutex;

use super::{GameChecks, Machine, Saved, timeline::Timeline};

/// An error says what promise was broken, and how.
pub type Finding = Result<(), String>;

/// Something that has just happened.
#[derive(Clone, Copy)]
pub enum Observation<'a> {
    /// A transaction landed. This is what the store held before it.
    Stored(&'a Saved),
    /// dbmgr answered a commit, which was sent when the store held this.
    Answered(&'a Commit, &'a CommitAnswer, &'a Saved),
    /// dbmgr answered a load.
    Loaded(&'a WorldLoaded),
    /// The plugins of a world have run, on this space.
    Ticked(Machine, &'a Ticked<'a>),
    /// A character's client, whose view is of this world, has an event.
    Heard(CharacterId, Option<WorldId>, &'a Event),
    /// A client is shown a world as the character with this id, which had this name when chosen.
    Entered(CharacterId, &'a str),
    /// This dbmgr has written a character or a world to a store that is not the cluster's.
    UsedOtherStore(Machine),
}

trait Checker: Send {
    fn check(&mut self, observation: Observation<'_>, saved: &Arc<Saved>) -> Finding;
}

pub struct Checks {
    timeline: Timeline,
    game_checks: GameChecks,
    saved: Mutex<Arc<Saved>>,
    checkers: Mutex<Vec<(String, Box<dyn Checker>)>>,
}

impl Checks {
    pub fn new(timeline: Timeline, game_checks: &GameChecks) -> Arc<Self> {
        let checks = Self {
            timeline,
            game_checks: game_checks.clone(),
            saved: Mutex::default(),
            checkers: Mutex::default(),
        };
        checks.restart(Arc::default());
        Arc::new(checks)
    }

    /// Forgets all that has happened, and goes on from a store that holds `saved`.
    pub fn restart(&self, saved: Arc<Saved>) {
        fn named(name: &str, checker: impl Checker + 'static) -> (String, Box<dyn Checker>) {
            (name.to_owned(), Box::new(checker))
        }
        let mut checkers = vec![
            named("acknowledged", acknowledged::Acknowledged::default()),
            named("fencing", fencing::Fencing),
            named("single home", single_home::SingleHome::default()),
            named("login order", login_order::LoginOrder::default()),
            named("teleports", teleports::Teleports),
            named("closing", closing::Closing),
            named("identity", identity::Identity),
        ];
        let secrets = self.game_checks.secrets.iter().cloned();
        checkers.extend(secrets.map(|secret| named("secrecy", secrecy::Secrecy::new(secret))));
        let invariants = self.game_checks.invariants.iter();
        checkers.extend(invariants.map(|(name, fresh)| named(name, fresh())));
        *self.checkers.lock() = checkers;
        *self.saved.lock() = saved;
    }

    pub fn saved(&self) -> Arc<Saved> {
        self.saved.lock().clone()
    }

    pub fn stored(&self, saved: Saved) {
        let before = std::mem::replace(&mut *self.saved.lock(), Arc::new(saved));
        self.observe(Observation::Stored(&before));
    }

    /// A checker that has found something retires, since all that it would add follows from that.
    pub fn observe(&self, observation: Observation<'_>) {
        let saved = self.saved();
        self.checkers.lock().retain_mut(|(name, checker)| {
            let finding = checker.check(observation, &saved);
            (finding.map_err(|message| self.timeline.violation(name, message))).is_ok()
        });
    }
}
