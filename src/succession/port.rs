//! Where a host or a successor is reached by the others.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use evershard_protocol::{
    Random,
    proto::{game::CloseReason, login::Gateway},
};
use evershard_transport::{Closed, Connection, Inbox, Server, Sockets};
use futures_util::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::{
    caller::{PeerCaller, SEARCH_TIMEOUT, receive, send},
    messages::{Ask, Join, Peer, Request, Status},
};

const MAX_CONNECTIONS: usize = 64;

/// One for a peer's whole life, as a successor and as a host.
pub struct Port {
    pub id: u64,
    server: Server,
    pub(super) caller: PeerCaller,
    handler: Mutex<Option<Weak<dyn Handler>>>,
}

/// What a port's connections are for.
#[async_trait]
pub trait Handler: Send + Sync {
    fn answer(&self, ask: Ask) -> Status;

    /// Serves a successor, and returns why that ends.
    async fn join(&self, _: Join, _: &Connection, _: &mut Inbox) -> Closed {
        Closed::new(CloseReason::TryAgain, "it is not the host")
    }
}

impl Port {
    pub fn new(server: Server, sockets: Arc<dyn Sockets>, random: &Random) -> Arc<Self> {
        Arc::new(Self {
            id: random.below(u64::MAX),
            server,
            caller: PeerCaller::new(sockets, random),
            handler: Mutex::default(),
        })
    }

    /// What others dial.
    pub fn address(&self) -> Gateway {
        self.server.gateway()
    }

    /// The peer that has this port and that game gateway.
    pub fn peer(&self, game: Gateway) -> Peer {
        let (id, port) = (self.id, self.address());
        Peer { id, port, game }
    }

    /// Takes connections for as long as it is polled.
    pub async fn serve(self: Arc<Self>) {
        let mut open = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                Some(_) = open.next() => {}
                accepted = self.server.accept() => match accepted {
                    Some(halves) if open.len() < MAX_CONNECTIONS => open.push(self.answer(halves)),
                    Some(_) => {}
                    None => return,
                },
            }
        }
    }

    pub(super) fn hand_to(&self, handler: Weak<dyn Handler>) {
        *self.handler.lock() = Some(handler);
    }

    async fn answer(&self, (connection, mut inbox): (Connection, Inbox)) -> Option<()> {
        let request = timeout(SEARCH_TIMEOUT, receive::<Request>(&mut inbox)).await;
        let request = request.ok()?.ok()?;
        let handler = self.handler.lock().as_ref()?.upgrade()?;
        let closed = match request.join {
            Some(join) => handler.join(join, &connection, &mut inbox).await,
            None => {
                send(&connection, handler.answer(request.ask?));
                Closed::new(CloseReason::Unspecified, "")
            }
        };
        drop(handler);
        connection.finish(closed).await;
        Some(())
    }
}
