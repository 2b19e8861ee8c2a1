//! Which world a player belongs in, and where it runs.

use std::time::Duration;

use evershard_cluster::{calls::Caller, node::Node, single_flight::SingleFlight};
use evershard_protocol::{
    calls::Call,
    ids::WorldId,
    proto::{
        node::{Grant, Route},
        placement::{FindWorld, LocateWorld, Placed, placed},
        store::{FindCharacter, Whereabouts},
    },
};
use tracing::debug;

use super::relay::{FindError, Found, SearchHistory};

const STORE_TIMEOUT: Duration = Duration::from_secs(5);
/// What appmgr takes for the start map's name.
const START_MAP: &str = "";

pub struct Finder {
    node: Node,
    store: Caller,
    appmgr: Caller,
    /// By the name and the bytes of a request, so that all who ask the same share one call.
    lookups: SingleFlight<(&'static str, Vec<u8>), Option<Placed>>,
}

impl Finder {
    pub fn new(node: &Node) -> Self {
        let appmgr = Caller::new(node);
        Self {
            node: node.clone(),
            store: appmgr.with_timeout(STORE_TIMEOUT),
            appmgr,
            lookups: SingleFlight::new(node),
        }
    }

    /// The world that holds a character of the account, else one for the character to enter.
    pub async fn find(&self, grant: Grant, history: &SearchHistory) -> Result<Found, FindError> {
        let found = |route, is_holder| Ok(Found { route, is_holder });
        // A world that has moved most likely still holds the character, and says so if not. That
        // spares the store a question for each player, and lets play go on while it is away.
        if let Some((world, _)) = history.lost.filter(|_| history.was_attached)
            && let Ok(Some(route)) = self.locate(world, history).await
        {
            return found(route, true);
        }
        let request = FindCharacter {
            account: grant.account,
            character: grant.character,
        };
        let whereabouts = self.store.call(&request).await.map_err(|cause| {
            debug!(%cause, "the store did not answer");
            unavailable("the store does not answer")
        })?;
        if !whereabouts.exists {
            return Err(FindError::NoSuchCharacter);
        }
        if let Some(holder) = WorldId::from_field(whereabouts.holder)
            && let Some(route) = self.locate(holder, history).await?
        {
            return found(route, true);
        }
        let entry = self.find_entry(grant.character, &whereabouts, history);
        found(entry.await?, false)
    }

    /// The character's destination, else its last dungeon, else a world of its last public map,
    /// else one of the start map.
    async fn find_entry(
        &self,
        character: u64,
        whereabouts: &Whereabouts,
        history: &SearchHistory,
    ) -> Result<Route, FindError> {
        let worlds = [whereabouts.destination, whereabouts.last_dungeon].map(WorldId::from_field);
        let has_room = |world: &WorldId| !history.full.contains(world);
        for world in worlds.into_iter().flatten().filter(has_room) {
            if let Some(route) = self.locate(world, history).await? {
                return Ok(route);
            }
        }
        let last_map = Some(whereabouts.last_public_map.as_str()).filter(|&map| map != START_MAP);
        let maps = [history.wanted_map.as_deref(), last_map, Some(START_MAP)];
        let mut obstacle = String::new();
        for map in maps.into_iter().flatten() {
            let request = FindWorld {
                map: map.to_owned(),
                full: history.full.iter().map(|world| world.0).collect(),
                ..FindWorld::default()
            };
            // Without the character at first, so that all who ask for a map share one call.
            let mut placed = self.look_up(request.clone()).await?;
            if placed.result() == placed::Result::WhichRegion {
                placed = self
                    .look_up(FindWorld {
                        character,
                        ..request
                    })
                    .await?;
            }
            match placed.result() {
                placed::Result::NoSuchMap => obstacle = "there is no start map".into(),
                placed::Result::Broken => obstacle = placed.message,
                _ => return running(placed, history),
            }
        }
        Err(FindError::Unavailable(obstacle))
    }

    /// `None` if the world is closed.
    async fn locate(
        &self,
        world: WorldId,
        history: &SearchHistory,
    ) -> Result<Option<Route>, FindError> {
        // A route outlives its space by a little, so only one of a later epoch is believed.
        if let Ok(Some(route)) = self.node.directory.route(world).await
            && Some(route.epoch) > history.lost_epoch(world.0)
        {
            return Ok(Some(route));
        }
        match self.look_up(LocateWorld { world: world.0 }).await? {
            placed if placed.result() == placed::Result::Closed => Ok(None),
            placed => running(placed, history).map(Some),
        }
    }

    async fn look_up<C: Call<Reply = Placed>>(&self, request: C) -> Result<Placed, FindError> {
        let key = (C::METHOD.name, request.encode_to_vec());
        let appmgr = self.appmgr.clone();
        let placed = self.lookups.join(key, async move {
            let answer = appmgr.call(&request).await;
            (answer.inspect_err(|cause| debug!(%cause, "appmgr did not answer"))).ok()
        });
        let placed = placed.await.unwrap_or_default();
        placed.ok_or_else(|| unavailable("no coordinator answers"))
    }
}

fn running(placed: Placed, history: &SearchHistory) -> Result<Route, FindError> {
    let is_current = |route: &Route| Some(route.epoch) >= history.lost_epoch(route.world);
    match (placed.result(), placed.route) {
        (placed::Result::Running, Some(route)) if is_current(&route) => Ok(route),
        _ if placed.message.is_empty() => Err(unavailable("the world is not running")),
        _ => Err(FindError::Unavailable(placed.message)),
    }
}

fn unavailable(why: &str) -> FindError {
    FindError::Unavailable(why.to_owned())
}
