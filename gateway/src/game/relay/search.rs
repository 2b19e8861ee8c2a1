//! What a search for a player's world starts from, and what it ends with.

use evershard_protocol::{
    ids::{Epoch, WorldId},
    proto::{node::Route, relay::Full},
};

const MAX_FULL_WORLDS: usize = 64;

/// Where to attach.
pub struct Found {
    pub route: Route,
    /// Whether it was chosen for holding a character of the account.
    pub is_holder: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum FindError {
    #[error("the character no longer exists")]
    NoSuchCharacter,
    /// Worth trying again. The text is for the player.
    #[error("{0}")]
    Unavailable(String),
}

/// What has gone wrong since a world last took the session.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SearchHistory {
    /// Worlds that had no room.
    pub full: Vec<WorldId>,
    /// The public map of the last of them. The store does not know that the player is headed there.
    pub wanted_map: Option<String>,
    /// The last world that stopped, moved or could not be reached, and its epoch then.
    pub lost: Option<(WorldId, Epoch)>,
    /// Whether that world had taken the session.
    pub was_attached: bool,
}

impl SearchHistory {
    pub(super) fn record_reroute(&mut self) {
        (self.wanted_map, self.lost) = (None, None);
    }

    pub(super) fn record_full(&mut self, world: WorldId, full: Full) {
        self.full.retain(|&known| known != world);
        if self.full.len() == MAX_FULL_WORLDS {
            self.full.remove(0);
        }
        self.full.push(world);
        self.wanted_map = (!full.dungeon).then_some(full.map);
    }

    pub(super) fn record_loss(&mut self, world: WorldId, epoch: Epoch, was_attached: bool) {
        let is_repeat = self.lost_epoch(world.0).is_some();
        self.was_attached = was_attached || (is_repeat && self.was_attached);
        self.lost = Some((world, epoch));
    }

    /// The epoch at which `world` was lost, if it was.
    pub fn lost_epoch(&self, world: u64) -> Option<u64> {
        let (lost, epoch) = self.lost?;
        (lost.0 == world).then_some(epoch.0)
    }
}
