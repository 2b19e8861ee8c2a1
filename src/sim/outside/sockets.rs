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
    MemorySockets, Sockets,
    impairment::{Impairment, Pipe},
};
use parking_lot::Mutex;
use quinn::{
    AsyncUdpSocket, UdpPoller,
    udp::{RecvMeta, Transmit},
};
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

use super::weather::{Host, Weather};
use crate::sim::timeline::Timeline;

/// Never zero: with no delay, QUIC could keep the paused clock from ever moving.
const LATENCY: Duration = Duration::from_millis(15);
const IDLE: Duration = Duration::from_secs(3600);

pub struct Internet {
    weather: Arc<Weather>,
    timeline: Timeline,
    sockets: MemorySockets,
    traffic: Mutex<Traffic>,
    /// A packet is due before the courier would wake.
    hurry: Notify,
}

#[derive(Default)]
struct Traffic {
    hosts: BTreeMap<IpAddr, Arc<Host>>,
    pipes: BTreeMap<(IpAddr, IpAddr), Pipe<Packet>>,
    courier_wakes: Duration,
}

#[derive(Clone)]
struct Packet {
    from: Arc<dyn AsyncUdpSocket>,
    to: SocketAddr,
    contents: Vec<u8>,
}

impl Internet {
    pub fn start(weather: Arc<Weather>, timeline: Timeline) -> Arc<Self> {
        let internet = Arc::new(Self {
            weather,
            timeline,
            sockets: MemorySockets::default(),
            traffic: Mutex::default(),
            hurry: Notify::new(),
        });
        tokio::spawn(internet.clone().deliver());
        internet
    }

    /// Sockets that take the host's own address, whichever they ask for.
    pub fn of(self: &Arc<Self>, host: &Arc<Host>) -> Arc<dyn Sockets> {
        let hosts = &mut self.traffic.lock().hosts;
        let ip = Ipv4Addr::from_bits(0x0a00_0001 + hosts.len() as u32).into();
        hosts.insert(ip, host.clone());
        Arc::new(Interface {
            internet: self.clone(),
            host: host.clone(),
            ip,
        })
    }

    fn send(&self, from: &Interface, packet: Packet) {
        let (now, traffic) = (self.timeline.now(), &mut *self.traffic.lock());
        // Not the bytes, since TLS keys do not follow from the seed.
        let size = packet.contents.len();
        self.timeline.trace((packet.to.port(), size));
        let Some(to) = traffic.hosts.get(&packet.to.ip()) else {
            return;
        };
        let (weather, path) = (&self.weather, (from.host.machine, to.machine));
        if weather.is_silent(&from.host) || weather.is_silent(to) || weather.is_cut(path.0, path.1)
        {
            return;
        }
        let mut link = weather.impairment(path.0, path.1).unwrap_or_default();
        link.latency += LATENCY;
        let new = || Pipe::new(Impairment::default(), weather.random.below(u64::MAX));
        let pipe = traffic.pipes.entry((from.ip, packet.to.ip()));
        let pipe = pipe.or_insert_with(new);
        pipe.set_impairment(link);
        pipe.push(now, size, packet);
        if let Some(due) = pipe.next_due().filter(|&due| due < traffic.courier_wakes) {
            traffic.courier_wakes = due;
            self.hurry.notify_one();
        }
    }

    async fn deliver(self: Arc<Self>) {
        let mut timer = pin!(sleep(IDLE));
        loop {
            timer.as_mut().reset(Instant::now() + self.deliver_due());
            tokio::select! {
                biased;
                () = &mut timer => {}
                () = self.hurry.notified() => {}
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
        traffic.courier_wakes = next;
        next - now
    }
}

#[derive(Clone)]
struct Interface {
    internet: Arc<Internet>,
    host: Arc<Host>,
    ip: IpAddr,
}

impl Sockets for Interface {
    fn bind(&self, address: SocketAddr) -> io::Result<Arc<dyn AsyncUdpSocket>> {
        Ok(Arc::new(Socket {
            inner: (self.internet.sockets).bind((self.ip, address.port()).into())?,
            interface: self.clone(),
        }))
    }
}

struct Socket {
    inner: Arc<dyn AsyncUdpSocket>,
    interface: Interface,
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
        self.interface.internet.send(&self.interface, packet);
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
