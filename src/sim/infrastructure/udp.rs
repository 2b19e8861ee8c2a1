//! UDP between clients and gateways, which real QUIC runs over. Each machine has an IP address
//! of its own, and each pair of machines a [`Pipe`] each way.

use std::{
    collections::BTreeMap,
    fmt,
    io::{self, IoSliceMut},
    net::{IpAddr, Ipv4Addr, SocketAddr},
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use evershard_transport::{
    MemorySockets, Refusals, Sockets,
    impairment::{Impairment, Pipe},
};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use quinn::{
    AsyncUdpSocket, UdpPoller,
    udp::{RecvMeta, Transmit},
};
use tokio::{
    sync::{Notify, mpsc},
    time::{Instant, sleep},
};

use super::active_faults::{ActiveFaults, Incarnation};
use crate::sim::timeline::Timeline;

/// Never zero: with no delay, QUIC could keep the paused clock from ever moving.
const LATENCY: Duration = Duration::from_millis(15);
const IDLE: Duration = Duration::from_secs(3600);

pub struct FaultyUdp {
    faults: Arc<ActiveFaults>,
    timeline: Timeline,
    sockets: MemorySockets,
    traffic: Mutex<Traffic>,
    /// Wakes the delivery task for a packet that is due before `next_delivery`.
    sooner: Notify,
}

#[derive(Default)]
struct Traffic {
    hosts: BTreeMap<IpAddr, Arc<Incarnation>>,
    pipes: BTreeMap<(IpAddr, IpAddr), Pipe<Packet>>,
    next_delivery: Duration,
}

#[derive(Clone)]
struct Packet {
    from: Arc<dyn AsyncUdpSocket>,
    to: SocketAddr,
    contents: Vec<u8>,
}

impl FaultyUdp {
    pub fn start(faults: Arc<ActiveFaults>, timeline: Timeline) -> Arc<Self> {
        let udp = Arc::new(Self {
            faults,
            timeline,
            sockets: MemorySockets::default(),
            traffic: Mutex::default(),
            sooner: Notify::new(),
        });
        tokio::spawn(udp.clone().deliver());
        udp
    }

    /// Sockets that take the host's own address, whichever they ask for.
    pub fn of(self: &Arc<Self>, host: &Arc<Incarnation>) -> Arc<dyn Sockets> {
        let hosts = &mut self.traffic.lock().hosts;
        let ip = Ipv4Addr::from_bits(0x0a00_0001 + hosts.len() as u32).into();
        hosts.insert(ip, host.clone());
        Arc::new(Interface {
            udp: self.clone(),
            host: host.clone(),
            ip,
        })
    }

    fn send(&self, socket: &Socket, packet: Packet) {
        let from = &socket.interface;
        let (now, traffic) = (self.timeline.now(), &mut *self.traffic.lock());
        // The size is traced instead of the bytes, since TLS keys do not follow from the seed.
        let size = packet.contents.len();
        self.timeline.trace((packet.to.port(), size));
        let Some(to) = traffic.hosts.get(&packet.to.ip()) else {
            return;
        };
        let (faults, path) = (&self.faults, (from.host.machine, to.machine));
        if faults.is_refused(&from.host, to) {
            let (refusals, port) = (socket.refusals.clone(), packet.to);
            tokio::spawn(async move {
                sleep(2 * LATENCY).await;
                refusals.send(port)
            });
        }
        if faults.is_silent(&from.host) || faults.is_silent(to) || faults.is_cut(path.0, path.1) {
            return;
        }
        let mut link = faults.impairment(path.0, path.1).unwrap_or_default();
        link.latency += LATENCY;
        let new = || Pipe::new(Impairment::default(), faults.random.below(u64::MAX));
        let pipe = traffic.pipes.entry((from.ip, packet.to.ip()));
        let pipe = pipe.or_insert_with(new);
        pipe.set_impairment(link);
        pipe.push(now, size, packet);
        if let Some(due) = pipe.next_due().filter(|&due| due < traffic.next_delivery) {
            traffic.next_delivery = due;
            self.sooner.notify_one();
        }
    }

    async fn deliver(self: Arc<Self>) {
        let mut timer = pin!(sleep(IDLE));
        loop {
            timer.as_mut().reset(Instant::now() + self.deliver_due());
            tokio::select! {
                biased;
                () = &mut timer => {}
                () = self.sooner.notified() => {}
            }
        }
    }

    /// Returns how long it is until the next packet is due.
    fn deliver_due(&self) -> Duration {
        let (now, traffic) = (self.timeline.now(), &mut *self.traffic.lock());
        let mut next = now + IDLE;
        traffic.pipes.retain(|_, pipe| {
            while let Some(Packet { from, to, contents }) = pipe.pop(now) {
                // A packet may be lost.
                let _ = from.try_send(&Transmit {
                    destination: to,
                    ecn: None,
                    contents: &contents,
                    segment_size: None,
                    src_ip: None,
                });
            }
            pipe.next_due()
                .inspect(|&due| next = next.min(due))
                .is_some()
        });
        traffic.next_delivery = next;
        next - now
    }
}

#[derive(Clone)]
struct Interface {
    udp: Arc<FaultyUdp>,
    host: Arc<Incarnation>,
    ip: IpAddr,
}

impl Sockets for Interface {
    fn bind(&self, address: SocketAddr) -> io::Result<Arc<dyn AsyncUdpSocket>> {
        Ok(self.bind_dialling(address)?.0)
    }

    fn bind_dialling(
        &self,
        address: SocketAddr,
    ) -> io::Result<(Arc<dyn AsyncUdpSocket>, Refusals)> {
        let (refusals, mut refused) = mpsc::unbounded_channel();
        let socket = Arc::new(Socket {
            inner: (self.udp.sockets).bind((self.ip, address.port()).into())?,
            interface: self.clone(),
            refusals,
        });
        Ok((
            socket,
            stream::poll_fn(move |cx| refused.poll_recv(cx)).boxed(),
        ))
    }
}

struct Socket {
    inner: Arc<dyn AsyncUdpSocket>,
    interface: Interface,
    refusals: mpsc::UnboundedSender<SocketAddr>,
}

impl AsyncUdpSocket for Socket {
    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        self.inner.clone().create_io_poller()
    }

    fn try_send(&self, transmit: &Transmit) -> io::Result<()> {
        let packet = Packet {
            from: self.inner.clone(),
            to: transmit.destination,
            contents: transmit.contents.to_vec(),
        };
        self.interface.udp.send(self, packet);
        Ok(())
    }

    fn poll_recv(
        &self,
        cx: &mut Context,
        buffers: &mut [IoSliceMut<'_>],
        meta: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        self.inner.poll_recv(cx, buffers, meta)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.inner.local_addr()
    }
}

impl fmt::Debug for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
