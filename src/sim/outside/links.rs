//! Links between nodes, as the ones over QUIC behave: ordered and reliable until one end has
//! been silent for too long. A crash sends no farewell.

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
    weather::{Host, Weather},
    wiretap::{Conversation, Wiretap},
};
use crate::sim::{Fault, Machine};

const DIAL_TIMEOUT: Duration = Duration::from_secs(1);
const PENDING_LINKS: usize = 64;
const LATENCY: Duration = Duration::from_millis(1);
/// Enough for calls on different links to pass each other.
const CALL_JITTER: Duration = Duration::from_millis(2);

/// How the cluster's network was set up, which differs from seed to seed.
#[derive(Clone, Copy)]
pub struct Wiring {
    /// How long a link outlives silence.
    pub timeout: Duration,
    /// Whether a role that starts again has its old address.
    pub reuses_addresses: bool,
}

pub struct Links {
    weather: Arc<Weather>,
    wiretap: Arc<Wiretap>,
    wiring: Wiring,
    listeners: Mutex<BTreeMap<String, (Arc<Host>, mpsc::Sender<Link>)>>,
}

impl Links {
    pub fn new(weather: Arc<Weather>, wiretap: Arc<Wiretap>, wiring: Wiring) -> Arc<Self> {
        Arc::new(Self {
            weather,
            wiretap,
            wiring,
            listeners: Mutex::default(),
        })
    }

    pub fn of(self: &Arc<Self>, host: &Arc<Host>) -> Arc<dyn Network> {
        let (links, host) = (self.clone(), host.clone());
        Arc::new(HostLinks { links, host })
    }

    async fn reach(&self, from: &Host, address: &str) -> (Arc<Host>, mpsc::Sender<Link>) {
        loop {
            let changed = self.weather.changed();
            let listener = self.listeners.lock().get(address).cloned();
            match listener.filter(|(to, _)| self.weather.are_in_touch(from, to)) {
                Some((to, listener)) => {
                    sleep(2 * (LATENCY + self.weather.lateness(from.machine, to.machine))).await;
                    return (to, listener);
                }
                None => changed.await,
            }
        }
    }

    /// Runs until the link breaks.
    async fn join(self: Arc<Self>, hosts: [Arc<Host>; 2], [dialler, listener]: [Link; 2]) {
        let (service, [from, to]) = (dialler.service, &hosts);
        let conversation = Conversation::new(&self.wiretap, from.machine, service);
        let loses_answer = || {
            matches!(to.machine, Machine::Dbmgr(_))
                && self.weather.has(&Fault::LostAnswers(from.machine))
                && self.weather.happens(0.5)
        };
        let asked = |frame: &Bytes| {
            conversation.asked(frame);
            true
        };
        let answered = |frame: &Bytes| {
            conversation.answered(frame);
            !loses_answer()
        };
        tokio::select! {
            biased;
            () = self.carry([from, to], dialler.receiver, listener.sender, service, asked) => {}
            () = self.carry([to, from], listener.receiver, dialler.sender, service, answered) => {}
            () = self.until_silent_too_long(from, to) => {}
        }
    }

    /// Returns once the sender has hung up and all has arrived, or `passes` has refused a frame.
    async fn carry(
        &self,
        [from, to]: [&Host; 2],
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
                        let mut delay = LATENCY + self.weather.lateness(from.machine, to.machine);
                        if service == Service::Calls {
                            delay += self.weather.up_to(CALL_JITTER);
                        }
                        on_the_way.push_back((Instant::now() + delay, frame));
                    }
                    Some(_) => return,
                    None => is_open = false,
                },
                () = self.until_passable(from, to, due) => {
                    if let Some((_, frame)) = on_the_way.pop_front() {
                        // If the receiver has gone, the other direction finds out.
                        let _ = delivered.send(frame).await;
                    }
                }
            }
        }
        if from.has_crashed() {
            return std::future::pending().await;
        }
        self.until_passable(from, to, Some(Instant::now())).await;
    }

    async fn until_passable(&self, from: &Host, to: &Host, due: Option<Instant>) {
        let Some(due) = due else {
            return std::future::pending().await;
        };
        sleep_until(due).await;
        while self.weather.is_cut(from.machine, to.machine) {
            self.weather.changed().await;
        }
    }

    async fn until_silent_too_long(&self, one: &Host, other: &Host) {
        let until = async |in_touch| {
            while self.weather.are_in_touch(one, other) != in_touch {
                self.weather.changed().await;
            }
        };
        loop {
            until(false).await;
            if timeout(self.wiring.timeout, pin!(until(true)))
                .await
                .is_err()
            {
                return;
            }
        }
    }
}

struct HostLinks {
    links: Arc<Links>,
    host: Arc<Host>,
}

#[async_trait]
impl Network for HostLinks {
    async fn listen(&self, node: NodeId) -> Result<Listener, LinkError> {
        let address = match self.links.wiring.reuses_addresses {
            true => self.host.machine.to_string(),
            false => node.to_string(),
        };
        let (listener, links) = mpsc::channel(PENDING_LINKS);
        (self.links.listeners.lock()).insert(address.clone(), (self.host.clone(), listener));
        Ok(Listener { address, links })
    }

    async fn dial(&self, address: &str, service: Service) -> Result<Link, LinkError> {
        let unanswered = || LinkError(format!("{address} did not answer"));
        let reached = timeout(DIAL_TIMEOUT, self.links.reach(&self.host, address)).await;
        let (host, listener) = reached.map_err(|_| unanswered())?;
        let ((ours, near), (theirs, far)) = (Link::pair(service), Link::pair(service));
        listener.try_send(theirs).map_err(|_| unanswered())?;
        tokio::spawn((self.links.clone()).join([self.host.clone(), host], [near, far]));
        Ok(ours)
    }
}
