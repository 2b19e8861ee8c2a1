//! The checkers. Most watch the whole run; `recovery` and `leftovers` run once faults have stopped.

mod acknowledged;
mod addresses;
mod alarms;
mod closing;
mod fencing;
mod followers;
mod identity;
pub mod leftovers;
mod lockstep;
mod login_order;
mod memberships;
mod observation;
mod primaries;
pub mod recovery;
mod secrecy;
mod single_home;
mod teleports;
mod tickets;

use std::sync::Arc;

pub use login_order::check_closing;
pub use observation::Observation;
use parking_lot::Mutex;

use self::{
    acknowledged::Acknowledged, alarms::FiredAlarms, login_order::LoginOrder, primaries::Primaries,
    secrecy::Secrecy, single_home::SingleHome, tickets::Tickets,
};
use super::{GameChecks, Saved, timeline::Timeline};

/// Is given each observation and what the store holds then. An error is a violation.
type Checker = Box<dyn FnMut(Observation<'_>, &Arc<Saved>) -> anyhow::Result<()> + Send>;

pub struct Checks {
    pub timeline: Timeline,
    pub game_checks: GameChecks,
    saved: Mutex<Arc<Saved>>,
    checkers: Mutex<Vec<(String, Checker)>>,
}

impl Checks {
    pub fn new(timeline: Timeline, game_checks: GameChecks) -> Arc<Self> {
        let checks = Self {
            timeline,
            game_checks,
            saved: Mutex::default(),
            checkers: Mutex::default(),
        };
        checks.restart(Arc::default());
        Arc::new(checks)
    }

    /// Forgets all that has happened, and goes on from a store that holds `saved`.
    pub fn restart(&self, saved: Arc<Saved>) {
        let mut checkers = Vec::new();
        let mut add = |name: &str, checker: Checker| checkers.push((name.to_owned(), checker));
        add(
            "acknowledged",
            with_state(Acknowledged::default(), Acknowledged::check),
        );
        add("fencing", Box::new(fencing::check));
        add(
            "single home",
            with_state(SingleHome::default(), SingleHome::check),
        );
        add(
            "login order",
            with_state(LoginOrder::default(), LoginOrder::check),
        );
        add("addresses", Box::new(addresses::check));
        add(
            "alarms",
            with_state(FiredAlarms::default(), FiredAlarms::check),
        );
        add("teleports", Box::new(teleports::check));
        add("followers", Box::new(followers::check));
        add(
            "primaries",
            with_state(Primaries::default(), Primaries::check),
        );
        add("memberships", Box::new(memberships::check));
        add("tickets", with_state(Tickets::default(), Tickets::check));
        add("lockstep", Box::new(lockstep::check));
        add("closing", Box::new(closing::check));
        add("identity", Box::new(identity::check));
        for secret in self.game_checks.secrets.iter().cloned() {
            add("secrecy", with_state(Secrecy::new(secret), Secrecy::check));
        }
        for (name, fresh) in &self.game_checks.invariants {
            let checker = with_state(fresh(), |invariant, observation, saved| {
                let result = match observation {
                    Observation::Stored(_) => invariant.saved(saved),
                    Observation::Heard(by, _, event) => invariant.heard(by, event, saved),
                    _ => Ok(()),
                };
                result.map_err(anyhow::Error::msg)
            });
            add(name, checker);
        }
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

    /// A checker is removed after its first violation, since later ones would follow from that.
    pub fn observe(&self, observation: Observation<'_>) {
        let saved = self.saved();
        self.checkers.lock().retain_mut(|(name, checker)| {
            let result = checker(observation, &saved);
            (result.map_err(|error| self.timeline.violation(name, format!("{error:#}")))).is_ok()
        });
    }
}

fn with_state<S: Send + 'static>(
    mut state: S,
    check: fn(&mut S, Observation<'_>, &Arc<Saved>) -> anyhow::Result<()>,
) -> Checker {
    Box::new(move |observation, saved| check(&mut state, observation, saved))
}
