mod contract;
mod dead_servers;
mod raw;
mod renewal;
mod websocket;
mod webtransport;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use evershard_protocol::{Random, proto::game::CloseReason};
use futures_util::FutureExt;
use tokio::{
    io::AsyncWriteExt,
    time::{Instant, sleep, timeout},
};

use crate::*;

/// The client's end, then the server's.
type Pair = ((Connection, Inbox), (Connection, Inbox));

struct Ends {
    server: Server,
    dialer: Dialer,
}

impl Ends {
    fn on(sockets: impl Sockets + 'static) -> Self {
        let random = Random::from_seed(1);
        Self {
            server: Server::bind(&sockets, ([127, 0, 0, 1], 0).into(), &random).unwrap(),
            dialer: Dialer::bind(Arc::new(sockets), &random),
        }
    }

    fn in_memory() -> Self {
        Self::on(MemorySockets::default())
    }

    async fn connect(&self) -> Pair {
        let gateway = self.server.gateway();
        let (client, server) = tokio::join!(self.dialer.connect(&gateway), self.server.accept());
        (client.unwrap(), server.unwrap())
    }

    async fn refusal(&self, certificate_hashes: Vec<Bytes>) -> String {
        let mut gateway = self.server.gateway();
        gateway.certificate_hashes = certificate_hashes;
        tokio::select! {
            biased;
            result = self.dialer.connect(&gateway) => result.err().expect("connected").to_string(),
            _ = self.server.accept() => panic!("the server saw a connection"),
        }
    }
}

pub fn acceptor() -> TlsAcceptor {
    TlsAcceptor::new(Identity::new(Certificate::generate(None).unwrap()))
}

fn peer_of(connection: &Connection) -> &quic::Peer {
    let sender: &dyn std::any::Any = &**connection;
    sender.downcast_ref().unwrap()
}

/// A stream that says whatever a test writes.
async fn open_stream(connection: &Connection) -> quic::Stream {
    let peer = peer_of(connection).me.upgrade().unwrap();
    let opening = quic::Stream::wait_for(&peer, |mut streams| streams.open(quinn::Dir::Uni));
    opening.await.unwrap()
}

async fn next(inbox: &mut Inbox) -> Result<Inbound, Closed> {
    let received = timeout(Duration::from_secs(60), inbox.recv()).await;
    received.expect("nothing arrived")
}

/// Why the connection ended, which must be the next thing to happen.
async fn end(inbox: &mut Inbox) -> CloseReason {
    next(inbox).await.unwrap_err().reason
}

async fn stays_quiet(inbox: &mut Inbox) -> bool {
    let received = timeout(Duration::from_secs(60), inbox.recv()).await;
    received.is_err()
}

/// Checks that a frame of this size arrives.
async fn expect_frame_crosses(from: &Connection, lane: u8, size: usize, to: &mut Inbox) {
    from.send_frame(lane, filled(lane, size)).unwrap();
    assert!(next(to).await == Ok(Inbound::Frame(filled(lane, size))));
}

async fn expect_datagram_crosses(from: &Connection, size: usize, to: &mut Inbox) {
    from.send_datagram(filled(9, size)).unwrap();
    assert_eq!(next(to).await, Ok(Inbound::Datagram(filled(9, size))));
}

fn filled(byte: u8, size: usize) -> Bytes {
    vec![byte; size].into()
}
