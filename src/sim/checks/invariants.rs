//! A game's own invariants, such as that credits are conserved.

use std::sync::Arc;

use super::{Checker, Finding, Observation};
use crate::sim::{Invariant, Saved};

impl Checker for Box<dyn Invariant> {
    fn check(&mut self, observation: Observation<'_>, saved: &Arc<Saved>) -> Finding {
        match observation {
            Observation::Stored(_) => self.saved(saved),
            Observation::Heard(by, _, event) => self.heard(by, event, saved),
            _ => Ok(()),
        }
    }
}
