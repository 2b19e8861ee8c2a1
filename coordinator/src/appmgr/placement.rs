//! Finding a player a world, and getting a world to run somewhere.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use evershard_shared::{
    assets::{MapKind, MapList, MapRow},
    calls::{CallError, Caller, Failure},
    ids::{Epoch, NodeId, WorldId},
    node::{Backoff, Node},
    proto::{
        node::Route,
        placement::{FindWorld, HostWorld, LocateWorld, Placed, hosted, placed},
        store::{CloseWorld, ListWorlds, MatchTerms, OpenWorld, PlaceWorld, WorldRow},
    },
};
use tokio::time::{Instant, timeout};
use tracing::{Instrument, error_span, info, warn};

use super::{
    Settings,
    fitness::{Needs, NoSpace},
    flights::{Flight, Flights},
    history::Histories,
    load_rate::LoadRate,
    metrics::AppmgrMetrics,
    openings::{MAX_NEW_MATCHES, MAX_PARTIES, Openings},
    spaces::{Health, Spaces},
};

/// Short of a caller's own patience, so that it hears why.
const PATIENCE: Duration = Duration::from_secs(8);
const FIRST_RETRY: Duration = Duration::from_millis(20);
/// The longest pause between two looks at a space that does not answer.
const WATCH_INTERVAL: Duration = Duration::from_millis(250);
/// How long a wanted world stays with a space that has a lease and cannot be dialled. Longer than a
/// lease lasts, so that one which has simply died is found dead first.
const UNREACHABLE_PATIENCE: Duration = Duration::from_secs(3);
const MAX_PARTY_BYTES: usize = 256;

#[derive(Clone, Debug, thiserror::Error)]
pub enum PlaceError {
    #[error("there is no map {0:?}")]
    NoSuchMap(String),
    #[error("the world is closed")]
    Closed,
    #[error("the world was closed, because {0}")]
    Broken(String),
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

fn unavailable(why: &str) -> PlaceError {
    PlaceError::Unavailable(why.to_owned())
}

pub type Outcome = Result<Route, PlaceError>;

pub struct Placement {
    pub node: Node,
    pub caller: Caller,
    pub maps: MapList,
    pub spaces: Spaces,
    pub histories: Histories,
    pub metrics: AppmgrMetrics,
    pub new_matches: Openings<MAX_NEW_MATCHES>,
    parties: Openings<MAX_PARTIES>,
    homeless_patience: Duration,
    load_rate: LoadRate,
    /// By map, party and the worlds that are full.
    finding: Flights<(String, String, BTreeSet<u64>), Outcome>,
    locating: Flights<WorldId, Outcome>,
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
    pub fn new(node: &Node, maps: MapList, settings: &Settings) -> Self {
        let caller = Caller::new(node);
        Self {
            node: node.clone(),
            spaces: Spaces::new(node, &caller),
            caller,
            maps,
            load_rate: LoadRate::new(settings.loads_per_second),
            new_matches: Openings::default(),
            parties: Openings::default(),
            finding: Flights::new(node),
            locating: Flights::new(node),
            histories: Histories::default(),
            metrics: AppmgrMetrics::register(&node.metrics),
            homeless_patience: settings.homeless_patience,
        }
    }

    pub async fn answer_find(self: Arc<Self>, request: FindWorld) -> Result<Placed, Failure> {
        let map = match request.map.as_str() {
            "" => Some(self.maps.start()),
            name => self.maps.get(name),
        };
        let Some(map) = map.cloned() else {
            return Ok(self.reply(Err(PlaceError::NoSuchMap(request.map))));
        };
        let (party, full) = match map.kind {
            MapKind::Dungeon => (request.party, BTreeSet::new()),
            _ => (String::new(), request.full.into_iter().collect()),
        };
        if party.len() > MAX_PARTY_BYTES {
            let why = format!("a party's name is at most {MAX_PARTY_BYTES} bytes");
            return Err(Failure(why));
        }
        if request.party_named_by != 0
            && !party.is_empty()
            && !self.parties.count(request.party_named_by, &party)
        {
            let why = "you have named too many parties; wait a few seconds";
            return Ok(self.reply(Err(PlaceError::NoSeat(why))));
        }
        let key = (map.name.clone(), party.clone(), full.clone());
        let work = self.clone().find(map, party, full);
        Ok(self.reply(match self.finding.join(key, work).await? {
            // The caller asked for a map, and may ask again.
            Err(error @ (PlaceError::Closed | PlaceError::Broken(_))) => {
                Err(unavailable(&error.to_string()))
            }
            outcome => outcome,
        }))
    }

    pub async fn answer_locate(self: Arc<Self>, request: LocateWorld) -> Result<Placed, Failure> {
        Ok(self.reply(match WorldId::from_field(request.world) {
            Some(world) => self.locate(world).await?,
            None => Err(PlaceError::Closed),
        }))
    }

    /// Gets an open world running, on its own space if that lives and otherwise on another.
    pub fn locate(self: &Arc<Self>, world: WorldId) -> Flight<Outcome> {
        let placement = self.clone();
        let work = async move {
            let mut obstacle = String::from("its space did not answer");
            let outcome = timeout(PATIENCE, placement.bring_up(world, &mut obstacle)).await;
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

    /// Closes a world, and returns false if it was loaded again since `row` was read.
    pub async fn close(&self, row: &WorldRow, why: &'static str) -> Result<bool, CallError> {
        let close = CloseWorld {
            world: row.id,
            expected_epoch: row.epoch,
            keep_state: false,
        };
        let closed = self.caller.call(&close).await?.world.is_none();
        if closed {
            self.histories.forget(WorldId(row.id));
            self.metrics.closures.count(why);
            info!(world = row.id, map = row.map, why, "closed a world");
        }
        Ok(closed)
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
            PlaceError::Closed | PlaceError::Broken(_) => (placed::Result::Closed, "closed"),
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

    async fn find(self: Arc<Self>, map: MapRow, party: String, full: BTreeSet<u64>) -> Outcome {
        // The world that is picked can close before it runs. The next pick is then a new one.
        for _ in 0..3 {
            let world = match map.kind {
                MapKind::Dungeon => self.open(&map, party.clone(), None).await?,
                _ => self.pick_copy(&map, &full).await?,
            };
            match self.located(world).await {
                Err(PlaceError::Closed) => {}
                outcome => return outcome,
            }
        }
        Err(PlaceError::Closed)
    }

    async fn pick_copy(&self, map: &MapRow, full: &BTreeSet<u64>) -> Result<WorldId, PlaceError> {
        let list = ListWorlds {
            map: map.name.clone(),
            world: 0,
        };
        let rows = self.caller.call(&list).await?.worlds.into_iter();
        let copies = rows.filter_map(|row| Some((row.instance.parse().ok()?, row)));
        let copies: BTreeMap<usize, _> = copies.collect();
        let has_room = |row: &&WorldRow| row.held < map.capacity && !full.contains(&row.id);
        if let Some(row) = copies.values().find(has_room) {
            return Ok(WorldId(row.id));
        }
        let unused = (0..copies.len()).find(|copy| !copies.contains_key(copy));
        let copy = unused.unwrap_or(copies.len());
        self.open(map, copy.to_string(), None).await
    }

    pub async fn open(
        &self,
        map: &MapRow,
        instance: String,
        terms: Option<MatchTerms>,
    ) -> Result<WorldId, PlaceError> {
        let needs = Needs::read(&self.caller, &map.name, 0).await?;
        let open = OpenWorld {
            map: map.name.clone(),
            dungeon: map.kind == MapKind::Dungeon,
            instance,
            terms,
            space: self.spaces.choose(&needs, None).await?.0,
            map_hash: 0,
        };
        let row = self.caller.call(&open).await?.world;
        Ok(WorldId(row.ok_or(PlaceError::Closed)?.id))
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
                Health::Dead => Attempt::SpaceDead,
                Health::Unknown => Attempt::Retry("the directory is unavailable".into()),
            };
            let unreachable_before = unreachable.take().filter(|&(last, _)| last == space);
            let cause = match attempt {
                Attempt::Running(route) => {
                    self.histories.saw_running(world, space, Epoch(route.epoch));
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
                    if since.elapsed() < UNREACHABLE_PATIENCE || !self.spaces.another_answers(space)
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
                    self.histories.count_failed_load(world, why);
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

    /// Reads a world's row, and closes the world instead if no space should load it.
    async fn loadable_row(&self, world: WorldId) -> Result<WorldRow, PlaceError> {
        loop {
            let row = self.row(world).await?.ok_or(PlaceError::Closed)?;
            let is_dungeon = |map: &MapRow| map.kind == MapKind::Dungeon;
            let (why, error) = if self.maps.get(&row.map).map(is_dungeon) != Some(row.dungeon) {
                ("map_unlisted", PlaceError::Closed)
            } else if let Some(why) = self.histories.condemnation(world) {
                warn!(why, "a world is to be closed");
                ("broken", PlaceError::Broken(why))
            } else {
                return Ok(row);
            };
            if self.close(&row, why).await? {
                return Err(error);
            }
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

    /// Closes the world instead if no space has been able to take it for too long.
    async fn move_elsewhere(&self, row: &WorldRow, cause: &'static str) -> Result<(), PlaceError> {
        let needs = Needs::read(&self.caller, &row.map, row.id).await?;
        let space = match self.spaces.choose(&needs, Some(NodeId(row.space))).await {
            Ok(space) => space,
            Err(why) => {
                if self.histories.homeless_for(WorldId(row.id)) >= self.homeless_patience
                    && self.close(row, "no_space").await?
                {
                    return Err(PlaceError::Broken(why.to_string()));
                }
                return Err(why.into());
            }
        };
        let place = PlaceWorld {
            world: row.id,
            expected_space: row.space,
            expected_epoch: row.epoch,
            space: space.0,
            map_hash: 0,
        };
        if let Some(placed) = self.caller.call(&place).await?.world
            && placed.space == space.0
            && placed.space != row.space
        {
            self.metrics.takeovers.count(cause);
            info!(from = row.space, to = placed.space, cause, "moved a world");
        }
        Ok(())
    }
}
