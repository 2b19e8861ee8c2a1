//! What appmgr knows of worlds and spaces, and the steps that its other modules share.

use std::{collections::BTreeSet, time::Duration};

use evershard_assets::MapList;
use evershard_cluster::{
    calls::{CallError, Caller},
    node::Node,
    single_flight::SingleFlight,
};
use evershard_protocol::{
    actors::AddressError,
    ids::{Epoch, NodeId, WorldId},
    proto::{
        node::{Lease, MapVersion, Role, Route},
        placement::{Placed, placed},
        store::*,
    },
    rate::{Rate, RateLimiter},
    regions::RegionGrid,
};
use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::Instant};
use tracing::{debug, error, info, warn};

use super::{
    Settings,
    closing::{BrokenWorlds, CloseReason},
    history::Histories,
    map_index::MapIndex,
    map_versions::{PlacementCause, VersionChoice},
    metrics::AppmgrMetrics,
    moves::MoveLog,
    recent_worlds::{MAX_DUNGEONS, MAX_NEW_MATCHES, RecentWorlds},
    requirements::NoSpace,
    spaces::Spaces,
};

const ACTOR_LOADS_PER_SECOND: u32 = 500;
/// On a store that cannot keep that rate up, every world's commits wait behind the loads.
const ACTOR_LOADS_AT_ONCE: usize = 16;

#[derive(Clone, Debug, thiserror::Error)]
pub enum PlaceError {
    #[error(transparent)]
    Address(#[from] AddressError),
    #[error("there is no map {0:?}")]
    NoSuchMap(String),
    #[error("the world is closed")]
    Closed,
    #[error("the world was closed, because {0}")]
    Broken(String),
    #[error("the world was closed, because {0}")]
    Homeless(NoSpace),
    #[error("the world runs on space {0}, which is cut off or has another directory or secret")]
    RunsElsewhere(NodeId),
    #[error("{0}")]
    NoSeat(&'static str),
    #[error("you have {0}; wait a few seconds")]
    TooMany(&'static str),
    #[error(transparent)]
    NoSpace(#[from] NoSpace),
    #[error("{0}")]
    Unavailable(String),
}

impl From<CallError> for PlaceError {
    fn from(error: CallError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

pub fn unavailable(why: &str) -> PlaceError {
    PlaceError::Unavailable(why.to_owned())
}

pub type Outcome = Result<Route, PlaceError>;

pub struct Placement {
    pub node: Node,
    pub caller: Caller,
    pub maps: MapIndex,
    pub spaces: Spaces,
    pub histories: Histories,
    pub metrics: AppmgrMetrics,
    pub broken: BrokenWorlds,
    pub moves: MoveLog,
    /// By code.
    pub new_matches: RecentWorlds<String, MAX_NEW_MATCHES>,
    pub joined_matches: RecentWorlds<WorldId, MAX_DUNGEONS>,
    /// These two are by map and party.
    pub party_dungeons: RecentWorlds<(String, String), MAX_DUNGEONS>,
    pub own_dungeons: RecentWorlds<(String, String), MAX_DUNGEONS>,
    pub homeless_timeout: Duration,
    /// Spaces out the loading of worlds, so that a cold start does not overload the store.
    pub load_rate: Mutex<RateLimiter>,
    /// The same for actors, which must not keep a map from loading.
    pub actor_load_rate: Mutex<RateLimiter>,
    pub actor_loads: Semaphore,
    pub linger: Duration,
    pub started_at: Instant,
    /// By map, party and the worlds that are full.
    pub finding: SingleFlight<(String, String, BTreeSet<u64>), Outcome>,
    pub locating: SingleFlight<WorldId, Outcome>,
    /// By map.
    pub changing_layouts: SingleFlight<String, Result<Option<RegionGrid>, PlaceError>>,
}

impl Placement {
    pub fn new(node: &Node, maps: &MapList, settings: &Settings) -> Self {
        let (caller, loads) = (Caller::new(node), settings.loads_per_second.max(1));
        Self {
            node: node.clone(),
            spaces: Spaces::new(node, &caller, settings.directory_refill),
            moves: MoveLog::new(node, &caller),
            caller,
            maps: MapIndex::new(maps, settings.homeless_timeout),
            load_rate: Mutex::new(RateLimiter::new(Rate::per_second(loads, loads))),
            actor_load_rate: Mutex::new(RateLimiter::new(Rate::per_second(
                ACTOR_LOADS_PER_SECOND,
                ACTOR_LOADS_PER_SECOND,
            ))),
            actor_loads: Semaphore::new(ACTOR_LOADS_AT_ONCE),
            linger: settings.empty_world_linger,
            started_at: Instant::now(),
            broken: BrokenWorlds::default(),
            new_matches: RecentWorlds::new(),
            joined_matches: RecentWorlds::new(),
            party_dungeons: RecentWorlds::new(),
            own_dungeons: RecentWorlds::new(),
            finding: SingleFlight::new(node),
            locating: SingleFlight::new(node),
            changing_layouts: SingleFlight::new(node),
            histories: Histories::default(),
            metrics: AppmgrMetrics::register(&node.metrics),
            homeless_timeout: settings.homeless_timeout,
        }
    }

    /// The appmgr that does what only one need do. For a moment, two may each take it to be them.
    pub async fn leader(&self) -> Option<Lease> {
        let appmgrs = self.node.directory.leases(Role::Appmgr).await.ok()?;
        appmgrs.into_iter().min_by_key(|lease| lease.node)
    }

    /// The rows of the open worlds. A map that is not empty, or a world that is not 0, narrows them.
    pub async fn rows(&self, map: &str, world: u64) -> Result<Vec<WorldRow>, CallError> {
        let map = map.to_owned();
        let list = ListWorlds {
            map,
            world,
            ..ListWorlds::default()
        };
        Ok(self.caller.call(&list).await?.worlds)
    }

    /// The row of an open world.
    pub async fn row(&self, world: WorldId) -> Result<Option<WorldRow>, CallError> {
        Ok(self.rows("", world.0).await?.pop())
    }

    pub fn reply(&self, outcome: Outcome) -> Placed {
        let error = match outcome {
            Ok(route) => {
                return Placed {
                    result: placed::Result::Running.into(),
                    message: String::new(),
                    route: Some(route),
                };
            }
            Err(error) => error,
        };
        let (result, reason) = match error {
            PlaceError::NoSuchMap(_) | PlaceError::Address(_) => {
                (placed::Result::NoSuchMap, "no_such_map")
            }
            PlaceError::Closed | PlaceError::Broken(_) | PlaceError::Homeless(_) => {
                (placed::Result::Closed, "closed")
            }
            PlaceError::RunsElsewhere(_) => (placed::Result::Unavailable, "runs_elsewhere"),
            PlaceError::NoSeat(_) | PlaceError::TooMany(_) => (placed::Result::NoSeat, "no_seat"),
            PlaceError::NoSpace(_) => (placed::Result::Unavailable, "no_space"),
            PlaceError::Unavailable(_) => (placed::Result::Unavailable, "unavailable"),
        };
        self.metrics.refusals.count(reason);
        Placed {
            result: result.into(),
            message: error.to_string(),
            route: None,
        }
    }

    /// Notes that the world of `row` now runs at `route`.
    pub async fn started(&self, mut row: WorldRow, route: &Route) {
        (row.space, row.epoch) = (route.space, route.epoch);
        self.saw_running(&row);
        if let Err(error) = self.record_version(&row).await {
            debug!(%error, "a world's version of its map is left to reconciling");
        }
    }

    pub fn saw_running(&self, row: &WorldRow) {
        (self.histories).saw_running(WorldId(row.id), NodeId(row.space), Epoch(row.epoch));
        self.broken.saw_running(row);
    }

    /// The map of this name, or for an empty name the start map.
    pub async fn map(&self, name: &str) -> Result<MapVersion, PlaceError> {
        let listed = || match name {
            "" => self.maps.start(),
            name => self.maps.get(name),
        };
        if let Some(map) = listed() {
            return Ok(map);
        }
        let spaces = self.spaces.leases().await;
        self.maps.update(&spaces);
        listed().ok_or_else(|| match spaces.is_empty() {
            true => NoSpace::NoneRunning.into(),
            false if self.spaces.has_refilled() => PlaceError::NoSuchMap(name.to_owned()),
            false => unavailable("the spaces are not all known yet"),
        })
    }

    /// Closes a world, which frees its players. The caller needs evidence that the world does not
    /// run, and to delete a dungeon's state, evidence that its party has left.
    ///
    /// It returns false if it was loaded again since `row` was read.
    pub async fn close(&self, row: &WorldRow, reason: CloseReason<'_>) -> Result<bool, CallError> {
        let close = CloseWorld {
            world: row.id,
            expected_epoch: row.epoch,
            keep_state: !matches!(reason, CloseReason::StoodEmpty | CloseReason::Abandoned),
        };
        if self.caller.call(&close).await?.world.is_some() {
            return Ok(false);
        }
        self.histories.forget(WorldId(row.id));
        self.metrics.closures.count(reason.label());
        let (world, map, kept) = (row.id, &row.map, close.keep_state || !row.dungeon);
        match row.actor() {
            Some(actor) => debug!(world, %actor, why = reason.label(), "closed an actor"),
            None => info!(world, map, why = reason.label(), kept, "closed a world"),
        }
        if let CloseReason::Broken(why) = reason {
            error!(
                world,
                map, why, "a world is broken; what it has saved is kept"
            );
            self.broken.insert(row, why);
        }
        Ok(true)
    }

    pub fn version_choice(&self, map: &str, current: u64, cause: PlacementCause) -> VersionChoice {
        VersionChoice {
            current,
            own: self.maps.own_hash(map),
            cause,
        }
    }

    /// The hash of the map on a running world's space, if the row has another.
    pub fn unrecorded_version(&self, row: &WorldRow) -> Option<u64> {
        let hash = self.spaces.map_hash(NodeId(row.space), &row.map);
        (hash != 0 && hash != row.map_hash).then_some(hash)
    }

    /// Stores the version of a world that runs at the row's space and epoch, for every appmgr.
    pub async fn record_version(&self, row: &WorldRow) -> Result<(), CallError> {
        let Some(map_hash) = self.unrecorded_version(row) else {
            return Ok(());
        };
        let place = PlaceWorld {
            world: row.id,
            expected_space: row.space,
            expected_epoch: row.epoch,
            space: row.space,
            map_hash,
        };
        let now = self.caller.call(&place).await?.world;
        if row.map_hash != 0 && now.is_some_and(|now| now.map_hash == map_hash) {
            self.metrics.map_changes.inc();
            let (world, map, space) = (row.id, &row.map, row.space);
            warn!(
                world,
                map, space, "a world now runs another version of its map"
            );
        }
        Ok(())
    }
}
