//! What a WebTransport session adds to QUIC: a preface on each stream, and a prefix on each datagram.

use bytes::{Buf, Bytes, BytesMut};
use quinn_proto::{VarInt, coding::Codec};

/// The stream type of a session's unidirectional streams.
const WEBTRANSPORT: u64 = 0x54;
/// The stream types of HTTP/3's control stream and of QPACK's two.
const HTTP3: [u64; 3] = [0, 2, 3];

/// What a client opened a stream for.
pub enum Purpose {
    Lane,
    /// HTTP/3's own, which says nothing that is needed here.
    Http3,
    Unknown,
}

#[derive(Clone, Copy)]
pub struct WebTransportSession {
    /// That of the stream on which it was requested.
    pub id: u64,
}

impl WebTransportSession {
    pub fn lane_preface(self) -> BytesMut {
        prefixed(&[WEBTRANSPORT, self.id], &[])
    }

    /// Takes the preface off the first bytes of a stream, if they hold all of it.
    pub fn take_preface(self, first: &mut BytesMut) -> Option<Purpose> {
        let mut rest = &first[..];
        let purpose = match take_varint(&mut rest)? {
            WEBTRANSPORT if take_varint(&mut rest)? == self.id => Purpose::Lane,
            kind if HTTP3.contains(&kind) => Purpose::Http3,
            _ => Purpose::Unknown,
        };
        first.advance(first.len() - rest.len());
        Some(purpose)
    }

    /// An HTTP/3 datagram starts with a quarter of its session's id.
    pub fn wrap(self, datagram: &[u8]) -> Bytes {
        prefixed(&[self.id / 4], datagram).freeze()
    }

    /// `None` if the datagram is not this session's.
    pub fn unwrap(self, mut datagram: Bytes) -> Option<Bytes> {
        (take_varint(&mut datagram)? == self.id / 4).then_some(datagram)
    }
}

fn prefixed(varints: &[u64], rest: &[u8]) -> BytesMut {
    let mut bytes = BytesMut::with_capacity(size_of_val(varints) + rest.len());
    for &number in varints {
        let number = VarInt::from_u64(number).expect("stream ids and types fit");
        number.encode(&mut bytes);
    }
    bytes.extend_from_slice(rest);
    bytes
}

fn take_varint(bytes: &mut impl Buf) -> Option<u64> {
    VarInt::decode(bytes).ok().map(VarInt::into_inner)
}
