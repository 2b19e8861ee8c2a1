use std::{
    fmt,
    io::{self, IoSliceMut},
    net::{IpAddr, SocketAddr},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use evershard_transport::{Sockets, impairment::Pipe};
use parking_lot::Mutex;
use quinn::{
    AsyncUdpSocket, UdpPoller,
    udp::{EcnCodepoint, RecvMeta, Transmit},
};
use tokio::time::{Instant, Sleep, sleep};

use crate::{Impairment, Random};

/// Keeps a deadline within what an `Instant` holds, whatever the latency.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// Sockets that each sit behind a simulated link.
pub(crate) struct ImpairedSockets {
    inner: Arc<dyn Sockets>,
    up: Impairment,
    down: Impairment,
    seeds: Random,
}

impl ImpairedSockets {
    pub fn new(inner: Arc<dyn Sockets>, up: Impairment, down: Impairment, seed: u64) -> Self {
        Self {
            inner,
            up,
            down,
            seeds: Random::from_seed(seed),
        }
    }
}

impl Sockets for ImpairedSockets {
    fn bind(&self, address: SocketAddr) -> io::Result<Arc<dyn AsyncUdpSocket>> {
        let pipe = |impairment| Pipe::new(impairment, self.seeds.below(u64::MAX));
        Ok(Arc::new(ImpairedSocket {
            inner: self.inner.bind(address)?,
            origin: Instant::now(),
            link: Mutex::new(Link {
                up: pipe(self.up),
                down: pipe(self.down),
                timer: Box::pin(sleep(Duration::ZERO)),
                reader: None,
            }),
        }))
    }
}

/// quinn always has a read pending, so `poll_recv` moves the packets of both directions.
struct ImpairedSocket {
    inner: Arc<dyn AsyncUdpSocket>,
    origin: Instant,
    link: Mutex<Link>,
}

struct Link {
    up: Pipe<Packet>,
    down: Pipe<Packet>,
    timer: Pin<Box<Sleep>>,
    reader: Option<Waker>,
}

#[derive(Clone)]
struct Packet {
    peer: SocketAddr,
    local: Option<IpAddr>,
    ecn: Option<EcnCodepoint>,
    contents: Vec<u8>,
}

impl AsyncUdpSocket for ImpairedSocket {
    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        self.inner.clone().create_io_poller()
    }

    fn try_send(&self, transmit: &Transmit) -> io::Result<()> {
        let packet = Packet {
            peer: transmit.destination,
            local: transmit.src_ip,
            ecn: transmit.ecn,
            contents: transmit.contents.to_vec(),
        };
        let mut link = self.link.lock();
        (link.up).push(self.origin.elapsed(), packet.contents.len(), packet);
        if let Some(reader) = link.reader.take() {
            reader.wake();
        }
        Ok(())
    }

    fn poll_recv(
        &self,
        cx: &mut Context,
        buffers: &mut [IoSliceMut<'_>],
        meta: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        let link = &mut *self.link.lock();
        let now = self.origin.elapsed();
        while let Some(packet) = link.up.pop(now) {
            // A socket that has no room loses the packet, as the link might have.
            let _ = self.inner.try_send(&packet.as_transmit());
        }
        while let Poll::Ready(count) = self.inner.poll_recv(cx, buffers, meta)? {
            for (buffer, meta) in buffers.iter().zip(&meta[..count]) {
                for contents in buffer[..meta.len].chunks(meta.stride.max(1)) {
                    (link.down).push(now, contents.len(), Packet::received(contents, meta));
                }
            }
        }
        if let Some(packet) = link.down.pop(now) {
            meta[0] = packet.copy_into(&mut buffers[0]);
            return Poll::Ready(Ok(1));
        }
        link.reader = Some(cx.waker().clone());
        let dues = [link.up.next_due(), link.down.next_due()];
        if let Some(due) = dues.into_iter().flatten().min() {
            let deadline = self.origin + due.min(now + LONGEST_SLEEP);
            link.timer.as_mut().reset(deadline);
            if link.timer.as_mut().poll(cx).is_ready() {
                cx.waker().wake_by_ref();
            }
        }
        Poll::Pending
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.inner.local_addr()
    }

    fn max_receive_segments(&self) -> usize {
        self.inner.max_receive_segments()
    }

    fn may_fragment(&self) -> bool {
        self.inner.may_fragment()
    }
}

impl fmt::Debug for ImpairedSocket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ImpairedSocket").field(&self.inner).finish()
    }
}

impl Packet {
    fn received(contents: &[u8], meta: &RecvMeta) -> Self {
        Self {
            peer: meta.addr,
            local: meta.dst_ip,
            ecn: meta.ecn,
            contents: contents.to_vec(),
        }
    }

    fn as_transmit(&self) -> Transmit<'_> {
        Transmit {
            destination: self.peer,
            ecn: self.ecn,
            contents: &self.contents,
            segment_size: None,
            src_ip: self.local,
        }
    }

    fn copy_into(&self, buffer: &mut [u8]) -> RecvMeta {
        let len = self.contents.len().min(buffer.len());
        buffer[..len].copy_from_slice(&self.contents[..len]);
        RecvMeta {
            addr: self.peer,
            len,
            stride: len,
            ecn: self.ecn,
            dst_ip: self.local,
        }
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use evershard_transport::{Dialer, Inbound, Server, SystemSockets};

    use super::*;

    #[tokio::test]
    async fn a_large_frame_crosses_a_bad_link_on_real_sockets() {
        let bad = Impairment::default()
            .latency(Duration::from_millis(5))
            .loss(0.02)
            .duplication(0.1);
        let random = Random::from_seed(1);
        let server = Server::bind(&SystemSockets, ([127, 0, 0, 1], 0).into(), &random).unwrap();
        let sockets = ImpairedSockets::new(Arc::new(SystemSockets), bad, bad, 1);
        let (dialer, gateway) = (
            Dialer::bind(Arc::new(sockets), &random),
            server.gateway(None),
        );
        let (dialled, accepted) = tokio::join!(dialer.connect(&gateway), server.accept());
        let ((client, mut inbox), (server, _)) = (dialled.unwrap(), accepted.unwrap());
        let frame: Bytes = (0..100_000_u32).map(|n| n as u8).collect();
        server.send_frame(0, frame.clone()).unwrap();
        assert!(inbox.recv().await == Ok(Inbound::Frame(frame)));
        assert!(client.stats().rtt >= 2 * bad.latency);
    }
}
