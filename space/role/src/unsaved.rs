//! What a space that stops could not save.

use std::fmt;

use evershard_protocol::ids::WorldId;

use crate::handle::WorldHandle;

/// The worlds whose latest play is not in the store.
#[derive(Debug)]
pub struct Unsaved(Vec<UnsavedWorld>);

#[derive(Clone, Debug)]
pub(crate) struct UnsavedWorld {
    id: WorldId,
    map: String,
    seconds: u64,
}

impl UnsavedWorld {
    pub fn of(world: &WorldHandle) -> Self {
        Self {
            id: world.id,
            map: world.report().map,
            // The unanswered commit holds up to a second of play from before it was sent.
            seconds: world.commit_age().as_secs() + 1,
        }
    }
}

impl Unsaved {
    /// Those of several spaces together.
    pub fn join(outcomes: impl IntoIterator<Item = Result<(), Self>>) -> Result<(), Self> {
        let failures = outcomes.into_iter().filter_map(Result::err);
        Self::unless_empty(failures.flat_map(|unsaved| unsaved.0).collect())
    }

    pub(crate) fn unless_empty(worlds: Vec<UnsavedWorld>) -> Result<(), Self> {
        match worlds.is_empty() {
            true => Ok(()),
            false => Err(Self(worlds)),
        }
    }
}

impl fmt::Display for Unsaved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("not saved, so they will start from their last commits:")?;
        for (index, UnsavedWorld { id, map, seconds }) in self.0.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            write!(f, "{comma} world {id} ({map}, its last {seconds} s)")?;
        }
        Ok(())
    }
}

impl std::error::Error for Unsaved {}
