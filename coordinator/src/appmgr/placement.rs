//! Getting a world to run somewhere.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use evershard_assets::MapList;
use evershard_cluster::{
    calls::{CallError, Caller, Failure},
    node::Node,
    single_flight::{SharedResult, SingleFlight},
};
use evershard_protocol::{
    ids::{Epoch, NodeId, WorldId},
    proto::{
        node::Route,
        placement::{HostWorld, LocateWorld, Placed, hosted, placed},
        store::{ListWorlds, PlaceWorld, WorldRow},
    },
};
use evershard_transport::Backoff;
use tokio::time::{Instant, timeout};
use tracing::{Instrument, debug, error_span, info};

use super::{
    Settings,
    closing::{BrokenWorlds, Closure},
    fitness::{Needs, NoSpace, Unfit},
    history::{COMMIT_TIMEOUT, Histories},
    load_rate::LoadRate,
    map_index::MapIndex,
    metrics::AppmgrMetrics,
    openings::{MAX_DUNGEONS, MAX_NEW_MATCHES, Openings},
    spaces::{Health, Spaces},
    versions::Occasion,
};

/// Short of a caller's own timeout, so that it hears why.
const TIMEOUT: Duration = Duration::from_secs(8);
const FIRST_RETRY: Duration = Duration::from_millis(20);
/// The longest pause between two looks at a space that does not answer.
const WATCH_INTERVAL: Duration = Duration::from_millis(250);
/// How long a wanted world stays with a space that has a lease and cannot be dialled. Longer than a
/// lease lasts, so that one which has simply died is found dead first.
const UNREACHABLE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, thiserror::Error)]
pub enum PlaceError {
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
    /// By code.
    pub new_matches: Openings<String, MAX_NEW_MATCHES>,
    pub joined_matches: Openings<WorldId, MAX_DUNGEONS>,
    /// These two are by map and party.
    pub party_dungeons: Openings<(String, String), MAX_DUNGEONS>,
    pub own_dungeons: Openings<(String, String), MAX_DUNGEONS>,
    homeless_timeout: Duration,
    load_rate: LoadRate,
    /// By map, party and the worlds that are full.
    pub finding: SingleFlight<(String, String, BTreeSet<u64>), Outcome>,
    locating: SingleFlight<WorldId, Outcome>,
}

/// How one `HostWorld` ended.
enum Attempt {
    Running(Route),
    /// The row is to be read again, after a pause.
    Retry(String),
    SpaceDead,
    /// The space has a lease, and cannot be dialled: it is cut off, or advertises a wrong address.
    Unreachable(String),
    /// The space takes no worlds.
    Declined,
    /// The space has given the world up, because its tick does not end.
    Hung,
    /// The world would not load.
    Broken(String),
}

impl Placement {
    pub fn new(node: &Node, maps: &MapList, settings: &Settings) -> Self {
        let caller = Caller::new(node);
        Self {
            node: node.clone(),
            spaces: Spaces::new(node, &caller),
            caller,
            maps: MapIndex::new(maps, settings.homeless_timeout),
            load_rate: LoadRate::new(settings.loads_per_second),
            broken: BrokenWorlds::default(),
            new_matches: Openings::new(),
            joined_matches: Openings::new(),
            party_dungeons: Openings::new(),
            own_dungeons: Openings::new(),
            finding: SingleFlight::new(node),
            locating: SingleFlight::new(node),
            histories: Histories::default(),
            metrics: AppmgrMetrics::register(&node.metrics),
            homeless_timeout: settings.homeless_timeout,
        }
    }

    pub async fn answer_locate(self: Arc<Self>, request: LocateWorld) -> Result<Placed, Failure> {
        Ok(self.reply(match WorldId::from_field(request.world) {
            Some(world) => self.locate(world).await?,
            None => Err(PlaceError::Closed),
        }))
    }

    /// Gets an open world running, on its own space if that lives and otherwise on another.
    pub fn locate(self: &Arc<Self>, world: WorldId) -> SharedResult<Outcome> {
        let placement = self.clone();
        let work = async move {
            let mut obstacle = String::from("its space did not answer");
            let outcome = timeout(TIMEOUT, placement.bring_up(world, &mut obstacle)).await;
            let late = |_| unavailable(&format!("world {world} did not start: {obstacle}"));
            outcome.map_err(late)?
        };
        let span = error_span!(parent: self.node.span(), "world", %world);
        self.locating.join(world, work.instrument(span))
    }

    /// As [`Self::locate`], for those who wait.
    pub async fn located(self: &Arc<Self>, world: WorldId) -> Outcome {
        let outcome = self.locate(world).await;
        outcome.unwrap_or_else(|_| Err(unavailable("appmgr is stopping")))
    }

    /// The row of an open world.
    pub async fn row(&self, world: WorldId) -> Result<Option<WorldRow>, CallError> {
        let list = ListWorlds {
            map: String::new(),
            world: world.0,
        };
        Ok(self.caller.call(&list).await?.worlds.pop())
    }

    pub fn count_locating(&self) -> usize {
        self.locating.count()
    }

    pub fn is_locating(&self, world: WorldId) -> bool {
        self.locating.is_running(&world)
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
            PlaceError::NoSuchMap(_) => (placed::Result::NoSuchMap, "no_such_map"),
            PlaceError::Closed | PlaceError::Broken(_) | PlaceError::Homeless(_) => {
                (placed::Result::Closed, "closed")
            }
            PlaceError::RunsElsewhere(_) => (placed::Result::Unavailable, "runs_elsewhere"),
            PlaceError::NoSeat(_) => (placed::Result::NoSeat, "no_seat"),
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

    /// Each round starts from the row, since other appmgrs may be at the same work.
    async fn bring_up(&self, world: WorldId, obstacle: &mut String) -> Outcome {
        let mut backoff = Backoff::new(&self.node.random, FIRST_RETRY, WATCH_INTERVAL);
        let mut has_turn = false;
        // The space that was last asked to load it, and the epoch before that.
        let mut asked = None;
        // The space that has refused every dial since then.
        let mut unreachable = None;
        loop {
            let row = self.loadable_row(world).await?;
            if row.epoch == 0 && asked.is_none() && self.move_to_its_plugins(&row).await? {
                continue;
            }
            let (space, epoch) = (NodeId(row.space), Epoch(row.epoch));
            let runs = self.histories.last_ran(world) == Some((space, epoch));
            let attempt = match self.spaces.health(&row).await {
                Health::Alive(address) => {
                    if !runs && !has_turn {
                        has_turn = self.load_rate.take_turn().await;
                        if !has_turn {
                            return Err(unavailable("too many worlds are waiting to load"));
                        }
                    }
                    asked = asked
                        .filter(|&(last, _)| last == space)
                        .or(Some((space, epoch)));
                    self.host(&row, address).await
                }
                Health::Dead if self.histories.runs_elsewhere(&row) => {
                    return Err(PlaceError::RunsElsewhere(space));
                }
                Health::Dead => Attempt::SpaceDead,
                Health::Unknown => Attempt::Retry("the directory is unavailable".into()),
            };
            let unreachable_before = unreachable.take().filter(|&(last, _)| last == space);
            let cause = match attempt {
                Attempt::Running(route) => {
                    self.started(row, &route).await;
                    return Ok(route);
                }
                Attempt::Retry(why) => {
                    *obstacle = why;
                    backoff.wait().await;
                    continue;
                }
                Attempt::Unreachable(why) => {
                    *obstacle = why;
                    let since = unreachable_before.map_or_else(Instant::now, |(_, since)| since);
                    // If no other answers either, it may be this appmgr that is cut off.
                    if since.elapsed() < UNREACHABLE_TIMEOUT || !self.spaces.another_answers(space)
                    {
                        unreachable = Some((space, since));
                        backoff.wait().await;
                        continue;
                    }
                    "unreachable"
                }
                Attempt::SpaceDead => {
                    // It is a suspect only if that space got as far as reading it.
                    let was_read =
                        asked.is_some_and(|(last, before)| last == space && before < epoch);
                    if runs || was_read {
                        self.histories.count_death(world, space);
                    }
                    "dead"
                }
                Attempt::Declined => {
                    // Its lease may not say so yet, and then it can be chosen again.
                    *obstacle = "its space takes no worlds".into();
                    backoff.wait().await;
                    "declined"
                }
                Attempt::Hung => {
                    self.histories.count_hang(world, space);
                    backoff.wait().await;
                    "hung"
                }
                Attempt::Broken(why) => {
                    self.histories.count_failed_load(world, space, why);
                    "failed_load"
                }
            };
            // A failed load has raised the epoch, which the move compares.
            let now = self.loadable_row(world).await?;
            if now.space == row.space {
                self.move_elsewhere(&now, cause).await?;
            }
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

    /// Reads a world's row, and closes the world instead if it takes its spaces down.
    async fn loadable_row(&self, world: WorldId) -> Result<WorldRow, PlaceError> {
        loop {
            let row = self.row(world).await?.ok_or(PlaceError::Closed)?;
            let Some(why) = self.histories.condemnation(world) else {
                return Ok(row);
            };
            if self.close(&row, Closure::Broken(&why)).await? {
                return Err(PlaceError::Broken(why));
            }
        }
    }

    /// A new world's space is chosen before the plugins that it inherits from the last are known.
    /// Returns whether it was moved to one that has them. If none has, it runs without.
    async fn move_to_its_plugins(&self, row: &WorldRow) -> Result<bool, CallError> {
        let needs = Needs::of(&self.caller, row).await?;
        let lease = self.spaces.lease(NodeId(row.space)).await;
        if !lease.is_some_and(|lease| matches!(needs.check(&lease), Err(Unfit::NoPlugin(_)))) {
            return Ok(false);
        }
        let version = self.version_choice(&row.map, row.map_hash, Occasion::Start);
        match self.spaces.choose(&needs, &version, &BTreeSet::new()).await {
            Ok(space) => self.place(row, space).await.map(|_| true),
            Err(_) => Ok(false),
        }
    }

    async fn host(&self, row: &WorldRow, address: String) -> Attempt {
        let host = HostWorld {
            world: row.id,
            epoch: row.epoch,
        };
        let answer = tokio::select! {
            biased;
            answer = self.caller.call_at(&address, &host) => answer,
            () = self.spaces.until_dead(NodeId(row.space)) => {
                return Attempt::Retry("its space died".into());
            }
        };
        match answer.map(|hosted| hosted.result) {
            Ok(Some(hosted::Result::Epoch(epoch))) => Attempt::Running(Route {
                world: row.id,
                epoch,
                space: row.space,
                address,
            }),
            Ok(Some(hosted::Result::Broken(why))) => Attempt::Broken(why),
            Ok(Some(hosted::Result::Declined(_))) => Attempt::Declined,
            Ok(Some(hosted::Result::Hung(_))) => Attempt::Hung,
            Ok(Some(hosted::Result::NotMine(_)) | None) => {
                Attempt::Retry("its space disowned it".into())
            }
            Err(error @ CallError::Unreachable(_)) => Attempt::Unreachable(error.to_string()),
            Err(error) => Attempt::Retry(error.to_string()),
        }
    }

    /// Closes the world instead if every space has failed to load it, or none can take it.
    async fn move_elsewhere(&self, row: &WorldRow, cause: &'static str) -> Result<(), PlaceError> {
        let world = WorldId(row.id);
        let needs = Needs::of(&self.caller, row).await?;
        let version = self.version_choice(&row.map, row.map_hash, self.histories.occasion(world));
        let mut avoid = self.histories.failed_on(world);
        avoid.insert(NodeId(row.space));
        let space = match self.spaces.choose(&needs, &version, &avoid).await {
            Ok(space) => space,
            Err(why) => return Err(self.wait_or_close(row, why).await?),
        };
        if avoid.contains(&space)
            && let Some(why) = self.histories.why_unloadable(world)
            && self.close(row, Closure::Broken(&why)).await?
        {
            return Err(PlaceError::Broken(why));
        }
        self.histories.found_space(world);
        if self.place(row, space).await? {
            self.metrics.takeovers.count(cause);
            info!(from = row.space, to = space.0, cause, "moved a world");
        }
        Ok(())
    }

    /// Returns what to tell those who want a world that no space can take.
    async fn wait_or_close(&self, row: &WorldRow, why: NoSpace) -> Result<PlaceError, CallError> {
        let is_unlisted = match self.map(&row.map).await {
            Ok(map) => map.dungeon != row.dungeon,
            Err(error) => matches!(error, PlaceError::NoSuchMap(_)),
        };
        let has_waited = self.histories.homeless_for(WorldId(row.id)) >= self.homeless_timeout;
        let has_stopped = self.histories.unchanged_for(row) >= COMMIT_TIMEOUT;
        let closure = if is_unlisted {
            Closure::MapUnlisted
        } else {
            Closure::NoSpace
        };
        if has_stopped && (is_unlisted || has_waited) && self.close(row, closure).await? {
            return Ok(PlaceError::Homeless(why));
        }
        Ok(why.into())
    }

    /// Returns whether the world has moved there.
    async fn place(&self, row: &WorldRow, space: NodeId) -> Result<bool, CallError> {
        let place = PlaceWorld {
            world: row.id,
            expected_space: row.space,
            expected_epoch: row.epoch,
            space: space.0,
            ..PlaceWorld::default()
        };
        let placed = self.caller.call(&place).await?.world;
        Ok(placed.is_some_and(|placed| placed.space == space.0 && placed.space != row.space))
    }
}
