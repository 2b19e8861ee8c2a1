//! The host's side: it streams the store to successors, ranks them, and stops for a later host.

mod joining;
mod rivals;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use evershard_cluster::{latest::Latest, node::Node};
use evershard_gateway::game::Succession;
use evershard_protocol::proto::login::Gateway;
use evershard_store::{Redo, Store, StoreError};
use evershard_transport::{Clock, Closed, Connection, Inbox};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use tokio::{
    sync::{OwnedMutexGuard, SetOnce},
    time::{Instant, sleep},
};

use super::{
    build::Build,
    messages::{Ask, Entry, Join, Peer, Roster, SharedSettings, Status},
    port::{Handler, Port},
    ranks::Ranks,
    takeover::Takeover,
};

const HEARTBEAT: Duration = Duration::from_millis(250);
/// How long a host that stops waits for its successors to take its last entry.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// A store that can be copied.
#[async_trait]
pub trait Dump: Store {
    /// All that a successor may have of it, unless that is more than `max_bytes`.
    async fn dump(&self, max_bytes: usize) -> Result<Bytes, StoreError>;
}

/// Is told of all the peers that could go on without this host, before any of them can.
type Remember = Box<dyn Fn(&[Peer]) + Send + Sync>;

pub struct Leader {
    pub port: Arc<Port>,
    /// For the game gateway.
    pub players: Arc<Succession>,
    pub(super) store: Arc<dyn Dump>,
    shared: SharedSettings,
    build: Build,
    clock: Clock,
    remember: Remember,
    /// Held by the one transaction that writes, so that entries are in the store's order.
    writer: Arc<tokio::sync::Mutex<()>>,
    /// Held while a copy is made, with the time before which no other may be.
    next_dump: tokio::sync::Mutex<Instant>,
    state: Mutex<State>,
    confirmed: Latest<u64>,
    traffic: Counter,
    /// That of the host that has replaced this one.
    superseded: SetOnce<Roster>,
}

struct State {
    ranks: Ranks,
    /// What the successors and the clients were last told.
    told: Roster,
    remembered: Option<Vec<Peer>>,
    term: u64,
    me: Peer,
    /// Set once it has stopped hosting.
    last_roster: Option<Roster>,
}

impl Leader {
    /// `url` is where players sign in.
    pub fn new<S: Dump + 'static>(
        port: Arc<Port>,
        build: Build,
        from: Takeover<S>,
        url: String,
        remember: Remember,
    ) -> Arc<Self> {
        let now = Instant::now();
        let mut ranks = Ranks::new(now, from.position, from.awaited);
        (from.silent.into_iter()).for_each(|peer| ranks.look_for(now, peer));
        let state = State {
            ranks,
            told: Roster {
                url,
                ..Roster::default()
            },
            remembered: None,
            term: from.term,
            me: port.peer(Gateway::default()),
            last_roster: None,
        };
        let leader = Arc::new(Self {
            port,
            players: Arc::default(),
            store: from.store,
            shared: from.shared,
            build,
            clock: from.clock,
            remember,
            writer: Arc::default(),
            next_dump: now.into(),
            state: Mutex::new(state),
            confirmed: Latest::default(),
            traffic: Counter::default(),
            superseded: SetOnce::new(),
        });
        leader.change(|_, _| ());
        leader
    }

    /// Takes the port over, and runs while `node` lives. `game` says where the game gateway is.
    pub fn start(self: &Arc<Self>, node: &Node, game: impl Fn() -> Gateway + Send + 'static) {
        self.change(|state, _| state.me.game = game());
        let help = "UDP payload to and from a player's host's successors";
        (node.metrics).register("successor_bytes", help, self.traffic.clone());
        self.port.hand_to(Arc::<Self>::downgrade(self));
        node.spawn(self.clone().send_heartbeats(game));
        node.spawn(self.clone().check_suspects());
        node.spawn(self.clone().search_for_rivals());
    }

    pub fn roster(&self) -> Roster {
        self.state.lock().told.clone()
    }

    /// Completes if the game has gone on under another host, with that one's roster.
    pub async fn superseded(&self) -> Roster {
        self.superseded.wait().await.clone()
    }

    /// Takes no more writes, and tells the successors and the clients that the game is theirs.
    pub async fn leave(&self) {
        let _writer = self.writer.lock().await;
        self.change(|state, _| {
            let last = Roster {
                host: None,
                position: state.ranks.position() + 1,
                ..state.told.clone()
            };
            state.last_roster.get_or_insert(last);
        });
    }

    /// Waits a little for the successors to have all that was sent.
    pub async fn flush(&self) {
        let began = Instant::now();
        while self.state.lock().ranks.is_sending() && began.elapsed() < FLUSH_TIMEOUT {
            sleep(FLUSH_TIMEOUT / 100).await;
        }
    }

    /// Waits for the turn to write, which never comes once this host has stopped.
    pub(super) async fn lock_writer(&self) -> OwnedMutexGuard<()> {
        let writer = self.writer.clone().lock_owned().await;
        if self.state.lock().last_roster.is_some() {
            drop(writer);
            return std::future::pending().await;
        }
        writer
    }

    /// Sends a transaction that has landed, and returns its position.
    pub(super) fn append(&self, log: Vec<Redo>) -> u64 {
        let entry = Entry {
            log,
            ..Entry::default()
        };
        self.change(|state, now| state.ranks.append(now, entry))
    }

    /// Waits until the first in rank has this position.
    pub(super) async fn confirm(&self, position: u64) {
        self.confirmed.until(|it| *it >= position).await;
    }

    /// The store may have changed in a way that no entry says.
    pub(super) fn discard_copies(&self) {
        self.change(|state, _| state.ranks.close_all());
    }

    /// Changes the state, and tells everyone what follows from that.
    fn change<T>(&self, change: impl FnOnce(&mut State, Instant) -> T) -> T {
        let (state, now) = (&mut *self.state.lock(), Instant::now());
        let result = change(state, now);
        let mut roster = state.last_roster.clone().unwrap_or_else(|| Roster {
            term: state.term,
            host: Some(state.me.clone()),
            ranks: state.ranks.ranked(),
            ..state.told.clone()
        });
        let others = roster.peers().filter(|peer| peer.id != self.port.id);
        let others = Vec::from_iter(others.cloned().chain(state.ranks.missing()));
        if state.remembered.as_ref() != Some(&others) {
            (self.remember)(state.remembered.insert(others));
        }
        if roster != state.told {
            if state.last_roster.is_none() {
                roster.position = state.ranks.position() + 1;
                // Alone, it is found again by discovery, as any server is.
                let gateways = (roster.peers().filter(|_| !roster.ranks.is_empty()))
                    .map(|peer| peer.game.clone());
                self.players
                    .announce(gateways.collect(), roster.url.clone());
            } else {
                let gateways = roster.peers().map(|peer| peer.game.clone());
                (self.players).announce(gateways.collect(), state.told.url.clone());
            }
            let entry = Entry {
                roster: Some(roster.clone()),
                ..Entry::default()
            };
            state.ranks.append(now, entry);
            state.told = roster;
        }
        if state.last_roster.is_none() {
            self.confirmed.set(state.ranks.confirmed());
        }
        result
    }

    async fn send_heartbeats(self: Arc<Self>, game: impl Fn() -> Gateway) {
        loop {
            sleep(HEARTBEAT).await;
            self.change(|state, now| {
                state.me.game = game();
                state.ranks.prune(now);
                if state.last_roster.is_none() {
                    state.ranks.append(now, Entry::default());
                }
            });
        }
    }
}

#[async_trait]
impl Handler for Leader {
    fn answer(&self, ask: Ask) -> Status {
        if let Some(theirs) = ask.status.filter(|_| ask.secret == self.shared.secret) {
            self.handle_status(theirs);
        }
        self.status()
    }

    async fn join(&self, join: Join, connection: &Connection, inbox: &mut Inbox) -> Closed {
        self.serve_successor(join, connection, inbox).await
    }
}
