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
        store::{CloseWorld, ListWorlds, OpenWorld, PlaceWorld, WorldRow},
    },
};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tracing::{Instrument, error_span, info, warn};

use super::{
    Settings,
    flights::{Flight, Flights},
    load_rate::LoadRate,
    spaces::{Health, Spaces},
};

/// Short of a caller's own patience, so that it hears why.
const PATIENCE: Duration = Duration::from_secs(8);
const FIRST_RETRY: Duration = Duration::from_millis(20);
/// The longest pause between two looks at a space that does not answer.
const WATCH_INTERVAL: Duration = Duration::from_millis(250);
const FAILED_LOADS: u32 = 3;
const MAX_PARTY_BYTES: usize = 256;

#[derive(Clone, Debug, thiserror::Error)]
pub enum PlaceError {
    #[error("there is no map {0:?}")]
    NoSuchMap(String),
    #[error("the world is closed")]
    Closed,
    #[error("the world was closed, because it cannot be loaded: {0}")]
    Broken(String),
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
    load_rate: LoadRate,
    /// By map, party and the worlds that are full.
    finding: Flights<(String, String, BTreeSet<u64>), Outcome>,
    locating: Flights<WorldId, Outcome>,
    histories: Mutex<BTreeMap<WorldId, History>>,
}

/// What this appmgr has seen of an open world.
#[derive(Default)]
struct History {
    last_ran: Option<(NodeId, Epoch)>,
    failed_loads: u32,
    last_failure: String,
}

/// How one `HostWorld` ended.
enum Attempt {
    Running(Route),
    /// The row is to be read again, after a pause.
    Retry(String),
    /// The space took the call, and has not answered.
    Unanswered,
    /// The world needs another space, through no fault of its own.
    SpaceDead,
    /// The world would not load, or its space died over it.
    Failed(String),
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
            finding: Flights::new(node),
            locating: Flights::new(node),
            histories: Mutex::default(),
        }
    }

    pub async fn answer_find(self: Arc<Self>, request: FindWorld) -> Result<Placed, Failure> {
        let map = match request.map.as_str() {
            "" => Some(self.maps.start()),
            name => self.maps.get(name),
        };
        let Some(map) = map.cloned() else {
            return Ok(reply(Err(PlaceError::NoSuchMap(request.map))));
        };
        let (party, full) = match map.kind {
            MapKind::Dungeon => (request.party, BTreeSet::new()),
            MapKind::Public => (String::new(), request.full.into_iter().collect()),
        };
        if party.len() > MAX_PARTY_BYTES {
            let why = format!("a party's name is at most {MAX_PARTY_BYTES} bytes");
            return Err(Failure(why));
        }
        let key = (map.name.clone(), party.clone(), full.clone());
        let work = self.clone().find(map, party, full);
        Ok(reply(match self.finding.join(key, work).await? {
            // The caller asked for a map, and may ask again.
            Err(error @ (PlaceError::Closed | PlaceError::Broken(_))) => {
                Err(unavailable(&error.to_string()))
            }
            outcome => outcome,
        }))
    }

    pub async fn answer_locate(self: Arc<Self>, request: LocateWorld) -> Result<Placed, Failure> {
        Ok(reply(match WorldId::from_field(request.world) {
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

    pub fn is_locating(&self, world: WorldId) -> bool {
        self.locating.is_running(&world)
    }

    /// Closes a world, and returns false if it was loaded again since `row` was read.
    pub async fn close(&self, row: &WorldRow, why: &str) -> Result<bool, CallError> {
        let close = CloseWorld {
            world: row.id,
            expected_epoch: row.epoch,
        };
        let closed = self.caller.call(&close).await?.world.is_none();
        if closed {
            self.forget(WorldId(row.id));
            info!(world = row.id, map = row.map, why, "closed a world");
        }
        Ok(closed)
    }

    pub fn saw_running(&self, world: WorldId, space: NodeId, epoch: Epoch) {
        let history = History {
            last_ran: Some((space, epoch)),
            ..History::default()
        };
        self.histories.lock().insert(world, history);
    }

    /// Where and at which epoch this appmgr last saw the world run.
    pub fn last_ran(&self, world: WorldId) -> Option<(NodeId, Epoch)> {
        self.histories.lock().get(&world)?.last_ran
    }

    pub fn remembered(&self) -> Vec<WorldId> {
        self.histories.lock().keys().copied().collect()
    }

    pub fn forget(&self, world: WorldId) {
        self.histories.lock().remove(&world);
    }

    async fn find(self: Arc<Self>, map: MapRow, party: String, full: BTreeSet<u64>) -> Outcome {
        // The world that is picked can close before it runs. The next pick is then a new one.
        for _ in 0..3 {
            let world = match map.kind {
                MapKind::Dungeon => self.open(&map, party.clone()).await?,
                MapKind::Public => self.pick_copy(&map, &full).await?,
            };
            match self.locate(world).await {
                Ok(Err(PlaceError::Closed)) => {}
                Ok(outcome) => return outcome,
                Err(_) => return Err(unavailable("appmgr is stopping")),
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
        self.open(map, copy.to_string()).await
    }

    async fn open(&self, map: &MapRow, instance: String) -> Result<WorldId, PlaceError> {
        let open = OpenWorld {
            map: map.name.clone(),
            dungeon: map.kind == MapKind::Dungeon,
            instance,
            space: self.choose_space(None).await?.0,
        };
        let row = self.caller.call(&open).await?.world;
        Ok(WorldId(row.ok_or(PlaceError::Closed)?.id))
    }

    async fn choose_space(&self, avoid: Option<NodeId>) -> Result<NodeId, PlaceError> {
        let space = self.spaces.choose(avoid).await;
        space.ok_or_else(|| unavailable("no space is running"))
    }

    /// Each round starts from the row, since other appmgrs may be at the same work.
    async fn bring_up(&self, world: WorldId, obstacle: &mut String) -> Outcome {
        let mut backoff = Backoff::new(&self.node.random, FIRST_RETRY, WATCH_INTERVAL);
        let mut has_turn = false;
        let mut unanswered_by = None;
        loop {
            let row = self.loadable_row(world).await?;
            let space = NodeId(row.space);
            let runs = self.last_ran(world) == Some((space, Epoch(row.epoch)));
            if !runs && !has_turn {
                has_turn = self.load_rate.take_turn().await;
                if !has_turn {
                    return Err(unavailable("too many worlds are waiting to load"));
                }
            }
            let died = || Attempt::Failed("its space died while loading it".into());
            let attempt = match self.spaces.health(&row).await {
                Health::Alive(address) => tokio::select! {
                    biased;
                    attempt = self.host(&row, address) => attempt,
                    () = self.until_dead(&row) => if runs { Attempt::SpaceDead } else { died() },
                },
                Health::Dead if !runs && unanswered_by == Some(space) => died(),
                Health::Dead => Attempt::SpaceDead,
                Health::Unknown => Attempt::Retry("the directory is unavailable".into()),
            };
            match attempt {
                Attempt::Running(route) => {
                    self.saw_running(world, space, Epoch(route.epoch));
                    return Ok(route);
                }
                Attempt::Retry(why) => {
                    *obstacle = why;
                    backoff.wait().await;
                }
                Attempt::Unanswered => {
                    unanswered_by = Some(space);
                    backoff.wait().await;
                }
                Attempt::SpaceDead => self.move_elsewhere(&row).await?,
                Attempt::Failed(why) => {
                    self.count_failure(world, why);
                    // A failed load may have raised the epoch, which the move compares.
                    let row = self.loadable_row(world).await?;
                    if row.space == space.0 {
                        self.move_elsewhere(&row).await?;
                    }
                }
            }
        }
    }

    /// Reads a world's row, and closes the world instead if no space should load it.
    async fn loadable_row(&self, world: WorldId) -> Result<WorldRow, PlaceError> {
        let list = ListWorlds {
            map: String::new(),
            world: world.0,
        };
        loop {
            let row = self.caller.call(&list).await?.worlds.pop();
            let row = row.ok_or(PlaceError::Closed)?;
            let is_dungeon = |map: &MapRow| map.kind == MapKind::Dungeon;
            let (why, error) = if self.maps.get(&row.map).map(is_dungeon) != Some(row.dungeon) {
                ("its map is no longer listed", PlaceError::Closed)
            } else if let Some(failure) = self.final_failure(world) {
                ("it cannot be loaded", PlaceError::Broken(failure))
            } else {
                return Ok(row);
            };
            if self.close(&row, why).await? {
                return Err(error);
            }
        }
    }

    async fn host(&self, row: &WorldRow, address: String) -> Attempt {
        let host = HostWorld { world: row.id, epoch: row.epoch };
        let answer = self.caller.call_at(&address, &host).await;
        match answer.map(|hosted| hosted.result) {
            Ok(Some(hosted::Result::Epoch(epoch))) => Attempt::Running(Route {
                world: row.id,
                epoch,
                space: row.space,
                address,
            }),
            Ok(Some(hosted::Result::Broken(why))) => Attempt::Failed(why),
            Ok(_) => {
                Attempt::Retry("its space disowned it".into())
            }
            Err(CallError::NoAnswer(_)) => Attempt::Unanswered,
            Err(error) => Attempt::Retry(error.to_string()),
        }
    }

    /// A frozen space keeps its links open, so only its lease tells.
    async fn until_dead(&self, row: &WorldRow) {
        loop {
            sleep(WATCH_INTERVAL).await;
            if self.spaces.health(row).await == Health::Dead {
                return;
            }
        }
    }

    async fn move_elsewhere(&self, row: &WorldRow) -> Result<(), PlaceError> {
        let space = self.choose_space(Some(NodeId(row.space))).await?;
        let place = PlaceWorld {
            world: row.id,
            expected_space: row.space,
            expected_epoch: row.epoch,
            space: space.0,
        };
        if let Some(placed) = self.caller.call(&place).await?.world
            && placed.space != row.space
        {
            info!(from = row.space, to = placed.space, "moved a world");
        }
        Ok(())
    }

    fn count_failure(&self, world: WorldId, why: String) {
        warn!(why, "a world failed to load");
        let mut histories = self.histories.lock();
        let history = histories.entry(world).or_default();
        history.failed_loads += 1;
        history.last_failure = why;
    }

    fn final_failure(&self, world: WorldId) -> Option<String> {
        let histories = self.histories.lock();
        let history = histories.get(&world)?;
        (history.failed_loads >= FAILED_LOADS).then(|| history.last_failure.clone())
    }
}

fn reply(outcome: Outcome) -> Placed {
    let result = match &outcome {
        Ok(_) => placed::Result::Running,
        Err(PlaceError::NoSuchMap(_)) => placed::Result::NoSuchMap,
        Err(PlaceError::Closed | PlaceError::Broken(_)) => placed::Result::Closed,
        Err(PlaceError::Unavailable(_)) => placed::Result::Unavailable,
    };
    let message = outcome.as_ref().err().map(ToString::to_string);
    Placed {
        result: result.into(),
        message: message.unwrap_or_default(),
        route: outcome.ok(),
    }
}
