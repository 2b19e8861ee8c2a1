//! A client's UDP socket, which can simulate a bad network or be cut off.

use std::{
    fmt,
    io::{self, IoSliceMut},
    net::SocketAddr,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

use evershard_transport::{Refusals, Sockets, impairment::Pipe};
use parking_lot::Mutex;
use quinn::{
    AsyncUdpSocket, UdpPoller,
    udp::{RecvMeta, Transmit},
};
use tokio::time::{Instant, Sleep, sleep};

use crate::{Impairment, Random};

/// Keeps a deadline within what an `Instant` holds, whatever the latency.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

pub(super) struct ClientSockets {
    pub inner: Arc<dyn Sockets>,
    pub impairment: Option<([Impairment; 2], Random)>,
    /// Once set, every packet is lost, in both directions.
    pub cut: Arc<AtomicBool>,
}

impl Sockets for ClientSockets {
    fn bind(&self, address: SocketAddr) -> io::Result<Arc<dyn AsyncUdpSocket>> {
        Ok(self.wrap(self.inner.bind(address)?))
    }

    fn bind_dialling(
        &self,
        address: SocketAddr,
    ) -> io::Result<(Arc<dyn AsyncUdpSocket>, Refusals)> {
        let (socket, refusals) = self.inner.bind_dialling(address)?;
        Ok((self.wrap(socket), refusals))
    }
}

impl ClientSockets {
    fn wrap(&self, inner: Arc<dyn AsyncUdpSocket>) -> Arc<dyn AsyncUdpSocket> {
        let path = self.impairment.as_ref().map(|(impairments, seeds)| {
            let [up, down] = impairments.map(|it| Pipe::new(it, seeds.below(u64::MAX)));
            Mutex::new(ImpairedPath {
                up,
                down,
                start: Instant::now(),
                timer: Box::pin(sleep(Duration::ZERO)),
                reader: None,
            })
        });
        let cut = self.cut.clone();
        Arc::new(ClientSocket { inner, cut, path })
    }
}

struct ClientSocket {
    inner: Arc<dyn AsyncUdpSocket>,
    cut: Arc<AtomicBool>,
    path: Option<Mutex<ImpairedPath>>,
}

impl AsyncUdpSocket for ClientSocket {
    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        self.inner.clone().create_io_poller()
    }

    fn try_send(&self, transmit: &Transmit) -> io::Result<()> {
        match &self.path {
            _ if self.cut.load(Ordering::Relaxed) => {}
            Some(path) => path.lock().send(transmit),
            None => self.inner.try_send(transmit)?,
        }
        Ok(())
    }

    fn poll_recv(
        &self,
        cx: &mut Context,
        buffers: &mut [IoSliceMut<'_>],
        meta: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        loop {
            let received = ready!(match &self.path {
                Some(path) => path.lock().poll_recv(&*self.inner, cx, buffers, meta),
                None => self.inner.poll_recv(cx, buffers, meta),
            })?;
            if !self.cut.load(Ordering::Relaxed) {
                return Poll::Ready(Ok(received));
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.inner.local_addr()
    }

    fn max_transmit_segments(&self) -> usize {
        (self.path.as_ref()).map_or(self.inner.max_transmit_segments(), |_| 1)
    }

    fn max_receive_segments(&self) -> usize {
        self.inner.max_receive_segments()
    }

    fn may_fragment(&self) -> bool {
        self.inner.may_fragment()
    }
}

impl fmt::Debug for ClientSocket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

/// The packets on their way in each direction. Of a packet that is sent, `addr` is the destination
/// and `dst_ip` the source.
struct ImpairedPath {
    up: Pipe<(RecvMeta, Vec<u8>)>,
    down: Pipe<(RecvMeta, Vec<u8>)>,
    start: Instant,
    timer: Pin<Box<Sleep>>,
    reader: Option<Waker>,
}

impl ImpairedPath {
    fn send(&mut self, transmit: &Transmit) {
        let meta = RecvMeta {
            addr: transmit.destination,
            dst_ip: transmit.src_ip,
            ecn: transmit.ecn,
            ..RecvMeta::default()
        };
        let (now, contents) = (self.start.elapsed(), transmit.contents.to_vec());
        self.up.push(now, contents.len(), (meta, contents));
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }

    /// quinn always has a read pending, so this moves the packets of both directions.
    fn poll_recv(
        &mut self,
        socket: &dyn AsyncUdpSocket,
        cx: &mut Context,
        buffers: &mut [IoSliceMut<'_>],
        metas: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        let now = self.start.elapsed();
        while let Some((meta, contents)) = self.up.pop(now) {
            // A socket that has no room loses the packet, as the network might have.
            let _ = socket.try_send(&Transmit {
                destination: meta.addr,
                ecn: meta.ecn,
                contents: &contents,
                segment_size: None,
                src_ip: meta.dst_ip,
            });
        }
        while let Poll::Ready(count) = socket.poll_recv(cx, buffers, metas)? {
            for (buffer, &meta) in buffers.iter().zip(&metas[..count]) {
                for packet in buffer[..meta.len].chunks(meta.stride.max(1)) {
                    self.down.push(now, packet.len(), (meta, packet.to_vec()));
                }
            }
        }
        if let Some((mut meta, contents)) = self.down.pop(now) {
            meta.len = contents.len().min(buffers[0].len());
            meta.stride = meta.len;
            buffers[0][..meta.len].copy_from_slice(&contents[..meta.len]);
            metas[0] = meta;
            return Poll::Ready(Ok(1));
        }
        self.reader = Some(cx.waker().clone());
        let dues = [self.up.next_due(), self.down.next_due()];
        if let Some(due) = dues.into_iter().flatten().min() {
            let deadline = self.start + due.min(now + LONGEST_SLEEP);
            self.timer.as_mut().reset(deadline);
            if self.timer.as_mut().poll(cx).is_ready() {
                cx.waker().wake_by_ref();
            }
        }
        Poll::Pending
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
        let sockets = ClientSockets {
            inner: Arc::new(SystemSockets),
            impairment: Some(([bad; 2], random.fork())),
            cut: Arc::default(),
        };
        let (dialer, gateway) = (Dialer::bind(Arc::new(sockets), &random), server.gateway());
        let (dialled, accepted) = tokio::join!(dialer.connect(&gateway), server.accept());
        let ((client, mut inbox), (server, _)) = (dialled.unwrap(), accepted.unwrap());
        let frame: Bytes = (0..100_000_u32).map(|n| n as u8).collect();
        server.send_frame(0, frame.clone()).unwrap();
        assert!(inbox.recv().await == Ok(Inbound::Frame(frame)));
        assert!(client.stats().rtt >= 2 * bad.latency);
    }
}
