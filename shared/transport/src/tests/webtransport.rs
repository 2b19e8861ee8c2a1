//! What is particular to WebTransport. `tests/browser` has a real browser's side.

use quinn::{ClientConfig, Dir, Side, crypto::rustls::QuicClientConfig};
use url::Url;
use web_transport_proto::{
    ConnectError, ConnectRequest, ConnectResponse, Settings,
    http::{StatusCode, header::ORIGIN},
};

use super::*;
use crate::{
    quic::{Endpoint, Peer, Stream},
    server::webtransport::{ALPN, begin},
};

const PAGE: &str = "https://play.example";

struct Site {
    sockets: MemorySockets,
    server: Server,
}

impl Site {
    fn new() -> Self {
        let sockets = MemorySockets::default();
        let server = Ends::on(sockets.clone()).server;
        let server = server.allowing(Origins::new([PAGE.parse().unwrap()]));
        Self { sockets, server }
    }

    async fn dial(&self) -> Arc<Peer> {
        self.dial_from([127, 0, 0, 1]).await.unwrap()
    }

    async fn dial_from(&self, host: [u8; 4]) -> Result<Arc<Peer>, quinn::ConnectionError> {
        let mut tls = trust::client_config(&self.server.gateway().certificate_hashes);
        tls.alpn_protocols = vec![ALPN.to_vec()];
        let mut client = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).unwrap()));
        client.transport_config(config::client_transport());
        let (local, random) = ((host, 0).into(), Random::from_system());
        let socket = self.sockets.bind(local).unwrap().into();
        let endpoint = Endpoint::new(
            socket,
            Box::pin(futures_util::stream::pending()),
            config::endpoint_config(&random, None),
            None,
        );
        let peer = endpoint
            .connect(client, self.server.local_address(), "gateway")
            .unwrap();
        peer.connected().await.map(|()| peer.clone())
    }

    async fn open(&self, origin: &'static str) -> Result<(Connection, Inbox), ConnectError> {
        let peer = self.dial().await;
        peer.change(|state| {
            state
                .quic
                .set_max_concurrent_streams(Dir::Uni, 100_u32.into())
        });
        let open = |direction| Stream::wait_for(&peer, move |mut streams| streams.open(direction));
        let mut control = open(Dir::Uni).await.unwrap();
        Settings::default().write(&mut control).await.unwrap();
        let mut request = open(Dir::Bi).await.unwrap();
        let mut asked = ConnectRequest::new(Url::parse("https://gateway/").unwrap());
        asked.headers.insert(ORIGIN, origin.parse().unwrap());
        asked.write(&mut request).await?;
        ConnectResponse::read(&mut request).await?;
        begin(request);
        Ok(inbox::split_quic(peer, Side::Client))
    }

    async fn connect(&self) -> Pair {
        let (client, server) = tokio::join!(self.open(PAGE), self.server.accept());
        (client.unwrap(), server.unwrap())
    }

    /// Runs `client` against the server, which must accept nothing meanwhile.
    async fn unaccepted<T>(&self, client: impl Future<Output = T>) -> T {
        tokio::select! {
            biased;
            outcome = client => outcome,
            _ = self.server.accept() => panic!("the server saw a connection"),
        }
    }
}

pub async fn pair() -> Pair {
    Site::new().connect().await
}

#[tokio::test(start_paused = true)]
async fn a_foreign_page_is_forbidden() {
    let site = Site::new();
    let refusal = site.unaccepted(site.open("https://other.example")).await;
    let forbidden = Some(StatusCode::FORBIDDEN);
    assert!(matches!(refusal, Err(ConnectError::WrongStatus(status)) if status == forbidden));
}

#[tokio::test(start_paused = true)]
async fn a_client_that_asks_for_no_session_is_dropped() {
    let (site, start) = (Site::new(), Instant::now());
    site.unaccepted(async { site.dial().await.closed().await })
        .await;
    assert_eq!(start.elapsed().as_secs(), 10);
}

#[tokio::test(start_paused = true)]
async fn streams_and_datagrams_of_no_session_are_ignored() {
    let ((client, _), (server, mut inbox)) = pair().await;
    assert_eq!(server.transport(), "webtransport");
    // An unknown type, another session's lane, and half a type.
    let foreign = [0x40, 0x54, 4, 0, 0, 0, 0];
    for preface in [&[0x21, 0, 0, 0, 0][..], &foreign, &[0x40]] {
        let mut stream = open_stream(&client).await;
        stream.write_all(preface).await.unwrap();
        stream.shutdown().await.unwrap();
    }
    for datagram in [Bytes::new(), filled(1, 5)] {
        peer_of(&client)
            .change(|state| state.quic.datagrams().send(datagram, true))
            .unwrap();
    }
    assert!(stays_quiet(&mut inbox).await);
    expect_frame_crosses(&client, 0, 3, &mut inbox).await;
}

#[tokio::test(start_paused = true)]
async fn a_cut_session_is_lost() {
    let site = Site::new();
    let (_client, (_, mut inbox)) = site.connect().await;
    site.sockets.set_cut(site.server.local_address(), true);
    assert_eq!(end(&mut inbox).await, CloseReason::Lost);
}

#[tokio::test(start_paused = true)]
async fn an_address_that_never_finishes_its_handshakes_cannot_keep_another_out() {
    let mut site = Site::new();
    site.server = site.server.limiting(AddressLimits {
        handshakes: 2,
        ..AddressLimits::default()
    });
    site.unaccepted(async {
        let mut stalled = Vec::new();
        while let Ok(quic) = site.dial_from([192, 0, 2, 1]).await {
            stalled.push(quic);
        }
        // Its own two, after those that anyone may begin without proving an address.
        assert_eq!(stalled.len(), 64 + 2);
        assert!(site.dial_from([192, 0, 2, 2]).await.is_ok());
        sleep(Duration::from_secs(11)).await;
        assert!(site.dial_from([192, 0, 2, 1]).await.is_ok());
    })
    .await;
}
