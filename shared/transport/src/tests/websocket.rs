//! What is particular to a WebSocket.

use futures_util::{SinkExt, StreamExt};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex},
    net::TcpStream,
};
use tokio_tungstenite::{
    WebSocketStream, client_async,
    tungstenite::{Error, Message, client::IntoClientRequest},
};

use super::*;
use crate::websocket::DATAGRAM;

const URL: &str = "ws://localhost/";

async fn accept(stream: DuplexStream) -> (Connection, Inbox) {
    let (origins, limits) = (Origins::new([]), AddressLimits::default());
    let upgraded = upgrade(stream, [127, 0, 0, 1].into(), &origins, &limits);
    upgraded.await.unwrap()
}

pub async fn pair() -> Pair {
    let (url, (near, far)) = (URL.parse::<WebSocketUrl>().unwrap(), duplex(64 << 10));
    let (client, server) = tokio::join!(url.connect(near, &[]), accept(far));
    (client.unwrap(), server)
}

/// A client that does nothing by itself, behind a proxy that buffers `bytes`.
async fn bare(bytes: usize) -> (WebSocketStream<DuplexStream>, Connection, Inbox) {
    let (near, far) = duplex(bytes);
    let (client, (connection, inbox)) = tokio::join!(client_async(URL, near), accept(far));
    (client.unwrap().0, connection, inbox)
}

#[tokio::test(start_paused = true)]
async fn a_client_that_only_answers_pings_stays_and_one_that_stops_is_lost() {
    let (mut client, server, _inbox) = bare(4096).await;
    let (start, mut keep_alives) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_secs(60) {
        let message = client.next().await.unwrap().unwrap();
        keep_alives += u32::from(message == Message::Binary(Bytes::new()));
    }
    assert!(keep_alives >= 60, "{keep_alives}");
    assert_eq!(server.closed().await.reason, CloseReason::Lost);
    assert!((65..=66).contains(&start.elapsed().as_secs()));
}

#[tokio::test(start_paused = true)]
async fn datagrams_for_a_slow_peer_are_dropped_however_much_a_proxy_would_take() {
    let (mut client, server, _inbox) = bare(64 << 20).await;
    for _ in 0..1200 {
        server.send_datagram(filled(0, 1000)).unwrap();
        client.send(Message::Binary(Bytes::new())).await.unwrap();
        sleep(Duration::from_millis(50)).await;
    }
    server.send_frame(3, filled(7, 1)).unwrap();
    let mut stale = 0;
    loop {
        match &client.next().await.unwrap().unwrap().into_data()[..] {
            [3, 7] => break,
            message => stale += u32::from(message.first() == Some(&DATAGRAM)),
        }
    }
    assert!((1..=40).contains(&stale), "{stale}");

    sleep(Duration::from_millis(1)).await;
    server.send_datagram(filled(9, 1)).unwrap();
    while client.next().await.unwrap().unwrap().into_data()[..] != [DATAGRAM, 9] {}
}

#[tokio::test(start_paused = true)]
async fn what_breaks_the_protocol_is_closed_with_a_reason() {
    let too_long = vec![0; MAX_FRAME_TO_SERVER + 2];
    for (message, why) in [
        (Message::text("hello"), "binary"),
        (Message::binary(vec![9]), "begins with 9"),
        (Message::binary(too_long), "over the limit"),
    ] {
        let (mut client, _server, mut inbox) = bare(1 << 20).await;
        client.send(message).await.unwrap();
        assert_eq!(end(&mut inbox).await, CloseReason::ProtocolViolation);
        let close = loop {
            if let Message::Close(close) = client.next().await.unwrap().unwrap() {
                break close.unwrap();
            }
        };
        assert_eq!(u16::from(close.code), 4005);
        assert!(close.reason.contains(why), "{close}");
    }
}

#[tokio::test]
async fn a_listener_forbids_foreign_pages_and_is_not_filled_by_silent_clients() {
    let mut listener = WebSocketListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = listener.local_address();
    let accepted = tokio::spawn(async move {
        let origins = Origins::new(["https://play.example".parse().unwrap()]);
        listener
            .accept(&acceptor(), &origins, &Default::default())
            .await
    });
    let open = async |origin: &str| {
        let mut request = URL.into_client_request().unwrap();
        request
            .headers_mut()
            .insert("origin", origin.parse().unwrap());
        client_async(request, TcpStream::connect(address).await.unwrap()).await
    };
    let mut silent = Vec::new();
    for _ in 0..300 {
        silent.push(TcpStream::connect(address).await.unwrap());
    }
    let refusal = open("https://other.example").await;
    assert!(matches!(refusal, Err(Error::Http(response)) if response.status() == 403));
    // Sooner than its handshake would have timed out.
    let dropped = timeout(Duration::from_secs(2), silent[0].read_u8()).await;
    assert!(dropped.unwrap().is_err());

    let (mut client, _) = open("https://play.example").await.unwrap();
    client.send(Message::binary(vec![5, 1])).await.unwrap();
    let (_server, mut inbox) = accepted.await.unwrap();
    assert_eq!(next(&mut inbox).await, Ok(Inbound::Frame(filled(1, 1))));
}

#[tokio::test]
async fn off_loopback_a_gateway_offers_tls_and_is_known_by_its_hashes() {
    let page = Identity::new(Certificate::generate(None).unwrap());
    for identity in [None, Some(page)] {
        let any_port = ([127, 0, 0, 1], 0).into();
        let listener = WebSocketListener::bind(any_port).unwrap();
        let address = listener.local_address();
        let random = Random::from_seed(1);
        let server = Server::bind(&MemorySockets::default(), any_port, &random).unwrap();
        let mut server = server.with_websocket(listener, None, identity);
        assert_eq!(server.gateway().websocket, format!("ws://{address}/"));
        server.advertise("play.example".parse().unwrap());
        let gateway = server.gateway();
        let port = address.port();
        assert_eq!(gateway.websocket, format!("wss://play.example:{port}/"));

        let url: WebSocketUrl = gateway.websocket.parse().unwrap();
        let open = async |hashes: &[Bytes]| {
            let stream = TcpStream::connect(address).await.unwrap();
            url.connect(stream, hashes).await
        };
        let client = async {
            let refusal = open(&[filled(1, 32)]).await.err().unwrap().to_string();
            assert!(refusal.contains("certificate"), "{refusal}");
            open(&gateway.certificate_hashes).await.unwrap()
        };
        let ((client, mut replies), accepted) = tokio::join!(client, server.accept());
        let (server, mut inbox) = accepted.unwrap();
        expect_frame_crosses(&client, 0, 9, &mut inbox).await;
        expect_frame_crosses(&server, 0, 1 << 20, &mut replies).await;
    }
}

#[test]
fn only_a_websockets_url_is_taken() {
    let address = |url: &str| Some(url.parse::<WebSocketUrl>().ok()?.address().to_owned());
    let default_port = address("wss://play.example/game-1");
    assert_eq!(default_port.unwrap(), "play.example:443");
    assert_eq!(address("ws://[::1]:7451").unwrap(), "[::1]:7451");
    for url in [
        "",
        "play.example",
        "https://a/",
        "wss://u:p@a/",
        "wss://a:b/",
        "wss:///a",
        "ws://192.168.1.5:7451/",
        "ws://localhost.example/",
    ] {
        assert_eq!(address(url), None, "{url}");
    }
}

#[tokio::test(start_paused = true)]
async fn arbitrary_bytes_end_the_connection_and_yield_no_more_than_was_sent() {
    let random = Random::from_seed(1);
    for _ in 0..200 {
        let (mut client, _server, mut inbox) = bare(4096).await;
        let mut noise = random.bytes::<256>();
        // Mostly a masked binary message, so that the noise gets past the first check.
        if random.below(4) > 0 {
            (noise[0], noise[1], noise[6]) = (0x82, noise[1] | 0x80, noise[2] ^ (noise[6] % 10));
        }
        client.get_mut().write_all(&noise).await.unwrap();
        let mut received = 0;
        while let Ok(Inbound::Frame(bytes) | Inbound::Datagram(bytes)) = next(&mut inbox).await {
            received += bytes.len();
        }
        assert!(received < noise.len());
    }
}
