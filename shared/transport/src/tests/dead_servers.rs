//! What a client hears of a server whose process has died, on real sockets.

use std::net::SocketAddr;

use evershard_protocol::proto::login::Gateway;
use ring::hmac;

use super::*;

fn bind(address: SocketAddr) -> Server {
    let key = hmac::Key::new(hmac::HMAC_SHA256, b"lasting");
    Server::bind_resetting(&SystemSockets, address, &Random::from_system(), Some(key)).unwrap()
}

/// Connects to a server that has a runtime of its own, and then ends that runtime without a word.
async fn connect_and_kill(dialer: &Dialer) -> (Connection, Inbox, Gateway) {
    let (listening, gateway) = tokio::sync::oneshot::channel();
    let server = std::thread::spawn(move || {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build().unwrap();
        let _kept = runtime.block_on(async {
            let server = bind(([127, 0, 0, 1], 0).into());
            listening.send(server.gateway()).unwrap();
            let (connection, mut inbox) = server.accept().await.unwrap();
            next(&mut inbox).await.unwrap();
            (server, connection, inbox)
        });
        drop(runtime);
    });
    let gateway = gateway.await.unwrap();
    let (connection, inbox) = dialer.connect(&gateway).await.unwrap();
    connection.send_frame(0, "die".into()).unwrap();
    let died = tokio::task::spawn_blocking(|| server.join().unwrap());
    died.await.unwrap();
    (connection, inbox, gateway)
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_closed_port_ends_a_connection_and_fails_a_handshake() {
    let dialer = Dialer::bind(Arc::new(SystemSockets), &Random::from_system());
    let (_connection, mut inbox, gateway) = connect_and_kill(&dialer).await;
    assert_eq!(next(&mut inbox).await, Err(Closed::refused()));
    let error = dialer.connect(&gateway).await.err().unwrap();
    assert!(matches!(error, ConnectError::Refused(_)), "{error}");
}

#[tokio::test]
async fn a_new_server_with_the_same_key_resets_the_old_ones_connections() {
    struct HearsNoRefusal;
    impl Sockets for HearsNoRefusal {
        fn bind(&self, address: SocketAddr) -> std::io::Result<Arc<dyn quinn::AsyncUdpSocket>> {
            SystemSockets.bind(address)
        }
    }
    let dialer = Dialer::bind(Arc::new(HearsNoRefusal), &Random::from_system());
    let (_connection, mut inbox, gateway) = connect_and_kill(&dialer).await;
    let _successor = bind(gateway.address.parse().unwrap());
    let closed = next(&mut inbox).await.unwrap_err();
    assert_eq!(closed, Closed::from_error(&quinn::ConnectionError::Reset));
}
