//! Matches: dungeons with a code, seats and attributes. The store keeps the seats.

mod code;
mod finding;
mod terms;
#[cfg(feature = "testing")]
mod testing;

pub use finding::{MatchRequest, MatchesPlugin};
pub use terms::{AttributeError, Match};

use crate::prelude::*;

pub(crate) fn register(catalog: &mut Catalog) {
    catalog.add_hooks(&terms::MatchHooks);
}
