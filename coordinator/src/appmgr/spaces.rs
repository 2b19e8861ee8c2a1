//! Which spaces there are, which are dead, and which should take the next world.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use evershard_cluster::{calls::Caller, node::Node};
use evershard_protocol::{
    actors::kind_of_map,
    ids::{NodeId, WorldId},
    proto::{
        node::{Lease, Role},
        placement::{ReportWorlds, WorldReport, WorldReports},
        store::WorldRow,
    },
    regions::RegionGrid,
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
use tracing::warn;

use super::{
    balance::RecentChoices,
    map_versions::{Candidate, VersionChoice},
    rebalancing::utilisation,
    requirements::{NoSpace, Requirements, version_on},
};

/// How long a space has to answer once its lease is gone.
const UNLEASED_TIMEOUT: Duration = Duration::from_millis(400);
/// How long a space that was found dead counts as dead without being asked again.
const DEAD_LIFETIME: Duration = Duration::from_secs(5);
const DEATH_POLL: Duration = Duration::from_millis(20);
pub const REPORT_TIMEOUT: Duration = Duration::from_secs(2);
/// The characters that a new world is taken to bring, until its space's lease shows them.
const NEW_WORLD_LOAD: u64 = 5;
/// A space that is busier than this gets a world only if all are.
const BUSY: f64 = 0.8;

pub struct Spaces {
    node: Node,
    caller: Caller,
    /// Every space that had a lease and has not been found dead.
    known: Mutex<BTreeMap<NodeId, Space>>,
    /// When each space was found dead, lately.
    dead: Mutex<BTreeMap<NodeId, Instant>>,
    deaths: Notify,
    /// Since when the directory has answered every time.
    answering_since: Mutex<Option<Instant>>,
    refill: Duration,
    choices: Mutex<RecentChoices>,
}

#[derive(Clone)]
struct Space {
    /// The last that was read.
    lease: Lease,
    lease_gone: bool,
    /// It did not answer when it was last asked.
    silent: bool,
    first_seen: Instant,
}

impl Space {
    fn new(lease: Lease, lease_gone: bool) -> Self {
        Self {
            lease,
            lease_gone,
            silent: false,
            first_seen: Instant::now(),
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Health {
    /// Not known to be dead, and to be found at this address.
    Alive(String),
    /// Its lease is gone and it does not answer.
    Dead,
    /// The directory does not answer, or may be refilling, and this appmgr never knew the space.
    Unknown,
}

/// What each known space said that it runs.
pub struct Survey(pub BTreeMap<NodeId, Surveyed>);

pub struct Surveyed {
    pub address: String,
    /// `None` if it did not answer.
    pub reports: Option<WorldReports>,
}

/// What a survey says of the world of one row.
pub enum WorldStatus<'a> {
    /// Its space runs it, at the row's epoch.
    Running(&'a str, &'a WorldReport),
    Loading,
    /// Its space answered, and does not run it at the row's epoch.
    Missing,
    /// Its space did not answer, but is not known to be dead.
    Silent,
    /// Its space is dead, or was never known.
    Orphaned,
}

impl Survey {
    pub fn status(&self, row: &WorldRow) -> WorldStatus<'_> {
        let Some(space) = self.0.get(&NodeId(row.space)) else {
            return WorldStatus::Orphaned;
        };
        let Some(reports) = &space.reports else {
            return WorldStatus::Silent;
        };
        let found = (reports.worlds).binary_search_by_key(&(row.id, row.epoch), identity);
        match found {
            Ok(index) => WorldStatus::Running(&space.address, &reports.worlds[index]),
            Err(_) if reports.loading.contains(&row.id) => WorldStatus::Loading,
            Err(_) => WorldStatus::Missing,
        }
    }
}

fn identity(report: &WorldReport) -> (u64, u64) {
    (report.world, report.epoch)
}

impl Spaces {
    pub fn new(node: &Node, caller: &Caller, refill: Duration) -> Self {
        Self {
            node: node.clone(),
            caller: caller.clone(),
            known: Mutex::default(),
            dead: Mutex::default(),
            deaths: Notify::new(),
            answering_since: Mutex::default(),
            refill,
            choices: Mutex::new(RecentChoices::new()),
        }
    }

    /// The health of the space that `row` is placed on.
    pub async fn health(&self, row: &WorldRow) -> Health {
        let id = NodeId(row.space);
        let directory_answers = self.read_leases().await;
        let known = self.known.lock().get(&id).cloned();
        let space = match known {
            Some(space) if !space.lease_gone => return Health::Alive(space.lease.address),
            Some(space) => space,
            None if self.is_dead(id) => return Health::Dead,
            None if !directory_answers => return Health::Unknown,
            None => match self.node.directory.route(WorldId(row.id)).await {
                Ok(Some(route)) if route.space == row.space && !self.knows(&route.address) => {
                    let mut lease = Lease::default();
                    (lease.node, lease.address) = (route.space, route.address);
                    Space::new(lease, true)
                }
                Ok(_) if self.has_refilled() => return Health::Dead,
                _ => return Health::Unknown,
            },
        };
        match self.ask(id, space).await {
            Some(surveyed) => Health::Alive(surveyed.address),
            None => Health::Dead,
        }
    }

    /// Asks every space at once what it runs.
    pub async fn survey(&self) -> Survey {
        self.read_leases().await;
        let known = self.known.lock().clone().into_iter();
        let asked = known.map(|(id, space)| async move { Some((id, self.ask(id, space).await?)) });
        Survey(join_all(asked).await.into_iter().flatten().collect())
    }

    /// Asks the spaces whose leases are gone, which finds the dead ones.
    pub async fn probe_unleased(&self) {
        self.read_leases().await;
        let unleased: Vec<_> = {
            let known = self.known.lock();
            let unleased = known.iter().filter(|(_, space)| space.lease_gone);
            unleased
                .map(|(&id, space)| self.ask(id, space.clone()))
                .collect()
        };
        join_all(unleased).await;
    }

    /// Whether the space was found dead lately, and has shown no lease since.
    pub fn is_dead(&self, id: NodeId) -> bool {
        self.dead.lock().contains_key(&id)
    }

    /// Whether a space other than this one answered when it was last asked.
    pub fn another_answers(&self, than: NodeId) -> bool {
        (self.known.lock().iter()).any(|(&id, space)| id != than && !space.silent)
    }

    /// A frozen space keeps its links open, so a call to it has to be raced with this.
    pub async fn until_dead(&self, id: NodeId) {
        while !self.is_dead(id) {
            sleep(DEATH_POLL).await;
        }
    }

    /// Completes once a space has been found dead since the last call. For one caller only.
    pub async fn next_death(&self) {
        self.deaths.notified().await;
    }

    /// The space that should take a world: the least loaded of the healthiest that can, with the
    /// right version of its map. It is one of `avoid` only if there is no other as healthy.
    pub async fn choose(
        &self,
        needs: &Requirements,
        version: &VersionChoice,
        avoid: &BTreeSet<NodeId>,
    ) -> Result<NodeId, NoSpace> {
        self.read_leases().await;
        let chosen = self.choose_among(self.known.lock().values(), needs, version, avoid);
        chosen.map(|lease| NodeId(lease.node))
    }

    /// The space that should take a world from `source`.
    pub async fn choose_other(
        &self,
        needs: &Requirements,
        version: &VersionChoice,
        source: NodeId,
    ) -> Result<Lease, NoSpace> {
        self.read_leases().await;
        let known = self.known.lock();
        let others = known.values().filter(|space| space.lease.node != source.0);
        match self.choose_among(others, needs, version, &BTreeSet::new()) {
            Err(NoSpace::NoneRunning) => Err(NoSpace::NoOther),
            chosen => chosen,
        }
    }

    fn choose_among<'a>(
        &self,
        spaces: impl Iterator<Item = &'a Space> + Clone,
        needs: &Requirements,
        version: &VersionChoice,
        avoid: &BTreeSet<NodeId>,
    ) -> Result<Lease, NoSpace> {
        let id = |space: &Space| NodeId(space.lease.node);
        let candidate = |space: &Space| Candidate {
            hash: needs.version_on(&space.lease).map_or(0, |map| map.hash),
            first_seen: space.first_seen,
        };
        let rank = |space: &Space| (space.silent, space.lease_gone, avoid.contains(&id(space)));
        let mismatch = |space: &Space| needs.check(&space.lease).err();
        let mut left: Vec<_> = spaces.clone().filter(|it| mismatch(it).is_none()).collect();
        if left.is_empty() {
            let nearest = spaces.filter_map(mismatch).max();
            return Err(nearest.map_or(NoSpace::NoneRunning, NoSpace::NoneFit));
        }
        left.retain(|space| version.allows(candidate(space)));
        let best = left.iter().map(|space| rank(space)).min();
        left.retain(|space| Some(rank(space)) == best);
        let candidates: Vec<_> = left.iter().map(|space| candidate(space)).collect();
        let preferred = version.prefer(&candidates);
        left.retain(|space| Some(candidate(space).hash) == preferred);
        let has_room = |space: &&Space| utilisation(&space.lease) <= BUSY;
        if left.iter().any(has_room) {
            left.retain(has_room);
        }
        let loads = left.iter().map(|space| (id(space), space.lease.load));
        let chosen = self.choices.lock().choose(loads, NEW_WORLD_LOAD);
        let chosen = left.iter().find(|space| Some(id(space)) == chosen);
        Ok(chosen.ok_or(NoSpace::OtherVersion)?.lease.clone())
    }

    /// The last lease of a space that is not known to be dead.
    pub async fn lease(&self, id: NodeId) -> Option<Lease> {
        self.read_leases().await;
        Some(self.known.lock().get(&id)?.lease.clone())
    }

    /// The last leases of the spaces that are not known to be dead.
    pub async fn leases(&self) -> Vec<Lease> {
        self.read_leases().await;
        let known = self.known.lock();
        known.values().map(|space| space.lease.clone()).collect()
    }

    /// The leases of the spaces that have one and answer, or `None` if some may be missing.
    pub async fn answering(&self) -> Option<Vec<Lease>> {
        let is_whole = self.read_leases().await && self.has_refilled();
        let known = self.known.lock();
        let answering = known.values().filter(|it| !it.lease_gone && !it.silent);
        is_whole.then(|| answering.map(|it| it.lease.clone()).collect())
    }

    /// The hash of a space's version of a map, or 0 if that is not known.
    pub fn map_hash(&self, id: NodeId, map: &str) -> u64 {
        let known = self.known.lock();
        let version = known.get(&id).and_then(|it| version_on(&it.lease, map));
        version.map_or(0, |version| version.hash)
    }

    /// A public map's regions, if some spaces have the map and all of those cut it alike.
    pub fn agreed_regions(&self, map: &str) -> Option<Option<RegionGrid>> {
        let known = self.known.lock();
        let mut versions = known.values().filter_map(|it| version_on(&it.lease, map));
        let first = versions.next().filter(|it| !it.dungeon)?.regions;
        (versions.all(|it| RegionGrid::same_squares(first, it.regions))).then_some(first)
    }

    /// The address of a space that is not known to be dead, and has the map if one is given.
    pub async fn any_address(&self, map: Option<&str>) -> Option<String> {
        self.read_leases().await;
        let known = self.known.lock();
        let has_map = |space: &&Space| match (map, &space.lease.offer) {
            (Some(map), _) if kind_of_map(map).is_some() => true,
            (Some(map), Some(offer)) => offer.maps.iter().any(|name| name == map),
            _ => true,
        };
        let best = known.values().filter(has_map).min_by_key(|space| {
            let (lease, trouble) = (&space.lease, (space.silent, space.lease_gone));
            (trouble, lease.failing, lease.draining, lease.load)
        })?;
        Some(best.lease.address.clone())
    }

    /// Returns whether the directory answered. If it did not, no lease counts as gone.
    pub async fn read_leases(&self) -> bool {
        let leases = self.node.directory.leases(Role::Space).await;
        let mut known = self.known.lock();
        for space in known.values_mut() {
            space.lease_gone = leases.is_ok();
        }
        let (mut dead, mut answering_since) = (self.dead.lock(), self.answering_since.lock());
        dead.retain(|_, found| found.elapsed() < DEAD_LIFETIME);
        let Ok(leases) = leases else {
            *answering_since = None;
            return false;
        };
        answering_since.get_or_insert_with(Instant::now);
        for lease in &leases {
            let space = known.entry(NodeId(lease.node));
            let space = space.or_insert_with(|| Space::new(Lease::default(), false));
            dead.remove(&NodeId(lease.node));
            space.lease.clone_from(lease);
            space.lease_gone = false;
        }
        // A new space at an old one's address would answer in its name.
        let taken = |address| leases.iter().any(|lease| lease.address == address);
        let replaced =
            |_: &NodeId, space: &mut Space| space.lease_gone && taken(space.lease.address.clone());
        for (id, _) in known.extract_if(.., replaced) {
            dead.insert(id, Instant::now());
            self.deaths.notify_one();
        }
        true
    }

    /// Whether every live space must be known by now.
    pub fn has_refilled(&self) -> bool {
        (self.answering_since.lock()).is_some_and(|since| since.elapsed() >= self.refill)
    }

    fn knows(&self, address: &str) -> bool {
        (self.known.lock().values()).any(|space| space.lease.address == address)
    }

    /// Asks for a space's reports. `None` means that it is dead.
    async fn ask(&self, id: NodeId, space: Space) -> Option<Surveyed> {
        let caller = self.caller.with_timeout(match space.lease_gone {
            true => UNLEASED_TIMEOUT,
            false => REPORT_TIMEOUT,
        });
        let mut reports = tokio::select! {
            biased;
            reports = caller.call_at(&space.lease.address, &ReportWorlds { actors: false }) => reports.ok(),
            () = self.until_dead(id) => return None,
        };
        let mut known = self.known.lock();
        if let Some(reports) = &mut reports {
            reports.worlds.sort_by_key(identity);
            known.entry(id).or_insert_with(|| space.clone()).silent = false;
        } else if space.lease_gone && known.get(&id).is_none_or(|now| now.lease_gone) {
            self.dead.lock().insert(id, Instant::now());
            if known.remove(&id).is_some() {
                warn!(space = %id, "a space is dead");
                self.deaths.notify_one();
            }
            return None;
        } else if let Some(space) = known.get_mut(&id) {
            space.silent = true;
        }
        let address = space.lease.address;
        Some(Surveyed { address, reports })
    }
}
