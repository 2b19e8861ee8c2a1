use std::{
    collections::VecDeque,
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use quinn::Side;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep_until, timeout},
};
use tokio_tungstenite::{
    accept_hdr_async_with_config,
    tungstenite::{
        handshake::server::{ErrorResponse, Request, Response},
        http::{StatusCode, header::ORIGIN},
    },
};
use tracing::{Instrument, debug, warn};

use super::{AddressLimits, BindError, Origins, Slots, TlsAcceptor, error::HandshakeError};
use crate::{
    Connection, Inbox,
    websocket::{driver, meter::Metered},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Past this many the oldest is dropped, so that those who say nothing cannot keep others out.
const MAX_HANDSHAKES: usize = 256;
const LISTEN_BACKLOG: u32 = 1024;
/// The pause when the system refuses a connection, as it does when file descriptors run out.
const REFUSAL_PAUSE: Duration = Duration::from_secs(1);

/// For the log of a proxy that is not yet trusted.
const CLEARTEXT_REFUSAL: &[u8] = b"HTTP/1.1 403 Forbidden\r\nconnection: close\r\n\r\n\
    passwords must not cross a network in clear: use wss://, or a proxy in --trusted-proxies\n";

type Outcome = Result<(Connection, Inbox), HandshakeError>;

/// A TCP port for a [`Server`](crate::Server)'s WebSockets, at any path. It takes one
/// without TLS only from this machine or a trusted proxy.
pub struct WebSocketListener {
    listener: TcpListener,
    address: SocketAddr,
    paused_until: Instant,
    handshakes: JoinSet<Outcome>,
    /// Those under way, the oldest first.
    under_way: VecDeque<AbortHandle>,
    handshaking: Slots,
}

impl WebSocketListener {
    /// Listens at `address`. Port 0 picks a free one. It needs a running tokio runtime.
    pub fn bind(address: SocketAddr) -> Result<Self, BindError> {
        let failed = |cause| BindError::Tcp(address, cause);
        let listener = listen(address).map_err(failed)?;
        Ok(Self {
            address: listener.local_addr().map_err(failed)?,
            listener,
            paused_until: Instant::now(),
            handshakes: JoinSet::new(),
            under_way: VecDeque::new(),
            handshaking: Slots::default(),
        })
    }

    /// Where it listens, with the port that was picked.
    pub fn local_address(&self) -> SocketAddr {
        self.address
    }

    /// The next client to finish its handshake. Cancel-safe.
    pub(crate) async fn accept(
        &mut self,
        tls: &TlsAcceptor,
        origins: &Origins,
        limits: &Arc<AddressLimits>,
    ) -> (Connection, Inbox) {
        loop {
            let arrival = async {
                sleep_until(self.paused_until).await;
                self.listener.accept().await
            };
            tokio::select! {
                biased;
                Some(ended) = self.handshakes.join_next() => match ended {
                    Ok(Ok(accepted)) => return accepted,
                    Ok(Err(error)) => debug!(%error, "a WebSocket's handshake failed"),
                    Err(error) => debug!(%error, "a WebSocket's handshake was dropped"),
                },
                arrival = arrival => match arrival {
                    Ok((stream, peer)) => self.begin(stream, peer.ip(), tls, origins, limits),
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => {
                        warn!(%error, "cannot take WebSockets just now");
                        self.paused_until = Instant::now() + REFUSAL_PAUSE;
                    }
                },
            }
        }
    }

    fn begin(
        &mut self,
        stream: TcpStream,
        peer: IpAddr,
        tls: &TlsAcceptor,
        origins: &Origins,
        limits: &Arc<AddressLimits>,
    ) {
        // Behind a proxy the client's address is not known until the request is read.
        let source = limits.source(peer).filter(|_| !limits.is_proxy(peer));
        let Ok(slot) = self.handshaking.take(source, limits.handshakes) else {
            return;
        };
        self.under_way.retain(|handshake| !handshake.is_finished());
        if self.under_way.len() >= MAX_HANDSHAKES
            && let Some(oldest) = self.under_way.pop_front()
        {
            oldest.abort();
        }
        tune(&stream);
        let (tls, origins, limits) = (tls.clone(), origins.clone(), limits.clone());
        let handshake = async move {
            let _slot = slot;
            let (mut stream, tcp) = tls.accept(stream).await?;
            if !(tcp.is_encrypted || tcp.is_local || limits.is_proxy(peer)) {
                stream.write_all(CLEARTEXT_REFUSAL).await?;
                stream.shutdown().await?;
                // Closing with the request unread would reset the connection, and lose the answer.
                tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
                let why = format!("{peer} does not speak TLS, and is not in --trusted-proxies");
                return Err(why.into());
            }
            upgrade(stream, peer, &origins, &limits).await
        };
        let timed = async { timeout(HANDSHAKE_TIMEOUT, handshake).await? };
        let abort = self.handshakes.spawn(timed.in_current_span());
        self.under_way.push_back(abort);
    }
}

/// Answers the request with which `peer` opens a WebSocket.
pub async fn upgrade(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    peer: IpAddr,
    origins: &Origins,
    limits: &AddressLimits,
) -> Outcome {
    let mut source = None;
    #[allow(clippy::result_large_err, reason = "tungstenite chose the type")]
    let check = |request: &Request, response: Response| {
        let forwarded = request.headers().get_all("x-forwarded-for").iter();
        let forwarded: Vec<_> = forwarded.map(|header| header.as_bytes()).collect();
        source = limits.forwarded_source(peer, &forwarded);
        if origins.admits(request.headers().get(ORIGIN)) {
            return Ok(response);
        }
        let mut refusal = ErrorResponse::new(None);
        *refusal.status_mut() = StatusCode::FORBIDDEN;
        Err(refusal)
    };
    let (stream, config) = (Metered::new(stream), Some(driver::config(Side::Server)));
    let socket = accept_hdr_async_with_config(stream, check, config).await?;
    let (mut connection, inbox) = driver::establish(socket, Side::Server);
    connection.source = source;
    Ok((connection, inbox))
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    // So that a restart need not wait. On Windows it would let another take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(LISTEN_BACKLOG)
}

/// The connection works without either setting, only with more delay.
fn tune(stream: &TcpStream) {
    let _ = stream.set_nodelay(true);
    // What the kernel has taken can no longer be dropped when it is stale, or overtaken.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(stream).set_tcp_notsent_lowat(16 << 10);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::acceptor;

    #[tokio::test]
    async fn an_address_has_so_many_handshakes_unless_it_is_a_proxy() {
        let mut listener = WebSocketListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let limits = Arc::new(AddressLimits {
            proxies: vec!["192.0.2.9".parse().unwrap()],
            handshakes: 2,
            ..AddressLimits::default()
        });
        // The streams are on loopback, and only said to come from these.
        for (host, under_way) in [(1, 2), (2, 4), (9, 7)] {
            for _ in 0..3 {
                let stream = TcpStream::connect(listener.address).await.unwrap();
                let peer = [192, 0, 2, host].into();
                listener.begin(stream, peer, &acceptor(), &Origins::new([]), &limits);
            }
            assert_eq!(listener.handshakes.len(), under_way);
        }
    }
}
