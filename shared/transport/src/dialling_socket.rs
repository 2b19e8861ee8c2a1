//! A Linux UDP socket that hears when a peer's port is closed, as it is once its process has died.
//!
//! The peer's machine says so by ICMP, which anyone can forge. So a refusal counts only if it quotes
//! a packet that this socket has lately sent there. Packets are encrypted, so only someone on the
//! path can quote one, and they can already stop the traffic.

use std::{
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, IoSliceMut},
    net::SocketAddr,
    os::fd::AsRawFd,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    task::{Context, Poll, ready},
};

use futures_util::{StreamExt, stream};
use nix::{
    cmsg_space, libc,
    sys::socket::{ControlMessageOwned, MsgFlags, SockaddrStorage, recvmsg, setsockopt, sockopt},
};
use quinn::{
    AsyncUdpSocket, UdpPoller,
    udp::{RecvMeta, Transmit, UdpSocketState},
};
use tokio::{io::Interest, net::UdpSocket, task::coop::consume_budget};

use crate::canonical::canonical;

/// No QUIC packet is shorter, and these hold at least 64 random bits.
const QUOTED_BYTES: usize = 20;
/// About how many packets are remembered.
const REMEMBERED: usize = 512;
/// The system also reports each ICMP error by failing one send, to whichever peer.
const SEND_ATTEMPTS: usize = 3;

#[derive(Debug)]
pub struct DiallingSocket {
    socket: UdpSocket,
    state: UdpSocketState,
    /// The fingerprints of sent packets. Each replaces an earlier one.
    sent: [AtomicU64; REMEMBERED],
}

impl DiallingSocket {
    pub fn new(socket: std::net::UdpSocket) -> io::Result<Arc<Self>> {
        setsockopt(&socket, sockopt::Ipv4RecvErr, &true)?;
        if socket.local_addr()?.is_ipv6() {
            setsockopt(&socket, sockopt::Ipv6RecvErr, &true)?;
        }
        Ok(Arc::new(Self {
            state: UdpSocketState::new((&socket).into())?,
            socket: UdpSocket::from_std(socket)?,
            sent: [const { AtomicU64::new(0) }; REMEMBERED],
        }))
    }

    /// The addresses that refuse packets. Errors fill the socket's buffer unless this is read.
    pub fn refusals(self: Arc<Self>) -> stream::BoxStream<'static, SocketAddr> {
        let errors = stream::unfold(self, async |this| {
            consume_budget().await;
            let error = this.socket.async_io(Interest::ERROR, || this.take_error());
            Some((error.await.ok()?, this))
        });
        errors.filter_map(std::future::ready).boxed()
    }

    /// Takes one error from the socket's queue. Returns its address if it is a true refusal.
    fn take_error(&self) -> io::Result<Option<SocketAddr>> {
        let mut quoted = [0; QUOTED_BYTES];
        // The error comes after the control messages that quinn has asked for.
        let mut controls = cmsg_space!([u8; 512]);
        let (socket, mut buffers) = (self.socket.as_raw_fd(), [IoSliceMut::new(&mut quoted)]);
        let flags = MsgFlags::MSG_ERRQUEUE;
        let error = recvmsg::<SockaddrStorage>(socket, &mut buffers, Some(&mut controls), flags)?;
        let is_refusal = error.cmsgs().into_iter().flatten().any(|control| {
            use ControlMessageOwned::{Ipv4RecvErr, Ipv6RecvErr};
            matches!(control, Ipv4RecvErr(it, _) | Ipv6RecvErr(it, _)
                if it.ee_errno == libc::ECONNREFUSED as u32)
        });
        let address = error.address.filter(|_| is_refusal).and_then(|it| {
            let v4 = it.as_sockaddr_in().map(|&it| SocketAddr::from(it));
            v4.or(it.as_sockaddr_in6().map(|&it| SocketAddr::from(it)))
        });
        Ok(address.map(canonical).filter(|&address| {
            let (slot, fingerprint) = self.slot(address, &quoted);
            slot.load(Ordering::Relaxed) == fingerprint
        }))
    }

    /// Where a packet's fingerprint is kept, and that fingerprint.
    fn slot(&self, destination: SocketAddr, packet: &[u8]) -> (&AtomicU64, u64) {
        let mut hasher = DefaultHasher::new();
        (canonical(destination), packet.get(..QUOTED_BYTES)).hash(&mut hasher);
        let fingerprint = hasher.finish();
        (&self.sent[fingerprint as usize % REMEMBERED], fingerprint)
    }
}

impl AsyncUdpSocket for DiallingSocket {
    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        Box::pin(Writable(self, None))
    }

    fn try_send(&self, transmit: &Transmit) -> io::Result<()> {
        let (slot, fingerprint) = self.slot(transmit.destination, transmit.contents);
        slot.store(fingerprint, Ordering::Relaxed);
        let socket = || (&self.socket).into();
        self.socket.try_io(Interest::WRITABLE, || {
            match (1..SEND_ATTEMPTS).any(|_| self.state.try_send(socket(), transmit).is_ok()) {
                true => Ok(()),
                // This one logs its error, and counts the packet as lost.
                false => self.state.send(socket(), transmit),
            }
        })
    }

    fn poll_recv(
        &self,
        cx: &mut Context,
        buffers: &mut [IoSliceMut<'_>],
        metas: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        loop {
            ready!(self.socket.poll_recv_ready(cx))?;
            let receive = || self.state.recv((&self.socket).into(), buffers, metas);
            // An error here is about a packet that was sent, and is in the queue too.
            if let Ok(count) = self.socket.try_io(Interest::READABLE, receive) {
                return Poll::Ready(Ok(count));
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    fn may_fragment(&self) -> bool {
        self.state.may_fragment()
    }

    fn max_transmit_segments(&self) -> usize {
        self.state.max_gso_segments()
    }

    fn max_receive_segments(&self) -> usize {
        self.state.gro_segments()
    }
}

/// One sender's wait for room. tokio's `poll_send_ready` would wake only the last of several.
struct Writable(Arc<DiallingSocket>, Option<Wait>);

type Wait = Pin<Box<dyn Future<Output = io::Result<()>> + Send + Sync>>;

impl UdpPoller for Writable {
    fn poll_writable(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let Self(socket, wait) = self.get_mut();
        let future = wait.get_or_insert_with(|| {
            let this = socket.clone();
            Box::pin(async move { this.socket.writable().await })
        });
        let result = ready!(future.as_mut().poll(cx));
        *wait = None;
        Poll::Ready(result)
    }
}

impl fmt::Debug for Writable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.socket.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_refusal_of_a_packet_that_was_sent_counts() {
        let bind = || std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        // A socket that is connected elsewhere keeps its port, and refuses others' packets.
        let closed = [(); 2].map(|()| {
            let socket = bind();
            socket.connect(socket.local_addr().unwrap()).unwrap();
            socket
        });
        let [unsent, sent] = closed.each_ref().map(|it| it.local_addr().unwrap());
        let socket = DiallingSocket::new(bind()).unwrap();
        let contents = &[7; 40];
        socket.socket.send_to(contents, unsent).await.unwrap();
        let transmit = Transmit {
            destination: sent,
            ecn: None,
            contents,
            segment_size: None,
            src_ip: None,
        };
        socket.try_send(&transmit).unwrap();
        let mut refusals = socket.refusals();
        let first = tokio::time::timeout(std::time::Duration::from_secs(60), refusals.next());
        assert_eq!(first.await, Ok(Some(sent)));
    }
}
