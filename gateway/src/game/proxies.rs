//! Which world proxies and relay links there are. A world has one proxy, at the highest epoch
//! that this gateway has heard of, for as long as it has sessions.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    time::Duration,
};

use evershard_cluster::node::Node;
use evershard_protocol::{
    ids::{Epoch, SessionId, WorldId},
    proto::{
        node::Route,
        relay::{Attach, Batch, session_event::Kind},
    },
};
use evershard_transport::Connection;
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use tokio::{sync::mpsc, time::sleep};
use tracing::{Instrument, debug, error_span, info};

use super::{
    proxy::{Fate, News, Proxy},
    relay::Relay,
};

const ROUTE_POLL: Duration = Duration::from_millis(500);
const MEASURE_INTERVAL: Duration = Duration::from_secs(1);

pub struct Proxies {
    node: Node,
    /// Taken before a proxy's own lock, never after.
    table: Mutex<Table>,
}

struct Table {
    /// By address. A link stays until it breaks.
    relays: BTreeMap<String, Arc<Relay>>,
    proxies: BTreeMap<WorldId, Arc<Proxy>>,
    gauge: Gauge,
}

/// A session's place at a proxy. Dropping it detaches the session, so no path leaves a ghost.
pub struct Seat {
    proxies: Arc<Proxies>,
    proxy: Arc<Proxy>,
    session: SessionId,
}

impl Seat {
    pub fn send(&self, event: Kind) {
        self.proxy.send(self.session, event);
    }

    pub fn epoch(&self) -> Epoch {
        self.proxy.epoch()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.proxy.detach(self.session);
        if self.proxy.is_empty() {
            let mut table = self.proxies.table.lock();
            // Again, now that nobody can be seated.
            if self.proxy.is_empty() {
                table.retire(&self.proxy);
            }
        }
    }
}

impl Proxies {
    pub fn new(node: &Node) -> Arc<Self> {
        let help = "Worlds that game gateways relay to";
        let table = Table {
            relays: BTreeMap::new(),
            proxies: BTreeMap::new(),
            gauge: node
                .metrics
                .register("game_world_proxies", help, Gauge::default()),
        };
        let proxies = Arc::new(Self {
            node: node.clone(),
            table: Mutex::new(table),
        });
        node.spawn(proxies.clone().measure_queues());
        proxies
    }

    async fn measure_queues(self: Arc<Self>) {
        let (name, help) = ("game_relay_queued_bytes", "Input that waits for spaces");
        let gauge: Gauge = self.node.metrics.register(name, help, Gauge::default());
        let mut counted = 0;
        loop {
            sleep(MEASURE_INTERVAL).await;
            let table = self.table.lock();
            let queued: usize = table
                .relays
                .values()
                .map(|relay| relay.queued_bytes())
                .sum();
            gauge.inc_by(queued as i64 - counted);
            counted = queued as i64;
        }
    }

    pub fn count(&self) -> usize {
        self.table.lock().proxies.len()
    }

    /// Sends `attach` to the world of `route`, or to a later epoch of it if one is known.
    pub fn seat(
        self: &Arc<Self>,
        route: &Route,
        session: SessionId,
        connection: &Connection,
        attach: Attach,
    ) -> (Seat, mpsc::Receiver<News>) {
        let mut table = self.table.lock();
        let proxy = match table.proxies.get(&WorldId(route.world)).cloned() {
            Some(proxy) if proxy.epoch() >= Epoch(route.epoch) => proxy,
            superseded => {
                superseded.inspect(|proxy| table.retire(proxy));
                self.open_proxy(&mut table, route)
            }
        };
        let news = proxy.attach(session, connection, attach);
        let seat = Seat {
            proxies: self.clone(),
            proxy,
            session,
        };
        (seat, news)
    }

    fn open_proxy(self: &Arc<Self>, table: &mut Table, route: &Route) -> Arc<Proxy> {
        let relay = table
            .relays
            .entry(route.address.clone())
            .or_insert_with(|| {
                let relay = Arc::new(Relay::default());
                self.node
                    .spawn(self.clone().run_relay(route.address.clone(), relay.clone()));
                relay
            });
        let world = WorldId(route.world);
        let proxy = Arc::new(Proxy::new(world, Epoch(route.epoch), relay.clone()));
        table.proxies.insert(world, proxy.clone());
        table.gauge.inc();
        let follow = self.clone().follow_route(Arc::downgrade(&proxy));
        let span = error_span!(parent: self.node.span(), "world", %world);
        self.node.spawn(follow.instrument(span));
        proxy
    }

    async fn run_relay(self: Arc<Self>, address: String, relay: Arc<Relay>) {
        let deliver = |batch| self.deliver(&relay, batch);
        let cause = relay.run(&*self.node.network, &address, deliver).await;
        let mut table = self.table.lock();
        table.relays.remove(&address);
        let on_link = |proxy: &&Arc<Proxy>| Arc::ptr_eq(&proxy.relay, &relay);
        let stranded: Vec<_> = table.proxies.values().filter(on_link).cloned().collect();
        info!(address, %cause, worlds = stranded.len(), "a relay link ended");
        stranded.iter().for_each(|proxy| table.retire(proxy));
    }

    fn deliver(&self, relay: &Arc<Relay>, batch: Batch) {
        let proxy = self
            .table
            .lock()
            .proxies
            .get(&WorldId(batch.world))
            .cloned();
        if let Some(proxy) = proxy
            && Arc::ptr_eq(&proxy.relay, relay)
            && proxy.deliver(batch) == Fate::Gone
        {
            self.table.lock().retire(&proxy);
        }
    }

    /// Notices a takeover that the old space, frozen or cut off, never reports.
    async fn follow_route(self: Arc<Self>, proxy: Weak<Proxy>) {
        loop {
            sleep(ROUTE_POLL).await;
            let Some(proxy) = proxy.upgrade() else { return };
            if let Ok(Some(route)) = self.node.directory.route(proxy.world).await
                && Epoch(route.epoch) > proxy.epoch()
            {
                debug!(epoch = route.epoch, "the world was taken over");
                return self.table.lock().retire(&proxy);
            }
        }
    }
}

impl Table {
    /// Removes a proxy unless it has been replaced, and sends its sessions to look again.
    fn retire(&mut self, proxy: &Arc<Proxy>) {
        let current = self.proxies.get(&proxy.world);
        if current.is_some_and(|current| Arc::ptr_eq(current, proxy)) {
            self.proxies.remove(&proxy.world);
            self.gauge.dec();
        }
        proxy.evict_all();
    }
}
