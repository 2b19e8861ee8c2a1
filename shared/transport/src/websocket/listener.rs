use std::{
    collections::BTreeMap,
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use futures_util::{
    FutureExt, StreamExt,
    future::{AbortHandle, BoxFuture, abortable},
    stream::FuturesUnordered,
};
use quinn::Side;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
    time::{Instant, sleep_until, timeout},
};
use tokio_tungstenite::{
    accept_hdr_async_with_config,
    tungstenite::{
        handshake::server::{Callback, ErrorResponse, Request, Response},
        http::{HeaderMap, StatusCode, header::ORIGIN},
    },
};
use tracing::{debug, warn};

use super::{meter::Metered, pump};
use crate::{
    AddressLimits, BindError, Connection, Inbox, Origins, Slots, Source, TlsAcceptor,
    server::Failure,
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

/// A peer on another machine began without TLS.
#[derive(Debug, thiserror::Error)]
#[error("{0} does not speak TLS, and is not in --trusted-proxies")]
struct Cleartext(IpAddr);

type Outcome = Result<(Connection, Inbox), Failure>;

/// A TCP port for a [`Server`](crate::Server)'s WebSockets, at any path. It takes one
/// without TLS only from this machine or a trusted proxy.
pub struct WebSocketListener {
    listener: TcpListener,
    address: SocketAddr,
    paused_until: Option<Instant>,
    handshakes: FuturesUnordered<BoxFuture<'static, (u64, Outcome)>>,
    /// Those under way, by their numbers.
    aborts: BTreeMap<u64, AbortHandle>,
    begun: u64,
    handshaking: Slots,
}

impl WebSocketListener {
    /// Listens at `address`. Port 0 picks a free one. It needs a running tokio runtime.
    pub fn bind(address: SocketAddr) -> Result<Self, BindError> {
        let failed = |cause| BindError::Listener { address, cause };
        let listener = listen(address).map_err(failed)?;
        Ok(Self {
            address: listener.local_addr().map_err(failed)?,
            listener,
            paused_until: None,
            handshakes: FuturesUnordered::new(),
            aborts: BTreeMap::new(),
            begun: 0,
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
                if let Some(end) = self.paused_until {
                    sleep_until(end).await;
                    self.paused_until = None;
                }
                self.listener.accept().await
            };
            tokio::select! {
                biased;
                Some((number, outcome)) = self.handshakes.next() => {
                    self.aborts.remove(&number);
                    match outcome {
                        Ok(accepted) => return accepted,
                        Err(error) => debug!(%error, "a WebSocket's handshake failed"),
                    }
                }
                arrival = arrival => match arrival {
                    Ok((stream, peer)) => self.begin(stream, peer.ip(), tls.clone(), origins.clone(), limits.clone()),
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => {
                        warn!(%error, "cannot take WebSockets just now");
                        self.paused_until = Some(Instant::now() + REFUSAL_PAUSE);
                    }
                },
            }
        }
    }

    fn begin(
        &mut self,
        stream: TcpStream,
        peer: IpAddr,
        tls: TlsAcceptor,
        origins: Origins,
        limits: Arc<AddressLimits>,
    ) {
        // A proxy has yet to say whom it speaks for.
        let source = limits.source(peer).filter(|_| !limits.is_proxy(peer));
        let Ok(slot) = self.handshaking.take(source, limits.handshakes) else {
            return;
        };
        if self.aborts.len() >= MAX_HANDSHAKES
            && let Some((_, oldest)) = self.aborts.pop_first()
        {
            oldest.abort();
        }
        tune(&stream);
        let upgrade = async move {
            let (mut stream, link) = tls.accept(stream).await?;
            if !(link.is_encrypted || link.is_local || limits.is_proxy(peer)) {
                stream.write_all(CLEARTEXT_REFUSAL).await?;
                stream.shutdown().await?;
                // Closing with the request unread would reset the connection, and lose the answer.
                tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
                return Err(Cleartext(peer).into());
            }
            let source_of = move |headers: &HeaderMap| {
                let forwarded = headers.get_all("x-forwarded-for").iter();
                let forwarded: Vec<_> = forwarded.map(|header| header.as_bytes()).collect();
                limits.forwarded_source(peer, &forwarded)
            };
            upgrade(stream, origins, source_of).await
        };
        let (handshake, abort) = abortable(timeout(HANDSHAKE_TIMEOUT, upgrade));
        let number = self.begun;
        self.begun += 1;
        self.aborts.insert(number, abort);
        let outcome = async move {
            let _slot = slot;
            handshake.await??
        };
        (self.handshakes).push(outcome.map(move |outcome| (number, outcome)).boxed());
    }
}

/// Answers the request that opens a WebSocket.
pub async fn upgrade<S>(
    stream: S,
    origins: Origins,
    source_of: impl FnOnce(&HeaderMap) -> Option<Source>,
) -> Outcome
where
    S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
{
    let (stream, config) = (Metered::new(stream), Some(pump::config(Side::Server)));
    let mut headers = HeaderMap::new();
    let check = OriginCheck(origins, &mut headers);
    let socket = accept_hdr_async_with_config(stream, check, config).await?;
    let (connection, inbox) = pump::establish(socket, Side::Server);
    Ok((connection.coming_from(source_of(&headers)), inbox))
}

/// It keeps the headers of a request that it admits.
struct OriginCheck<'a>(Origins, &'a mut HeaderMap);

impl Callback for OriginCheck<'_> {
    fn on_request(self, request: &Request, response: Response) -> Result<Response, ErrorResponse> {
        if self.0.admits(request.headers().get(ORIGIN)) {
            self.1.clone_from(request.headers());
            return Ok(response);
        }
        let mut refusal = ErrorResponse::new(None);
        *refusal.status_mut() = StatusCode::FORBIDDEN;
        Err(refusal)
    }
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
    use super::{super::tests::acceptor, *};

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
                listener.begin(stream, peer, acceptor(), Origins::new([]), limits.clone());
            }
            assert_eq!(listener.handshakes.len(), under_way);
        }
    }
}
