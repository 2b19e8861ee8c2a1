use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, IoSliceMut},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    ops::RangeInclusive,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use parking_lot::Mutex;
use quinn::{
    AsyncUdpSocket, UdpPoller,
    udp::{RecvMeta, Transmit},
};

use super::Sockets;

/// Past this many unread packets, a socket loses new ones.
const QUEUED_PACKETS: usize = 4096;
const FREE_PORTS: RangeInclusive<u16> = 32_768..=u16::MAX;

/// A network in memory that delivers at once and in order, for tests with paused time.
/// Clones are the same network.
#[derive(Clone, Debug, Default)]
pub struct MemorySockets(Arc<Mutex<Network>>);

#[derive(Debug, Default)]
struct Network {
    ports: BTreeMap<SocketAddr, Port>,
    /// Picked ports go round, so that a new socket does not get an old one's packets.
    picks: usize,
}

#[derive(Debug, Default)]
struct Port {
    packets: VecDeque<Packet>,
    reader: Option<Waker>,
    cut: bool,
}

#[derive(Debug)]
struct Packet {
    source: SocketAddr,
    destination: IpAddr,
    contents: Vec<u8>,
}

impl MemorySockets {
    /// While `cut`, every packet to or from the socket bound at `address` is lost.
    pub fn set_cut(&self, address: SocketAddr, cut: bool) {
        if let Some(port) = self.0.lock().ports.get_mut(&address) {
            port.cut = cut;
        }
    }
}

impl Sockets for MemorySockets {
    fn bind(&self, mut address: SocketAddr) -> io::Result<Arc<dyn AsyncUdpSocket>> {
        let Network { ports, picks } = &mut *self.0.lock();
        if address.port() == 0 {
            let round = FREE_PORTS.cycle().skip(*picks % FREE_PORTS.len());
            let candidates = round.take(FREE_PORTS.len()).inspect(|_| *picks += 1);
            address = candidates
                .map(|port| SocketAddr::new(address.ip(), port))
                .find(|candidate| !ports.contains_key(candidate))
                .ok_or(io::ErrorKind::AddrInUse)?;
        } else if ports.contains_key(&address) {
            return Err(io::ErrorKind::AddrInUse.into());
        }
        ports.insert(address, Port::default());
        Ok(Arc::new(MemorySocket {
            network: self.0.clone(),
            address,
        }))
    }
}

#[derive(Debug)]
struct MemorySocket {
    network: Arc<Mutex<Network>>,
    address: SocketAddr,
}

impl AsyncUdpSocket for MemorySocket {
    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        Box::pin(AlwaysWritable)
    }

    fn try_send(&self, transmit: &Transmit) -> io::Result<()> {
        let ports = &mut self.network.lock().ports;
        let mut target = transmit.destination;
        if !ports.contains_key(&target) {
            target.set_ip(match target {
                SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
                SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
            });
        }
        let mut source = self.address;
        if source.ip().is_unspecified() {
            source.set_ip(transmit.src_ip.unwrap_or(transmit.destination.ip()));
        }
        if !ports[&self.address].cut
            && let Some(port) = ports.get_mut(&target)
            && !port.cut
            && port.packets.len() < QUEUED_PACKETS
        {
            port.packets.push_back(Packet {
                source,
                destination: transmit.destination.ip(),
                contents: transmit.contents.to_vec(),
            });
            if let Some(reader) = port.reader.take() {
                reader.wake();
            }
        }
        Ok(())
    }

    fn poll_recv(
        &self,
        cx: &mut Context,
        buffers: &mut [IoSliceMut<'_>],
        meta: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        let ports = &mut self.network.lock().ports;
        let port = ports.get_mut(&self.address).expect("bound until dropped");
        let Some(packet) = port.packets.pop_front() else {
            port.reader = Some(cx.waker().clone());
            return Poll::Pending;
        };
        let len = packet.contents.len().min(buffers[0].len());
        buffers[0][..len].copy_from_slice(&packet.contents[..len]);
        meta[0] = RecvMeta {
            addr: packet.source,
            len,
            stride: len,
            ecn: None,
            dst_ip: Some(packet.destination),
        };
        Poll::Ready(Ok(1))
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.address)
    }
}

impl Drop for MemorySocket {
    fn drop(&mut self) {
        self.network.lock().ports.remove(&self.address);
    }
}

#[derive(Debug)]
struct AlwaysWritable;

impl UdpPoller for AlwaysWritable {
    fn poll_writable(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
