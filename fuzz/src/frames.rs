//! The bytes of a QUIC lane or of a WebSocket, as a gateway reads them, in pieces of any size.

use bytes::{Bytes, BytesMut};
use evershard_transport::{
    AddressLimits, Inbound, MAX_FRAME_TO_SERVER, Origins, take_frame, upgrade,
};
use tokio::io::{AsyncWriteExt, duplex};

use crate::{Target, damage, steps};

/// The first byte is the size of the pieces. If it is 0, the rest is a WebSocket's.
pub const FRAMES: Target = Target {
    check,
    seeds,
    damage: damage::bytes,
};

const PAGE: &str = "https://play.example";

fn check(input: &[u8]) -> bool {
    match input {
        [] => false,
        [0, bytes @ ..] => read_websocket(bytes),
        [piece, bytes @ ..] => read_lane(bytes, usize::from(*piece)),
    }
}

fn read_lane(bytes: &[u8], piece: usize) -> bool {
    let (mut buffer, mut written_again) = (BytesMut::new(), Vec::new());
    for piece in bytes.chunks(piece) {
        buffer.extend_from_slice(piece);
        while let Some(taken) = take_frame(&mut buffer, MAX_FRAME_TO_SERVER).transpose() {
            let Ok(frame) = taken else {
                let claimed = bytes[written_again.len()..].first_chunk().unwrap();
                assert!(u32::from_be_bytes(*claimed) as usize > MAX_FRAME_TO_SERVER);
                return false;
            };
            written_again.extend(on_lane(&frame));
        }
    }
    assert_eq!([&written_again, &buffer[..]].concat(), bytes);
    buffer.is_empty()
}

/// It must come to an end, with no more than was sent.
fn read_websocket(bytes: &[u8]) -> bool {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let (mut client, server) = duplex(bytes.len() + 4096);
        // A server refuses bytes that come along with the request.
        let end = bytes.windows(4).position(|it| it == b"\r\n\r\n");
        let (request, messages) = bytes.split_at(end.map_or(bytes.len(), |at| at + 4));
        let sending = async {
            client.write_all(request).await?;
            tokio::task::yield_now().await;
            client.write_all(messages).await?;
            client.shutdown().await
        };
        let origins = Origins::new([PAGE.parse().unwrap()]);
        let limits = AddressLimits::default();
        let upgrading = upgrade(server, [127, 0, 0, 1].into(), &origins, &limits);
        let (_, Ok((_connection, mut inbox))) = tokio::join!(biased; sending, upgrading) else {
            return false;
        };
        let mut received = Vec::<Bytes>::new();
        while let Ok(Inbound::Frame(bytes) | Inbound::Datagram(bytes)) = inbox.recv().await {
            received.push(bytes);
        }
        assert!(received.iter().map(|it| it.len() + 1).sum::<usize>() <= messages.len());
        !received.is_empty()
    })
}

fn on_lane(frame: &[u8]) -> Vec<u8> {
    [&(frame.len() as u32).to_be_bytes(), frame].concat()
}

fn seeds() -> Vec<Vec<u8>> {
    let lane = |sizes: &[usize]| Vec::from_iter(sizes.iter().flat_map(|&it| on_lane(&vec![7; it])));
    let request = format!(
        "GET / HTTP/1.1\r\nHost: gateway\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Origin: {PAGE}\r\nX-Forwarded-For: [2001:db8::1]:80, 192.0.2.1, 127.0.0.1:9\r\n\
         Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
    );
    // A frame, a datagram, a keep-alive, a frame in two parts, a ping, a pong and a close.
    let messages: [(u8, &[u8]); 8] = [
        (0x82, b"\x00frame"),
        (0x82, b"\x08datagram"),
        (0x82, b""),
        (0x02, b"\x03one"),
        (0x80, b"two"),
        (0x89, b""),
        (0x8A, b""),
        (0x88, b"\x0f\xa1why"),
    ];
    // A mask of zeros changes nothing.
    let masked = messages
        .map(|(first, body)| [&[first, 0x80 | body.len() as u8, 0, 0, 0, 0], body].concat());
    vec![
        steps::step(3, &lane(&[5, 0, 12])),
        steps::step(200, &lane(&[1, 5000, 2])),
        steps::step(0, &[request.into_bytes(), masked.concat()].concat()),
    ]
}
