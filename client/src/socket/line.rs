use std::{
    io::{self, IoSliceMut},
    net::SocketAddr,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use evershard_protocol::proto::login::Gateway;
use evershard_transport::{Connection, Dialer, Inbox, Sockets, WebSocketUrl};
use quinn::{
    AsyncUdpSocket, UdpPoller,
    udp::{RecvMeta, Transmit},
};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::timeout,
};

use super::fallback::{Fallback, quic_or};
use crate::{ConnectError, Random, race::first_success};

/// How long a gateway has to itself before the next is tried as well.
const HEAD_START: Duration = Duration::from_millis(500);
const WEBSOCKET_TIMEOUT: Duration = Duration::from_secs(4);

/// A dialer whose sockets can be cut off, as when a cable is pulled. Clones share them.
#[derive(Clone)]
pub(crate) struct Line {
    dialer: Dialer,
    fallback: Fallback,
    cut: Arc<AtomicBool>,
}

impl Line {
    pub fn new(sockets: Arc<dyn Sockets>, fallback: Fallback, random: &Random) -> Self {
        let cut = Arc::<AtomicBool>::default();
        let sockets = Cuttable {
            inner: sockets,
            cut: cut.clone(),
        };
        let dialer = Dialer::bind(Arc::new(sockets), random);
        Self {
            dialer,
            fallback,
            cut,
        }
    }

    /// Connects to the first of `gateways` that answers, and says which that is.
    pub async fn connect(
        &self,
        gateways: &[Gateway],
    ) -> Result<(Gateway, Connection, Inbox), ConnectError> {
        let attempts = gateways.iter().map(|gateway| async move {
            let (connection, inbox) = self.reach(gateway).await?;
            Ok((gateway.clone(), connection, inbox))
        });
        let connected = first_success(attempts.collect(), HEAD_START).await;
        let none = || ConnectError::Address(String::new(), io::ErrorKind::NotFound.into());
        connected.map_err(|failures| failures.into_iter().next().unwrap_or_else(none))
    }

    async fn reach(&self, gateway: &Gateway) -> Result<(Connection, Inbox), ConnectError> {
        let quic = self.dialer.connect(gateway);
        match self.fallback.url(gateway) {
            Some(url) => quic_or(quic, Box::pin(self.open_websocket(url, gateway))).await,
            None => quic.await,
        }
    }

    async fn open_websocket(
        &self,
        url: Result<WebSocketUrl, ConnectError>,
        gateway: &Gateway,
    ) -> Result<(Connection, Inbox), ConnectError> {
        let url = url?;
        let failed = |cause: io::Error| ConnectError::WebSocket(url.to_string(), cause.to_string());
        let opened = timeout(WEBSOCKET_TIMEOUT, async {
            let inner = TcpStream::connect(url.address()).await.map_err(failed)?;
            inner.set_nodelay(true).map_err(failed)?;
            let cut = self.cut.clone();
            url.connect(Cuttable { inner, cut }, &gateway.certificate_hashes)
                .await
        });
        opened.await.map_err(|elapsed| failed(elapsed.into()))?
    }

    /// Every packet from now on is lost, in both directions.
    pub fn cut(&self) {
        self.cut.store(true, Ordering::Relaxed);
    }
}

#[derive(Debug)]
struct Cuttable<T> {
    inner: T,
    cut: Arc<AtomicBool>,
}

impl Sockets for Cuttable<Arc<dyn Sockets>> {
    fn bind(&self, address: SocketAddr) -> io::Result<Arc<dyn AsyncUdpSocket>> {
        Ok(Arc::new(Cuttable {
            inner: self.inner.bind(address)?,
            cut: self.cut.clone(),
        }))
    }
}

impl AsyncUdpSocket for Cuttable<Arc<dyn AsyncUdpSocket>> {
    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        self.inner.clone().create_io_poller()
    }

    fn try_send(&self, transmit: &Transmit) -> io::Result<()> {
        if self.cut.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.inner.try_send(transmit)
    }

    fn poll_recv(
        &self,
        cx: &mut Context,
        buffers: &mut [IoSliceMut<'_>],
        meta: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        loop {
            let received = ready!(self.inner.poll_recv(cx, buffers, meta))?;
            if !self.cut.load(Ordering::Relaxed) {
                return Poll::Ready(Ok(received));
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.inner.local_addr()
    }

    fn max_transmit_segments(&self) -> usize {
        self.inner.max_transmit_segments()
    }

    fn max_receive_segments(&self) -> usize {
        self.inner.max_receive_segments()
    }

    fn may_fragment(&self) -> bool {
        self.inner.may_fragment()
    }
}

impl AsyncRead for Cuttable<TcpStream> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.cut.load(Ordering::Relaxed) {
            return Poll::Pending;
        }
        Pin::new(&mut self.inner).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Cuttable<TcpStream> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.cut.load(Ordering::Relaxed) {
            return Poll::Ready(Ok(bytes.len()));
        }
        Pin::new(&mut self.inner).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}
