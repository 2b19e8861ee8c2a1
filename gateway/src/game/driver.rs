//! Drives the [`Relay`]: feeds it from connections, links and timers, and performs its output.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bytes::Bytes;
use evershard_cluster::node::Node;
use evershard_protocol::{
    ids::{SessionId, WorldId},
    proto::game::{FromGame, from_game},
};
use evershard_transport::{Closed, Connection, Inbound, Inbox, SendError};
use futures_util::future::join_all;
use parking_lot::Mutex;
use prometheus_client::metrics::{counter::Counter, gauge::Gauge};
use prost::Message;
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, sleep, timeout},
};
use tracing::{info, warn};

use super::{
    Settings,
    finder::Finder,
    relay::{Admission, Output, Relay, SpaceAddress, Throttled},
    space_link::SpaceLink,
};

const ROUTE_POLL_INTERVAL: Duration = Duration::from_millis(500);
const GAUGE_INTERVAL: Duration = Duration::from_secs(1);

pub struct RelayDriver {
    node: Node,
    finder: Finder,
    start: Instant,
    state: Mutex<State>,
    deadline_changed: Notify,
    players: Gauge,
    throttled: Counter,
}

struct State {
    relay: Relay,
    /// Each session's connection, and how to tell its task that the relay has closed it.
    clients: BTreeMap<SessionId, (Connection, oneshot::Sender<Closed>)>,
    links: BTreeMap<SpaceAddress, Arc<SpaceLink>>,
}

impl RelayDriver {
    pub fn start(node: &Node, settings: &Settings) -> Arc<Self> {
        let players = "Clients whose token or ticket was taken";
        let throttled = "Clients' messages that were dropped or delayed for coming too fast";
        let driver = Arc::new(Self {
            node: node.clone(),
            finder: Finder::new(node),
            start: Instant::now(),
            state: Mutex::new(State {
                relay: Relay::new(settings.clone(), node.random.clone()),
                clients: BTreeMap::new(),
                links: BTreeMap::new(),
            }),
            deadline_changed: Notify::new(),
            players: (node.metrics).register("game_players", players, Gauge::default()),
            throttled: (node.metrics).register(
                "game_limited_messages",
                throttled,
                Counter::default(),
            ),
        });
        node.spawn(driver.clone().run_timer());
        node.spawn(driver.clone().follow_routes());
        node.spawn(driver.clone().update_gauges());
        driver
    }

    /// Relays for one client, and returns why its connection ends. Dropping the future takes the
    /// client out of its world.
    pub async fn serve(
        self: &Arc<Self>,
        id: SessionId,
        admission: Admission,
        connection: &Connection,
        inbox: &mut Inbox,
    ) -> Closed {
        let (close, closed) = oneshot::channel();
        (self.state.lock().clients).insert(id, (connection.clone(), close));
        self.players.inc();
        scopeguard::defer! {
            self.players.dec();
            self.drive(|relay, _| relay.handle_disconnect(id));
            self.state.lock().clients.remove(&id);
        }
        self.drive(|relay, now| {
            relay.handle_admission(now, id, admission);
            relay.handle_bandwidth(id, connection.stats().bandwidth);
        });
        // Weak, since the connection holds the handler and this holds the connection.
        let driver = Arc::downgrade(self);
        inbox.divert_datagrams(move |datagram| {
            if let Some(driver) = driver.upgrade() {
                driver.handle_inbound(id, Inbound::Datagram(datagram));
            }
        });
        tokio::select! {
            biased;
            Ok(closed) = closed => closed,
            Err(closed) = self.read_client(id, connection, inbox) => closed,
        }
    }

    /// The connections of the admitted clients.
    pub fn connections(&self) -> Vec<(SessionId, Connection)> {
        let clients = &self.state.lock().clients;
        clients.iter().map(|(&id, it)| (id, it.0.clone())).collect()
    }

    pub fn worlds(&self) -> Vec<WorldId> {
        self.state.lock().relay.worlds()
    }

    /// Hands the relay one input, and performs all that follows from it.
    fn drive<T>(self: &Arc<Self>, input: impl FnOnce(&mut Relay, Duration) -> T) -> T {
        let state = &mut *self.state.lock();
        let deadline = state.relay.poll_timeout();
        let result = input(&mut state.relay, self.start.elapsed());
        while let Some(output) = state.relay.poll_output() {
            self.perform(state, output);
        }
        if state.relay.poll_timeout() != deadline {
            self.deadline_changed.notify_one();
        }
        result
    }

    fn perform(self: &Arc<Self>, state: &mut State, output: Output) {
        let State {
            relay,
            clients,
            links,
        } = state;
        match output {
            Output::Frame(id, lane, kind) => send_frame(&clients[&id].0, lane, kind),
            // Copied, or a slow client would keep whole batches alive. Like any datagram, it may
            // be lost.
            Output::Datagram(id, it) => {
                _ = clients[&id].0.send_datagram(Bytes::copy_from_slice(&it))
            }
            Output::Measure(id) => relay.handle_bandwidth(id, clients[&id].0.stats().bandwidth),
            Output::Close(id, closed) => _ = clients.remove(&id).map(|it| it.1.send(closed)),
            Output::Find(id, grant, history) => {
                let (driver, connection) = (self.clone(), clients[&id].0.clone());
                self.node.spawn_isolated(async move {
                    tokio::select! {
                        biased;
                        _ = connection.closed() => {}
                        found = driver.finder.find(grant, &history) => {
                            driver.drive(|relay, now| relay.handle_found(now, id, found));
                        }
                    }
                });
            }
            Output::Dial(space) => {
                let link = Arc::<SpaceLink>::default();
                links.insert(space.clone(), link.clone());
                self.node.spawn(self.clone().run_link(space, link));
            }
            Output::Flush(space) => _ = links.get(&space).map(|it| it.has_frames.notify_one()),
            Output::Overflow(space) => _ = links.get(&space).map(|it| it.overflowed.notify_one()),
        }
    }

    async fn read_client(
        self: &Arc<Self>,
        id: SessionId,
        connection: &Connection,
        inbox: &mut Inbox,
    ) -> Result<(), Closed> {
        loop {
            let throttled = self.handle_inbound(id, inbox.recv().await?);
            // A client that floods and then leaves is not kept until its backlog has been read.
            if let Some(Throttled::Pause(pause)) = throttled
                && let Ok(closed) = timeout(pause, connection.closed()).await
            {
                return Err(closed);
            }
        }
    }

    fn handle_inbound(self: &Arc<Self>, id: SessionId, inbound: Inbound) -> Option<Throttled> {
        let throttled = self.drive(|relay, now| relay.handle_inbound(now, id, inbound));
        throttled.inspect(|_| _ = self.throttled.inc())
    }

    async fn run_link(self: Arc<Self>, space: SpaceAddress, link: Arc<SpaceLink>) {
        let next_frame = || self.state.lock().relay.poll_frame(&space);
        let deliver = |batch| self.drive(|relay, now| relay.handle_batch(now, &space, batch));
        let network = &*self.node.network;
        let cause = link.run(network, &space, next_frame, deliver).await;
        self.state.lock().links.remove(&space);
        let worlds = self.drive(|relay, now| relay.handle_link_down(now, &space));
        info!(address = &*space, %cause, worlds, "a relay link ended");
    }

    async fn run_timer(self: Arc<Self>) {
        loop {
            let remaining = self.drive(|relay, now| {
                relay.handle_timeout(now);
                relay.poll_timeout().map_or(Duration::MAX, |at| at - now)
            });
            let _ = timeout(remaining, self.deadline_changed.notified()).await;
        }
    }

    /// Notices takeovers that the old space, frozen or cut off, never reports.
    async fn follow_routes(self: Arc<Self>) {
        let follow = async |world| {
            if let Ok(Some(route)) = self.node.directory.route(world).await {
                self.drive(|relay, now| relay.handle_route(now, &route));
            }
        };
        loop {
            sleep(ROUTE_POLL_INTERVAL).await;
            join_all(self.worlds().into_iter().map(follow)).await;
        }
    }

    async fn update_gauges(self: Arc<Self>) {
        let gauge =
            |name, help| -> Gauge { self.node.metrics.register(name, help, Gauge::default()) };
        let proxies = gauge("game_world_proxies", "Worlds that game gateways relay to");
        let queued = gauge("game_relay_queued_bytes", "Input that waits for spaces");
        // Gateways in one process share the gauges, so each adds only its own change.
        let mut last = (0, 0);
        loop {
            sleep(GAUGE_INTERVAL).await;
            let now = self.drive(|it, _| (it.worlds().len() as i64, it.queued_bytes() as i64));
            proxies.inc_by(now.0 - last.0);
            queued.inc_by(now.1 - last.1);
            last = now;
        }
    }
}

/// Sends a client a frame. If the connection has ended, its reader reports that.
pub fn send_frame(connection: &Connection, lane: u8, kind: from_game::Kind) {
    let frame = FromGame { kind: Some(kind) }.encode_to_vec();
    match connection.send_frame(lane, frame.into()) {
        Ok(()) | Err(SendError::Closed(_)) => {}
        // The client's view would be wrong for good without this frame.
        Err(error) => {
            warn!(%error, "a world's frame cannot be sent");
            let message = format!("the world's frame cannot be sent: {error}");
            connection.close(Closed::violation(message));
        }
    }
}
