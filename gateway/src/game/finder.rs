//! Which world a player belongs in, and where it runs.

use std::time::Duration;

use evershard_cluster::{calls::Caller, node::Node};
use evershard_protocol::{
    ids::{Epoch, WorldId},
    proto::{
        node::{Grant, Route},
        placement::{Placed, placed},
        relay::Full,
        store::{FindCharacter, Whereabouts},
    },
};
use tracing::debug;

use super::lookups::{Lookup, Lookups};

const STORE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_FULL_WORLDS: usize = 64;
/// What appmgr takes for the start map's name.
const START_MAP: &str = "";

#[derive(Debug, thiserror::Error)]
pub enum FindError {
    #[error("the character no longer exists")]
    NoSuchCharacter,
    /// Worth trying again. The text is for the player.
    #[error("{0}")]
    Unavailable(String),
}

/// What a session has learned since a world last took it.
#[derive(Default)]
pub struct Trail {
    /// Worlds that had no room.
    full: Vec<WorldId>,
    /// The public map of the last of them. The store does not know that the player is headed there.
    wanted_map: Option<String>,
    lost: Option<Lost>,
}

/// A world that went, moved, or could not be reached.
#[derive(Clone, Copy)]
pub struct Lost {
    pub world: WorldId,
    pub epoch: Epoch,
    /// Whether it had taken the session.
    pub attached: bool,
}

impl Trail {
    pub fn rerouted(&mut self) {
        self.wanted_map = None;
        self.lost = None;
    }

    pub fn turned_away(&mut self, world: WorldId, full: Full) {
        self.full.retain(|&known| known != world);
        if self.full.len() == MAX_FULL_WORLDS {
            self.full.remove(0);
        }
        self.full.push(world);
        self.wanted_map = (!full.dungeon).then_some(full.map);
    }

    pub fn lost(&mut self, mut lost: Lost) {
        lost.attached |= self
            .lost
            .is_some_and(|old| old.world == lost.world && old.attached);
        self.lost = Some(lost);
    }

    fn lost_epoch(&self, world: u64) -> Option<u64> {
        let lost = self.lost.filter(|lost| lost.world.0 == world);
        lost.map(|lost| lost.epoch.0)
    }
}

/// Where to attach.
pub struct Found {
    pub route: Route,
    /// Whether it was chosen for holding a character of the account.
    pub is_holder: bool,
}

pub struct Finder {
    node: Node,
    store: Caller,
    lookups: Lookups,
}

impl Finder {
    pub fn new(node: &Node) -> Self {
        let caller = Caller::new(node);
        Self {
            node: node.clone(),
            store: caller.with_timeout(STORE_TIMEOUT),
            lookups: Lookups::new(node, caller),
        }
    }

    /// The world that holds a character of the account, else one for the character to enter.
    pub async fn find(&self, grant: Grant, trail: &Trail) -> Result<Found, FindError> {
        let found = |route, is_holder| Ok(Found { route, is_holder });
        // A world that has moved most likely still holds the character, and says so if not. That
        // spares the store a question for each player, and lets play go on while it is away.
        if let Some(lost) = trail.lost.filter(|lost| lost.attached)
            && let Ok(Some(route)) = self.locate(lost.world, trail).await
        {
            return found(route, true);
        }
        let whereabouts = self.whereabouts(grant).await;
        let whereabouts = whereabouts.ok_or_else(|| unavailable("the store does not answer"))?;
        if !whereabouts.exists {
            return Err(FindError::NoSuchCharacter);
        }
        if let Some(holder) = WorldId::from_field(whereabouts.holder)
            && let Some(route) = self.locate(holder, trail).await?
        {
            return found(route, true);
        }
        found(self.find_entry(&whereabouts, trail).await?, false)
    }

    /// The character's destination, else its last dungeon, else a world of its last public map,
    /// else one of the start map.
    async fn find_entry(
        &self,
        whereabouts: &Whereabouts,
        trail: &Trail,
    ) -> Result<Route, FindError> {
        let has_room = |world: &WorldId| !trail.full.contains(world);
        let worlds = [
            WorldId::from_field(whereabouts.destination).filter(has_room),
            WorldId::from_field(whereabouts.last_dungeon).filter(has_room),
        ];
        for world in worlds.into_iter().flatten() {
            if let Some(route) = self.locate(world, trail).await? {
                return Ok(route);
            }
        }
        let last_map = Some(whereabouts.last_public_map.as_str()).filter(|&map| map != START_MAP);
        let maps = [trail.wanted_map.as_deref(), last_map, Some(START_MAP)];
        let mut obstacle = String::new();
        for map in maps.into_iter().flatten() {
            let lookup = Lookup::Map {
                map: map.to_owned(),
                full: trail.full.clone(),
            };
            let placed = self.look_up(lookup).await?;
            match placed.result() {
                placed::Result::NoSuchMap => obstacle = "there is no start map".into(),
                placed::Result::Broken => obstacle = placed.message,
                _ => return running(placed, trail),
            }
        }
        Err(FindError::Unavailable(obstacle))
    }

    async fn whereabouts(&self, grant: Grant) -> Option<Whereabouts> {
        let request = FindCharacter {
            account: grant.account,
            character: grant.character,
        };
        let answer = self.store.call(&request).await;
        answer
            .inspect_err(|cause| debug!(%cause, "the store did not answer"))
            .ok()
    }

    /// `None` if the world is closed.
    async fn locate(&self, world: WorldId, trail: &Trail) -> Result<Option<Route>, FindError> {
        // A route outlives its space by a little, so the one that failed proves nothing.
        if let Ok(Some(route)) = self.node.directory.route(world).await
            && Some(route.epoch) > trail.lost_epoch(world.0)
        {
            return Ok(Some(route));
        }
        match self.look_up(Lookup::World(world)).await? {
            placed if placed.result() == placed::Result::Closed => Ok(None),
            placed => running(placed, trail).map(Some),
        }
    }

    async fn look_up(&self, lookup: Lookup) -> Result<Placed, FindError> {
        let placed = self.lookups.ask(lookup).await;
        placed.ok_or_else(|| unavailable("no coordinator answers"))
    }
}

fn running(placed: Placed, trail: &Trail) -> Result<Route, FindError> {
    let is_current = |route: &Route| Some(route.epoch) >= trail.lost_epoch(route.world);
    match (placed.result(), placed.route) {
        (placed::Result::Running, Some(route)) if is_current(&route) => Ok(route),
        _ if placed.message.is_empty() => Err(unavailable("the world is not running")),
        _ => Err(FindError::Unavailable(placed.message)),
    }
}

fn unavailable(why: &str) -> FindError {
    FindError::Unavailable(why.to_owned())
}
