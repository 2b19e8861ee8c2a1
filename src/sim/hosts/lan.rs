//! The players' network, as the checkers know it: who runs, who hosts, and where clients are.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak, atomic::Ordering},
};

use evershard_client::{Client, GuestKey, bots::Behaviour};
use evershard_space::GameSpec;
use parking_lot::Mutex;

use super::{
    history::History,
    store::{Confirmations, Dumps, WatchedStore},
};
use crate::{
    serve::local::LocalCluster,
    sim::{GameChecks, Machine, infrastructure::Infrastructure},
};

pub struct Lan {
    pub(super) infrastructure: Arc<Infrastructure>,
    pub(super) game_spec: GameSpec,
    pub(super) behaviour: Behaviour,
    pub(super) dumps: Dumps,
    /// Every host that there has been. Its index is its number, and as text its URL.
    pub(super) hosts: Mutex<Vec<HostRecord>>,
    pub(super) players: Mutex<BTreeMap<usize, PlayerRecord>>,
    game_checks: GameChecks,
}

#[derive(Clone)]
pub(super) struct HostRecord {
    pub player: usize,
    pub shown: Confirmations,
    /// While it serves.
    pub cluster: Option<Arc<LocalCluster>>,
    /// Once its process has ended: the port of its first successor then.
    pub first_successor: Option<u64>,
}

#[derive(Default)]
pub(super) struct PlayerRecord {
    /// Its successor's, while its process runs.
    pub port: Option<u64>,
    pub client: Weak<Client>,
    /// The host that its client last heard from.
    pub host: usize,
    /// It outlives the process.
    pub key: Option<GuestKey>,
    /// How often its client was closed for good.
    pub closings: usize,
}

impl Lan {
    pub fn new(
        infrastructure: Arc<Infrastructure>,
        game_spec: GameSpec,
        game_checks: GameChecks,
        behaviour: Behaviour,
    ) -> Arc<Self> {
        Arc::new(Self {
            infrastructure,
            game_spec,
            behaviour,
            game_checks,
            dumps: Dumps::default(),
            hosts: Mutex::default(),
            players: Mutex::default(),
        })
    }

    pub(super) fn player<T>(&self, number: usize, with: impl FnOnce(&mut PlayerRecord) -> T) -> T {
        with(self.players.lock().entry(number).or_default())
    }

    /// The hosts that serve now, by number.
    pub(super) fn serving(&self) -> Vec<(usize, HostRecord)> {
        let hosts = self.hosts.lock().clone().into_iter().enumerate();
        hosts.filter(|(_, host)| host.cluster.is_some()).collect()
    }

    /// A host that this player can reach, as a search of the LAN would find it.
    pub(super) fn find_host(&self, player: usize) -> Option<(usize, Arc<LocalCluster>)> {
        let mut serving = self.serving().into_iter();
        let (number, host) = serving.rfind(|(_, host)| !self.is_cut(player, host.player))?;
        Some((number, host.cluster?))
    }

    /// The player whose running process has this port.
    pub(super) fn player_at(&self, port: u64) -> Option<usize> {
        let players = self.players.lock();
        let found = players.iter().find(|(_, it)| it.port == Some(port));
        found.map(|(&number, _)| number)
    }

    /// Notes a host that starts from `store`, and returns its number.
    pub(super) fn add_host(
        &self,
        player: usize,
        store: &Arc<WatchedStore>,
    ) -> (usize, Confirmations) {
        let (timeline, version) = (&self.infrastructure.timeline, store.version());
        let source = *store.host.lock();
        let history = match source.and_then(|source| self.binding_history(source, player)) {
            Some(history) => history,
            None => History::new(timeline, &self.game_checks, version.clone()),
        };
        history.inherit(&version);
        // It has passed through these as a copy, and they are not this host's to confirm.
        store.take_versions(version.number);
        let shown = Confirmations {
            store: store.clone(),
            history,
            has_begun: Arc::default(),
        };
        let hosts = &mut *self.hosts.lock();
        let number = *store.host.lock().insert(hosts.len());
        timeline.note(Machine::Player(player), format!("is host {number}"));
        hosts.push(HostRecord {
            player,
            shown: shown.clone(),
            cluster: None,
            first_successor: None,
        });
        (number, shown)
    }

    /// The history of the host `source`, if `successor` has to keep all of it: its last host's process has
    /// ended, and that one's first successor lives and has a good link to the successor.
    fn binding_history(&self, source: usize, successor: usize) -> Option<Arc<History>> {
        let hosts = self.hosts.lock().clone();
        let history = &hosts[source].shown.history;
        let last = (hosts.iter()).rfind(|it| Arc::ptr_eq(&it.shown.history, history))?;
        let first = self.player_at(last.first_successor?)?;
        let (faults, path) = (
            &self.infrastructure.faults,
            [first, successor].map(Machine::Player),
        );
        let is_near =
            !self.is_cut(first, successor) && faults.impairment(path[0], path[1]).is_none();
        // Until then, its successors have the copies of the host before it.
        let has_begun = last.shown.has_begun.load(Ordering::Relaxed);
        (has_begun && (first == successor || is_near)).then(|| history.clone())
    }

    fn is_cut(&self, one: usize, other: usize) -> bool {
        let [one, other] = [one, other].map(Machine::Player);
        self.infrastructure.faults.is_cut(one, other)
    }
}
