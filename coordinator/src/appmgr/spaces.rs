//! Which spaces there are, which are dead, and which should take the next world.

use std::{collections::BTreeMap, time::Duration};

use evershard_shared::{
    calls::Caller,
    ids::{NodeId, WorldId},
    node::Node,
    proto::{
        node::Role,
        placement::{ReportWorlds, WorldReport, WorldReports},
        store::WorldRow,
    },
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tracing::warn;

use super::balance::RecentChoices;

/// How long a space has to answer once its lease is gone.
const LAST_CHANCE: Duration = Duration::from_millis(500);
const REPORT_PATIENCE: Duration = Duration::from_secs(2);
/// The characters that a new world is taken to bring, until its space's lease shows them.
const NEW_WORLD_LOAD: u64 = 5;

pub struct Spaces {
    node: Node,
    caller: Caller,
    /// Every space that had a lease and has not been found dead.
    known: Mutex<BTreeMap<NodeId, Space>>,
    choices: Mutex<RecentChoices>,
}

#[derive(Clone, Default)]
struct Space {
    address: String,
    load: u32,
    lease_gone: bool,
    /// It did not answer when it was last asked.
    silent: bool,
}

#[derive(Debug, PartialEq)]
pub enum Health {
    /// Not known to be dead, and to be found at this address.
    Alive(String),
    /// Its lease is gone and it does not answer.
    Dead,
    /// The directory does not answer, and this appmgr never knew the space.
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
pub enum Sighting<'a> {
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
    pub fn sighting(&self, row: &WorldRow) -> Sighting<'_> {
        let Some(space) = self.0.get(&NodeId(row.space)) else {
            return Sighting::Orphaned;
        };
        let Some(reports) = &space.reports else {
            return Sighting::Silent;
        };
        let found = (reports.worlds).binary_search_by_key(&(row.id, row.epoch), identity);
        match found {
            Ok(index) => Sighting::Running(&space.address, &reports.worlds[index]),
            Err(_) if reports.loading.contains(&row.id) => Sighting::Loading,
            Err(_) => Sighting::Missing,
        }
    }
}

fn identity(report: &WorldReport) -> (u64, u64) {
    (report.world, report.epoch)
}

impl Spaces {
    pub fn new(node: &Node, caller: &Caller) -> Self {
        Self {
            node: node.clone(),
            caller: caller.clone(),
            known: Mutex::default(),
            choices: Mutex::new(RecentChoices::new()),
        }
    }

    /// The health of the space that `row` is placed on.
    pub async fn health(&self, row: &WorldRow) -> Health {
        let id = NodeId(row.space);
        let directory_answers = self.read_leases().await;
        let known = self.known.lock().get(&id).cloned();
        let space = match known {
            Some(space) if !space.lease_gone => return Health::Alive(space.address),
            Some(space) => space,
            None if !directory_answers => return Health::Unknown,
            None => match self.node.directory.route(WorldId(row.id)).await {
                Ok(Some(route)) if route.space == row.space && !self.knows(&route.address) => {
                    Space {
                        address: route.address,
                        lease_gone: true,
                        ..Space::default()
                    }
                }
                Ok(_) => return Health::Dead,
                Err(_) => return Health::Unknown,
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

    /// The space that should take a world: the least loaded of the healthiest, and `avoid` only
    /// if there is no other as healthy.
    pub async fn choose(&self, avoid: Option<NodeId>) -> Option<NodeId> {
        self.read_leases().await;
        let known = self.known.lock();
        let rank = |id: NodeId, space: &Space| (space.silent, space.lease_gone, Some(id) == avoid);
        let best = known.iter().map(|(&id, space)| rank(id, space)).min()?;
        let candidates = known.iter().filter(|&(&id, space)| rank(id, space) == best);
        let loads = candidates.map(|(&id, space)| (id, space.load));
        self.choices.lock().choose(loads, NEW_WORLD_LOAD)
    }

    /// The address of a space that is not known to be dead.
    pub async fn any_address(&self) -> Option<String> {
        self.read_leases().await;
        let known = self.known.lock();
        let spaces = known.values();
        let best = spaces.min_by_key(|space| (space.silent, space.lease_gone, space.load))?;
        Some(best.address.clone())
    }

    /// Returns whether the directory answered. If it did not, no lease counts as gone.
    async fn read_leases(&self) -> bool {
        let leases = self.node.directory.leases(Role::Space).await;
        let mut known = self.known.lock();
        for space in known.values_mut() {
            space.lease_gone = leases.is_ok();
        }
        let Ok(leases) = leases else {
            return false;
        };
        for lease in &leases {
            let space = known.entry(NodeId(lease.node)).or_default();
            space.address.clone_from(&lease.address);
            space.load = lease.load;
            space.lease_gone = false;
        }
        // A new space at an old one's address would answer in its name.
        let taken = |address| leases.iter().any(|lease| lease.address == address);
        known.retain(|_, space| !(space.lease_gone && taken(space.address.clone())));
        true
    }

    fn knows(&self, address: &str) -> bool {
        (self.known.lock().values()).any(|space| space.address == address)
    }

    /// Asks for a space's reports. `None` is the verdict of death.
    async fn ask(&self, id: NodeId, space: Space) -> Option<Surveyed> {
        let caller = self.caller.with_patience(match space.lease_gone {
            true => LAST_CHANCE,
            false => REPORT_PATIENCE,
        });
        let mut reports = caller.call_at(&space.address, &ReportWorlds {}).await.ok();
        let mut known = self.known.lock();
        if let Some(reports) = &mut reports {
            reports.worlds.sort_by_key(identity);
            known.entry(id).or_insert_with(|| space.clone()).silent = false;
        } else if space.lease_gone {
            if known.remove(&id).is_some() {
                warn!(space = %id, "a space is dead");
            }
            return None;
        } else if let Some(space) = known.get_mut(&id) {
            space.silent = true;
        }
        let address = space.address;
        Some(Surveyed { address, reports })
    }
}
