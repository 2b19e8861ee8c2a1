use std::{
    io,
    net::{SocketAddr, UdpSocket},
    sync::Arc,
};

use futures_util::{StreamExt, stream};
use quinn::{AsyncUdpSocket, Runtime, TokioRuntime, udp::Transmit};
use socket2::{Domain, Protocol, Type};

#[cfg(all(feature = "server", target_os = "linux"))]
use crate::batching_socket::BatchingSocket;

/// With the usual default, a thousand clients lose a tenth of their packets.
const BUFFER_BYTES: usize = 4 << 20;

/// The addresses at which a socket's packets have found the port closed, each in its
/// [`canonical`](crate::canonical) form. It must be read for as long as the socket is used.
pub type Refusals = stream::BoxStream<'static, SocketAddr>;

/// Where UDP sockets come from.
pub trait Sockets: Send + Sync {
    /// A socket at `address`. Port 0 picks a free one.
    fn bind(&self, address: SocketAddr) -> io::Result<Arc<dyn AsyncUdpSocket>>;

    /// The same, for a socket that dials others, and hears of their closed ports if it can.
    fn bind_dialling(
        &self,
        address: SocketAddr,
    ) -> io::Result<(Arc<dyn AsyncUdpSocket>, Refusals)> {
        Ok((self.bind(address)?, stream::pending().boxed()))
    }

    /// The same, for a port that serves many clients.
    fn bind_server(&self, address: SocketAddr) -> io::Result<Socket> {
        self.bind(address).map(Socket::from)
    }
}

/// A UDP socket, which may be able to send many packets in one system call.
#[derive(Clone)]
pub struct Socket {
    pub(crate) udp: Arc<dyn AsyncUdpSocket>,
    many: Option<Arc<SendMany>>,
}

type SendMany = dyn Fn(&[Transmit]) -> io::Result<usize> + Send + Sync;

impl Socket {
    /// Sends the first of `packets` and perhaps more, and returns how many.
    pub(crate) fn try_send_many(&self, packets: &[Transmit]) -> io::Result<usize> {
        match &self.many {
            Some(send) => send(packets),
            None => self.udp.try_send(&packets[0]).map(|()| 1),
        }
    }
}

impl From<Arc<dyn AsyncUdpSocket>> for Socket {
    fn from(udp: Arc<dyn AsyncUdpSocket>) -> Self {
        Self { udp, many: None }
    }
}

/// The operating system's sockets. They need a running tokio runtime.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemSockets;

impl Sockets for SystemSockets {
    fn bind(&self, address: SocketAddr) -> io::Result<Arc<dyn AsyncUdpSocket>> {
        TokioRuntime.wrap_udp_socket(bind(address)?)
    }

    #[cfg(target_os = "linux")]
    fn bind_dialling(
        &self,
        address: SocketAddr,
    ) -> io::Result<(Arc<dyn AsyncUdpSocket>, Refusals)> {
        let socket = crate::dialling_socket::DiallingSocket::new(bind(address)?)?;
        Ok((socket.clone(), socket.refusals()))
    }

    #[cfg(all(feature = "server", target_os = "linux"))]
    fn bind_server(&self, address: SocketAddr) -> io::Result<Socket> {
        let socket = Arc::new(BatchingSocket::new(bind(address)?)?);
        Ok(Socket {
            udp: socket.clone(),
            many: Some(Arc::new(move |packets| socket.try_send_many(packets))),
        })
    }
}

fn bind(address: SocketAddr) -> io::Result<UdpSocket> {
    let domain = Domain::for_address(address);
    let socket = socket2::Socket::new(domain, Type::DGRAM, Some(Protocol::UDP))?;
    // Some systems refuse, where others give less. The socket works either way.
    let _ = socket.set_recv_buffer_size(BUFFER_BYTES);
    let _ = socket.set_send_buffer_size(BUFFER_BYTES);
    socket.bind(&address.into())?;
    Ok(socket.into())
}
