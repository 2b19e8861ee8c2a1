mod contract;
mod noise;
mod raw;
mod renewal;
mod webtransport;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use evershard_protocol::{Random, proto::game::CloseReason};
use futures_util::FutureExt;
use tokio::time::{Instant, sleep, timeout};

use super::*;

/// The client's end, then the server's.
pub(super) type Pair = ((Connection, Inbox), (Connection, Inbox));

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
        let gateway = self.server.gateway(None);
        let (client, server) = tokio::join!(self.dialer.connect(&gateway), self.server.accept());
        (client.unwrap(), server.unwrap())
    }

    async fn refusal(&self, certificate_hashes: Vec<Bytes>) -> String {
        let mut gateway = self.server.gateway(None);
        gateway.certificate_hashes = certificate_hashes;
        tokio::select! {
            biased;
            result = self.dialer.connect(&gateway) => result.err().expect("connected").to_string(),
            _ = self.server.accept() => panic!("the server saw a connection"),
        }
    }
}

pub(super) async fn next(inbox: &mut Inbox) -> Result<Inbound, Closed> {
    let received = timeout(Duration::from_secs(60), inbox.recv()).await;
    received.expect("nothing arrived")
}

pub(super) fn filled(byte: u8, size: usize) -> Bytes {
    vec![byte; size].into()
}
