//! A Linux UDP socket for many clients. A system call or a wake-up costs about as much as a packet,
//! so it sends many packets in one call, and when it is busy it reads on a timer.

use std::{
    io::{self, IoSlice, IoSliceMut},
    net::{IpAddr, SocketAddr, UdpSocket},
    os::fd::AsRawFd,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use nix::{
    cmsg_space, libc,
    sys::socket::{ControlMessage, MsgFlags, MultiHeaders, SockaddrStorage, sendmmsg},
};
use parking_lot::Mutex;
use quinn::{
    AsyncUdpSocket, UdpPoller,
    udp::{RecvMeta, Transmit, UdpSocketState},
};
use tokio::{
    io::Interest,
    time::{Instant, Sleep, sleep},
};

/// A socket is busy while this many packets come within `BUSY_WINDOW`.
const BUSY_PACKETS: usize = 32;
const BUSY_WINDOW: Duration = Duration::from_millis(100);
/// The longest that a packet waits to be read from a busy socket.
const READ_INTERVAL: Duration = Duration::from_millis(5);
/// How long a sender waits when the system's buffer is full.
const FULL_PAUSE: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub struct BatchingSocket {
    socket: UdpSocket,
    state: UdpSocketState,
    reading: Mutex<Reading>,
}

#[derive(Debug)]
struct Reading {
    /// A second handle is in one of these two. While tokio watches it, each packet wakes a thread.
    watched: Option<tokio::net::UdpSocket>,
    unwatched: Option<UdpSocket>,
    pause: Pin<Box<Sleep>>,
    /// When the present window began, and the packets since.
    window: (Instant, usize),
    busy_until: Instant,
}

impl BatchingSocket {
    pub fn new(socket: UdpSocket) -> io::Result<Self> {
        Ok(Self {
            state: UdpSocketState::new((&socket).into())?,
            reading: Mutex::new(Reading {
                watched: None,
                unwatched: Some(socket.try_clone()?),
                pause: Box::pin(sleep(Duration::ZERO)),
                window: (Instant::now(), 0),
                busy_until: Instant::now(),
            }),
            socket,
        })
    }

    /// Sends the run of packets that need the same control messages as the first, and returns how many.
    pub fn try_send_many(&self, packets: &[Transmit]) -> io::Result<usize> {
        let controls = |it: &Transmit| {
            (
                it.ecn,
                it.src_ip,
                it.destination.ip().to_canonical().is_ipv4(),
            )
        };
        let first = controls(&packets[0]);
        let is_alike = |it: &&Transmit| it.segment_size.is_none() && controls(it) == first;
        let run = &packets[..packets.iter().take_while(is_alike).count()];
        if run.len() < 2 {
            return self.try_send(&packets[0]).map(|()| 1);
        }

        // The system refuses a buffer that is longer than its messages.
        let (mut messages, mut space) = (Vec::new(), Vec::new());
        let (ecn, source, is_ipv4) = first;
        let bits = ecn.map_or(0, |ecn| ecn as u8);
        let (class, v4_info, v6_info);
        if is_ipv4 {
            messages.push(ControlMessage::Ipv4Tos(&bits));
        } else {
            class = i32::from(bits);
            messages.push(ControlMessage::Ipv6TClass(&class));
        }
        space.extend(cmsg_space!(i32));
        match source {
            Some(IpAddr::V4(address)) => {
                v4_info = libc::in_pktinfo {
                    ipi_ifindex: 0,
                    ipi_spec_dst: libc::in_addr {
                        s_addr: u32::from_ne_bytes(address.octets()),
                    },
                    ipi_addr: libc::in_addr { s_addr: 0 },
                };
                messages.push(ControlMessage::Ipv4PacketInfo(&v4_info));
                space.extend(cmsg_space!(libc::in_pktinfo));
            }
            Some(IpAddr::V6(address)) => {
                v6_info = libc::in6_pktinfo {
                    ipi6_ifindex: 0,
                    ipi6_addr: libc::in6_addr {
                        s6_addr: address.octets(),
                    },
                };
                messages.push(ControlMessage::Ipv6PacketInfo(&v6_info));
                space.extend(cmsg_space!(libc::in6_pktinfo));
            }
            None => {}
        }
        let mut headers = MultiHeaders::preallocate(run.len(), Some(vec![0; space.len()]));
        let slices = Vec::from_iter(run.iter().map(|it| [IoSlice::new(it.contents)]));
        let addresses = Vec::from_iter(
            run.iter()
                .map(|it| Some(SockaddrStorage::from(it.destination))),
        );
        let (socket, flags) = (self.socket.as_raw_fd(), MsgFlags::empty());
        Ok(sendmmsg(socket, &mut headers, &slices, addresses, messages, flags)?.count())
    }
}

impl AsyncUdpSocket for BatchingSocket {
    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        Box::pin(FullPause(None))
    }

    fn try_send(&self, transmit: &Transmit) -> io::Result<()> {
        self.state.send((&self.socket).into(), transmit)
    }

    fn poll_recv(
        &self,
        cx: &mut Context,
        buffers: &mut [IoSliceMut<'_>],
        metas: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        let reading = &mut *self.reading.lock();
        ready!(reading.pause.as_mut().poll(cx));
        loop {
            match self.state.recv((&self.socket).into(), buffers, metas) {
                Ok(count) => {
                    reading.count(count, count < buffers.len())?;
                    return Poll::Ready(Ok(count));
                }
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => {
                    return Poll::Ready(Err(error));
                }
                Err(_) => {}
            }
            ready!(reading.poll_readable(cx))?;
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

impl Reading {
    /// Ready once for each time that the socket becomes readable.
    fn poll_readable(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        if let Some(socket) = self.unwatched.take() {
            self.watched = Some(tokio::net::UdpSocket::from_std(socket)?);
        }
        let socket = self.watched.as_ref().ok_or(io::ErrorKind::NotConnected)?;
        ready!(socket.poll_recv_ready(cx))?;
        let _ = socket.try_io(Interest::READABLE, || {
            Err::<(), _>(io::ErrorKind::WouldBlock.into())
        });
        Poll::Ready(Ok(()))
    }

    fn count(&mut self, packets: usize, is_emptied: bool) -> io::Result<()> {
        let now = Instant::now();
        if now > self.window.0 + BUSY_WINDOW {
            self.window = (now, 0);
        }
        self.window.1 += packets;
        if self.window.1 >= BUSY_PACKETS {
            self.busy_until = now + BUSY_WINDOW;
        }
        if now < self.busy_until && is_emptied {
            if let Some(socket) = self.watched.take() {
                self.unwatched = Some(socket.into_std()?);
            }
            self.pause.as_mut().reset(now + READ_INTERVAL);
        }
        Ok(())
    }
}

/// Stands in for waiting until the socket is writable, which would need tokio to watch it.
#[derive(Debug)]
struct FullPause(Option<Pin<Box<Sleep>>>);

impl UdpPoller for FullPause {
    fn poll_writable(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let pause = self.0.get_or_insert_with(|| Box::pin(sleep(FULL_PAUSE)));
        ready!(pause.as_mut().poll(cx));
        self.0 = None;
        Poll::Ready(Ok(()))
    }
}
