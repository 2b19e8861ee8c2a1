//! A match, as its own gameplay sees it.

use std::collections::BTreeMap;

use evershard_protocol::{
    proto::store::{Commit, MatchTerms},
    services::match_code,
};

use crate::prelude::*;

const MAX_ATTRIBUTES: usize = 16;
const MAX_TEXT_BYTES: usize = 64;

/// The attributes would be too many or too long.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "a match has at most {MAX_ATTRIBUTES} attributes, and a name or value is one line of at most \
     {MAX_TEXT_BYTES} bytes"
)]
pub struct AttributeError;

pub(super) fn check_attributes(all: &BTreeMap<String, String>) -> Result<(), AttributeError> {
    let fits = |text: &String| text.len() <= MAX_TEXT_BYTES && !text.contains(char::is_control);
    let is_valid = all.len() <= MAX_ATTRIBUTES && all.keys().chain(all.values()).all(fits);
    is_valid.then_some(()).ok_or(AttributeError)
}

/// The terms of this world, which has this resource only if it is a match. A change is committed
/// at once, and holds for searches and new players from then on.
#[derive(Resource, Debug)]
pub struct Match {
    code: String,
    terms: MatchTerms,
    /// As of the last commit.
    saved: MatchTerms,
    capacity: u32,
}

pub(super) struct MatchHooks;

impl Hooks for MatchHooks {
    fn build(&self, app: &mut App) {
        let mut info = app.world_mut().resource_mut::<WorldInfo>();
        if let Some(terms) = info.row.terms.clone() {
            // The store decides who has a seat, since it knows whom seats are reserved for.
            let capacity = std::mem::replace(&mut info.capacity, u32::MAX);
            let (code, saved) = (match_code(&info.row.instance).to_owned(), terms.clone());
            app.insert_resource(Match {
                code,
                terms,
                saved,
                capacity,
            });
        }
    }

    fn wants_commit(&self, world: &World) -> bool {
        (world.get_resource::<Match>()).is_some_and(|it| it.terms != it.saved)
    }

    fn add_to_commit(&self, world: &mut World, commit: &mut Commit) {
        if self.wants_commit(world) {
            let mut current = world.resource_mut::<Match>();
            current.bypass_change_detection().saved = current.terms.clone();
            commit.ledger.get_or_insert_default().terms = Some(current.terms.clone());
        }
    }
}

impl Match {
    /// What lets a player in, listed or not.
    pub fn code(&self) -> &str {
        &self.code
    }

    /// How many may be in it.
    pub fn seats(&self) -> u32 {
        self.terms.seats
    }

    /// Sets the seats, to at most the map's capacity. Nobody loses one that they have or have
    /// reserved, so 0 locks the match.
    pub fn set_seats(&mut self, seats: u32) {
        self.terms.seats = seats.min(self.capacity);
    }

    /// Whether searches find it, and it can be joined by its id.
    pub fn is_listed(&self) -> bool {
        self.terms.listed
    }

    /// Lists it, or makes it private.
    pub fn set_listed(&mut self, listed: bool) {
        self.terms.listed = listed;
    }

    /// What searches go by. Its creator chose the first ones, so treat them as text.
    pub fn attributes(&self) -> &BTreeMap<String, String> {
        &self.terms.attributes
    }

    /// Adds or replaces an attribute.
    pub fn set_attribute(&mut self, name: &str, value: &str) -> Result<(), AttributeError> {
        let mut attributes = self.terms.attributes.clone();
        attributes.insert(name.to_owned(), value.to_owned());
        check_attributes(&attributes)?;
        self.terms.attributes = attributes;
        Ok(())
    }

    /// Removes an attribute.
    pub fn remove_attribute(&mut self, name: &str) {
        self.terms.attributes.remove(name);
    }
}
