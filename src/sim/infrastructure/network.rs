//! Links between nodes, which behave as those over QUIC do: they are ordered and reliable until
//! one end has been silent for too long, or its port refuses the dialler's packets. A crashed
//! machine does not close its links.

use std::{
    collections::{BTreeMap, VecDeque},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use evershard_cluster::link::{Link, LinkError, Listener, Network, Service};
use evershard_protocol::ids::NodeId;
use parking_lot::Mutex;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{
    active_faults::{ActiveFaults, Incarnation},
    calls::{CallMonitor, LinkMonitor},
};
use crate::sim::{Fault, Machine};

const DIAL_TIMEOUT: Duration = Duration::from_secs(1);
/// The longest that a link goes without sending a packet.
const KEEP_ALIVE: Duration = Duration::from_millis(250);
const PENDING_LINKS: usize = 64;
const LATENCY: Duration = Duration::from_millis(1);
/// Enough for calls on different links to pass each other.
const CALL_JITTER: Duration = Duration::from_millis(2);

/// That of the links over QUIC.
pub const LINK_TIMEOUT: Duration = Duration::from_millis(1500);
/// A peer whose role is stuck while its transport still answers keeps its links for longer.
const LONG_LINK_TIMEOUT: Duration = Duration::from_secs(20);

pub struct FaultyNetwork {
    /// How long a link survives silence.
    pub timeout: Duration,
    /// Whether a role that starts again has its old address.
    reuses_addresses: bool,
    faults: Arc<ActiveFaults>,
    calls: Arc<CallMonitor>,
    listeners: Mutex<BTreeMap<String, (Arc<Incarnation>, mpsc::Sender<Link>)>>,
}

impl FaultyNetwork {
    pub fn new(
        faults: Arc<ActiveFaults>,
        calls: Arc<CallMonitor>,
        timeout: Option<Duration>,
    ) -> Arc<Self> {
        let drawn = match faults.happens(0.25) {
            true => LONG_LINK_TIMEOUT,
            false => LINK_TIMEOUT,
        };
        Arc::new(Self {
            timeout: timeout.unwrap_or(drawn),
            reuses_addresses: faults.happens(0.5),
            faults,
            calls,
            listeners: Mutex::default(),
        })
    }

    pub fn of(self: &Arc<Self>, host: &Arc<Incarnation>) -> Arc<dyn Network> {
        let (network, host) = (self.clone(), host.clone());
        Arc::new(Endpoint { network, host })
    }

    async fn reach(
        &self,
        from: &Incarnation,
        address: &str,
    ) -> (Arc<Incarnation>, mpsc::Sender<Link>) {
        loop {
            let changed = self.faults.changed();
            let listener = self.listeners.lock().get(address).cloned();
            let answers =
                |to| self.faults.are_connected(from, to) || self.faults.is_refused(from, to);
            match listener.as_ref().filter(|(to, _)| answers(to)).cloned() {
                Some((to, listener)) => {
                    sleep(2 * (LATENCY + self.faults.lateness(from.machine, to.machine))).await;
                    return (to, listener);
                }
                None => changed.await,
            }
        }
    }

    /// Runs until the link breaks.
    async fn join(self: Arc<Self>, hosts: [Arc<Incarnation>; 2], [dialler, listener]: [Link; 2]) {
        let (service, [from, to]) = (dialler.service, &hosts);
        let monitor = LinkMonitor::new(&self.calls, from.machine, to.machine, service);
        let loses_answer = || {
            matches!(to.machine, Machine::Dbmgr(_))
                && self.faults.has(&Fault::LostAnswers(from.machine))
                && self.faults.happens(0.5)
        };
        let asked = |frame: &Bytes| {
            monitor.asked(frame);
            true
        };
        let answered = |frame: &Bytes| {
            monitor.answered(frame);
            !loses_answer()
        };
        tokio::select! {
            biased;
            () = self.carry([from, to], dialler.receiver, listener.sender, service, asked) => {}
            () = self.carry([to, from], listener.receiver, dialler.sender, service, answered) => {}
            () = self.until_silent_too_long(from, to) => {}
            () = async { self.until_refused(from, to).await; sleep(self.faults.up_to(KEEP_ALIVE)).await } => {}
        }
    }

    /// Returns once the sender has hung up and all has arrived, the receiver has hung up, or
    /// `passes` has refused a frame.
    async fn carry(
        &self,
        [from, to]: [&Incarnation; 2],
        mut sent: mpsc::Receiver<Bytes>,
        delivered: mpsc::Sender<Bytes>,
        service: Service,
        passes: impl Fn(&Bytes) -> bool,
    ) {
        let mut on_the_way = VecDeque::<(Instant, Bytes)>::new();
        let mut is_open = true;
        while is_open || !on_the_way.is_empty() {
            let due = on_the_way.front().map(|(due, _)| *due);
            tokio::select! {
                biased;
                frame = sent.recv(), if is_open => match frame {
                    Some(frame) if passes(&frame) => {
                        let mut delay = LATENCY + self.faults.lateness(from.machine, to.machine);
                        if service == Service::Calls {
                            delay += self.faults.up_to(CALL_JITTER);
                        }
                        on_the_way.push_back((Instant::now() + delay, frame));
                    }
                    Some(_) => return,
                    None => is_open = false,
                },
                () = self.until_passable(from, to, due) => {
                    if let Some((_, frame)) = on_the_way.pop_front()
                        && delivered.send(frame).await.is_err()
                        && (!to.has_crashed() || self.faults.is_refused(from, to))
                    {
                        // The receiver has gone but its machine is up, so a reset comes back.
                        let reset = Instant::now() + LATENCY + CALL_JITTER;
                        return self.until_passable(to, from, Some(reset)).await;
                    }
                }
            }
        }
        if from.has_crashed() {
            return std::future::pending().await;
        }
        self.until_passable(from, to, Some(Instant::now())).await;
    }

    async fn until_passable(&self, from: &Incarnation, to: &Incarnation, due: Option<Instant>) {
        let Some(due) = due else {
            return std::future::pending().await;
        };
        sleep_until(due).await;
        while self.faults.is_cut(from.machine, to.machine) {
            self.faults.changed().await;
        }
    }

    async fn until_refused(&self, from: &Incarnation, to: &Incarnation) {
        while !self.faults.is_refused(from, to) {
            self.faults.changed().await;
        }
    }

    async fn until_silent_too_long(&self, one: &Incarnation, other: &Incarnation) {
        let until = async |connected| {
            while self.faults.are_connected(one, other) != connected {
                self.faults.changed().await;
            }
        };
        loop {
            until(false).await;
            if timeout(self.timeout, pin!(until(true))).await.is_err() {
                return;
            }
        }
    }
}

struct Endpoint {
    network: Arc<FaultyNetwork>,
    host: Arc<Incarnation>,
}

#[async_trait]
impl Network for Endpoint {
    async fn listen(&self, node: NodeId) -> Result<Listener, LinkError> {
        let address = match self.network.reuses_addresses {
            true => self.host.machine.to_string(),
            false => node.to_string(),
        };
        let (listener, links) = mpsc::channel(PENDING_LINKS);
        (self.network.listeners.lock()).insert(address.clone(), (self.host.clone(), listener));
        Ok(Listener { address, links })
    }

    async fn dial(&self, address: &str, service: Service) -> Result<Link, LinkError> {
        let unanswered = || LinkError(format!("{address} did not answer"));
        let reached = timeout(DIAL_TIMEOUT, self.network.reach(&self.host, address)).await;
        let (host, listener) = reached.map_err(|_| unanswered())?;
        if self.network.faults.is_refused(&self.host, &host) {
            return Err(LinkError(format!("{address} refuses packets")));
        }
        let ((ours, near), (theirs, far)) = (Link::pair(service), Link::pair(service));
        listener.try_send(theirs).map_err(|_| unanswered())?;
        tokio::spawn((self.network.clone()).join([self.host.clone(), host], [near, far]));
        Ok(ours)
    }
}
