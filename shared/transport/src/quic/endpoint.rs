//! One UDP socket and its connections. A task reads it, and hands each packet to its connection.

use std::{
    collections::VecDeque,
    future::poll_fn,
    io::{self, IoSliceMut},
    net::SocketAddr,
    sync::Arc,
    time::Instant,
};

use futures_util::StreamExt;
use parking_lot::Mutex;
use quinn::udp::{BATCH_SIZE, RecvMeta};
use quinn_proto::{
    ClientConfig, ConnectError, ConnectionEvent, ConnectionHandle, DatagramEvent, EcnCodepoint,
    EndpointConfig, EndpointEvent, Incoming, ServerConfig, Transmit,
};
use tokio::{sync::Notify, task::coop::consume_budget};
use tokio_util::sync::CancellationToken;
use tracing::error;

use super::{
    Peer, now,
    peer::SendQueue,
    transmitter::{CONNECTIONS, Transmitter, for_socket},
};
use crate::{Closed, Refusals, canonical, sockets::Socket};

/// Its connections outlive it, and the socket closes after the last of them.
pub struct Endpoint(Arc<Shared>);

struct Shared {
    socket: Socket,
    max_packet: usize,
    /// Taken after a connection's lock, never before.
    routing: Mutex<Routing>,
    /// A client has come, the last connection has gone, or the endpoint has closed.
    changed: Notify,
    stopped: CancellationToken,
}

struct Routing {
    quic: quinn_proto::Endpoint,
    /// By handle.
    peers: Vec<Option<Arc<Peer>>>,
    /// One for each transmitter.
    queues: Vec<Arc<SendQueue>>,
    /// quinn-proto limits how many there are.
    incoming: VecDeque<Incoming>,
    is_closed: bool,
    is_dropped: bool,
}

impl Endpoint {
    /// It needs a running tokio runtime.
    pub fn new(
        socket: Socket,
        refusals: Refusals,
        config: EndpointConfig,
        server: Option<ServerConfig>,
    ) -> Self {
        let (max_packet, finds_mtu) = (
            config.get_max_udp_payload_size(),
            !socket.udp.may_fragment(),
        );
        let quic = quinn_proto::Endpoint::new(config.into(), server.map(Arc::new), finds_mtu, None);
        let shared = Arc::new(Shared {
            socket,
            max_packet: max_packet as usize,
            routing: Mutex::new(Routing {
                quic,
                peers: Vec::new(),
                queues: Vec::new(),
                incoming: VecDeque::new(),
                is_closed: false,
                is_dropped: false,
            }),
            changed: Notify::new(),
            stopped: CancellationToken::new(),
        });
        let reader = shared.clone();
        shared.spawn(async move {
            let Err(error) = reader.read(refusals).await;
            error!(%error, "a UDP socket cannot be read");
        });
        Self(shared)
    }

    /// Begins a handshake.
    pub fn connect(
        &self,
        config: ClientConfig,
        address: SocketAddr,
        name: &str,
    ) -> Result<Arc<Peer>, ConnectError> {
        let routing = &mut *self.0.routing.lock();
        if routing.is_closed {
            return Err(ConnectError::EndpointStopping);
        }
        let (handle, quic) = routing.quic.connect(now(), config, address, name)?;
        Ok(self.0.add(routing, handle, quic))
    }
}

#[cfg(feature = "server")]
impl Endpoint {
    /// The next client that wants a connection, or `None` after [`Self::close`]. It must be
    /// accepted, refused or asked to retry.
    pub async fn next_incoming(&self) -> Option<Incoming> {
        self.wait_for(|routing| match routing.is_closed {
            true => Some(None),
            false => routing.incoming.pop_front().map(Some),
        })
        .await
    }

    pub fn accept(&self, incoming: Incoming) -> Option<Arc<Peer>> {
        let (routing, mut buffer) = (&mut *self.0.routing.lock(), Vec::new());
        match routing.quic.accept(incoming, now(), &mut buffer, None) {
            Ok((handle, quic)) => Some(self.0.add(routing, handle, quic)),
            Err(error) => {
                self.0.respond(&error.response?, &buffer);
                None
            }
        }
    }

    pub fn refuse(&self, incoming: Incoming) {
        self.0.refuse(&mut self.0.routing.lock(), incoming);
    }

    /// Has the client prove its address first.
    pub fn retry(&self, incoming: Incoming) {
        let (routing, mut buffer) = (&mut *self.0.routing.lock(), Vec::new());
        match routing.quic.retry(incoming, &mut buffer) {
            Ok(response) => self.0.respond(&response, &buffer),
            Err(error) => self.0.refuse(routing, error.into_incoming()),
        }
    }

    /// Takes no more connections, and cuts those that it has.
    pub fn close(&self, closed: &Closed) {
        self.0.close(closed);
    }

    /// Waits until every connection has ended, and its peer has had time to hear of it.
    pub async fn wait_idle(&self) {
        let is_idle = |routing: &Routing| routing.quic.open_connections() == 0;
        let idle = self.wait_for(|routing| is_idle(routing).then_some(()));
        self.0.stopped.run_until_cancelled(idle).await;
    }

    async fn wait_for<T>(&self, attempt: impl Fn(&mut Routing) -> Option<T>) -> T {
        loop {
            let changed = self.0.changed.notified();
            if let Some(found) = attempt(&mut self.0.routing.lock()) {
                return found;
            }
            changed.await;
        }
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        let routing = &mut *self.0.routing.lock();
        routing.is_dropped = true;
        self.0.stop_accepting(routing);
        self.0.check_idle(routing);
    }
}

/// However one of the tasks ends, even with its runtime, nobody is left waiting.
struct StopOnDrop(Arc<Shared>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.close(&Closed::from_error(
            &quinn_proto::ConnectionError::LocallyClosed,
        ));
        self.0.stopped.cancel();
        // A queued connection holds its queue.
        let queues = self.0.routing.lock().queues.clone();
        queues.iter().for_each(|queue| queue.peers.lock().clear());
    }
}

impl Shared {
    fn spawn(self: &Arc<Self>, work: impl Future<Output = ()> + Send + 'static) {
        let guard = StopOnDrop(self.clone());
        tokio::spawn(async move { guard.0.stopped.run_until_cancelled(work).await });
    }

    fn add(
        self: &Arc<Self>,
        routing: &mut Routing,
        handle: ConnectionHandle,
        quic: quinn_proto::Connection,
    ) -> Arc<Peer> {
        // Handles are reused, so a new one is at most one past the highest.
        if routing.peers.len() == handle.0 {
            routing.peers.push(None);
        }
        if routing.queues.len() == handle.0 / CONNECTIONS {
            let (queue, shared) = (Arc::<SendQueue>::default(), self.clone());
            routing.queues.push(queue.clone());
            let report = move |handle, event| shared.handle_event(handle, event);
            let transmitter = Transmitter::new(self.socket.clone(), report);
            self.spawn(async move { transmitter.run(&queue).await });
        }
        let peer = Peer::new(handle, quic, routing.queues[handle.0 / CONNECTIONS].clone());
        routing.peers[handle.0] = Some(peer.clone());
        peer
    }

    async fn read(&self, mut refusals: Refusals) -> io::Result<std::convert::Infallible> {
        let (socket, mut response) = (&self.socket.udp, Vec::new());
        let size = self.max_packet * socket.max_receive_segments();
        let mut space = vec![0; size * BATCH_SIZE];
        let mut buffers: Vec<_> = space.chunks_mut(size).map(IoSliceMut::new).collect();
        let mut metas = [RecvMeta::default(); BATCH_SIZE];
        loop {
            let received = tokio::select! {
                // Packets first, since a peer's last one may say why it has gone.
                biased;
                received = poll_fn(|cx| socket.poll_recv(cx, &mut buffers, &mut metas)) => received,
                Some(address) = refusals.next() => {
                    self.handle_refusal(address);
                    continue;
                }
            };
            let count = match received {
                // Windows reports so that an earlier packet was refused, which anyone can forge.
                Err(error) if error.kind() == io::ErrorKind::ConnectionReset => 0,
                count => count?,
            };
            let now = now();
            for (buffer, meta) in buffers.iter().zip(&metas[..count]) {
                for packet in buffer[..meta.len].chunks(meta.stride.max(1)) {
                    if let Some((peer, event)) = self.route(now, meta, packet, &mut response) {
                        peer.handle_packet(event, packet.len());
                    }
                }
            }
            consume_budget().await;
        }
    }

    /// Ends the connections to an address at which nothing listens.
    fn handle_refusal(&self, address: SocketAddr) {
        let peers = self.routing.lock().peers.clone();
        for peer in peers.into_iter().flatten() {
            peer.change(|state| {
                if state.error.is_none() && canonical(state.quic.remote_address()) == address {
                    state.end(Closed::refused());
                    state.close_quic(0_u32.into(), b"");
                }
            });
        }
    }

    /// Returns the packet with its connection, if it has one.
    fn route(
        &self,
        now: Instant,
        meta: &RecvMeta,
        packet: &[u8],
        response: &mut Vec<u8>,
    ) -> Option<(Arc<Peer>, ConnectionEvent)> {
        let ecn = meta.ecn.and_then(|ecn| EcnCodepoint::from_bits(ecn as u8));
        let routing = &mut *self.routing.lock();
        response.clear();
        match (routing.quic).handle(now, meta.addr, meta.dst_ip, ecn, packet.into(), response)? {
            DatagramEvent::ConnectionEvent(handle, event) => {
                return Some((routing.peers[handle.0].clone()?, event));
            }
            DatagramEvent::NewConnection(incoming) if routing.is_closed => {
                self.refuse(routing, incoming);
            }
            DatagramEvent::NewConnection(incoming) => {
                routing.incoming.push_back(incoming);
                self.changed.notify_waiters();
            }
            DatagramEvent::Response(transmit) => self.respond(&transmit, response),
        }
        None
    }

    fn handle_event(
        &self,
        handle: ConnectionHandle,
        event: EndpointEvent,
    ) -> Option<ConnectionEvent> {
        let (routing, is_drained) = (&mut *self.routing.lock(), event.is_drained());
        let answer = routing.quic.handle_event(handle, event);
        if is_drained {
            routing.peers[handle.0] = None;
            self.check_idle(routing);
        }
        answer
    }

    fn check_idle(&self, routing: &Routing) {
        if routing.quic.open_connections() == 0 {
            self.changed.notify_waiters();
            if routing.is_dropped {
                self.stopped.cancel();
            }
        }
    }

    fn close(&self, closed: &Closed) {
        let peers = {
            let routing = &mut *self.routing.lock();
            self.stop_accepting(routing);
            routing.peers.clone()
        };
        for peer in peers.into_iter().flatten() {
            peer.change(|state| state.close_quic(closed.code(), closed.message.as_bytes()));
        }
    }

    fn stop_accepting(&self, routing: &mut Routing) {
        routing.is_closed = true;
        while let Some(incoming) = routing.incoming.pop_front() {
            self.refuse(routing, incoming);
        }
        self.changed.notify_waiters();
    }

    fn refuse(&self, routing: &mut Routing, incoming: Incoming) {
        let mut buffer = Vec::new();
        self.respond(&routing.quic.refuse(incoming, &mut buffer), &buffer);
    }

    /// If the socket has no room, the client asks again.
    fn respond(&self, transmit: &Transmit, buffer: &[u8]) {
        let _ = self.socket.udp.try_send(&for_socket(transmit, buffer));
    }
}
