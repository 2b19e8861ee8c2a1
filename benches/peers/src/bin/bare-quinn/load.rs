//! The clients. Once the server has closed them all, they print how many datagrams arrived.

use std::{io::Read, net::SocketAddr, sync::Arc};

use bytes::Bytes;
use quinn::{ClientConfig, Connection, rustls::RootCertStore};
use tokio::task::JoinSet;

use crate::options::{Options, SERVER_NAME, endpoint};

/// As with `evershard bots`.
const CLIENTS_PER_SOCKET: usize = 32;

pub async fn run(options: Options, server: SocketAddr) -> anyhow::Result<()> {
    let (mut certificate, mut roots) = (Vec::new(), RootCertStore::empty());
    std::io::stdin().read_to_end(&mut certificate)?;
    roots.add(certificate.into())?;
    let mut config = ClientConfig::with_root_certificates(Arc::new(roots))?;
    config.transport_config(options.transport());

    let (mut clients, mut socket) = (JoinSet::new(), endpoint(None)?);
    for index in 1..=options.clients.get() {
        let connection = socket.connect_with(config.clone(), server, SERVER_NAME)?;
        clients.spawn(play(options, connection.await?, index));
        if index.is_multiple_of(CLIENTS_PER_SOCKET) {
            socket = endpoint(None)?;
        }
    }
    println!("{}", clients.join_all().await.into_iter().sum::<u64>());
    Ok(())
}

/// Sends only on receiving, so QUIC's acknowledgements ride along: the server's cheapest case.
async fn play(options: Options, connection: Connection, index: usize) -> u64 {
    let datagram = Bytes::from(vec![0; options.up_bytes]);
    let (mut received, mut due) = (0, (index % 8) as f64 / 8.0);
    while connection.read_datagram().await.is_ok() {
        received += 1;
        due += options.up_hz / options.down_hz;
        while due >= 1.0 && connection.send_datagram(datagram.clone()).is_ok() {
            due -= 1.0;
        }
    }
    received
}
