//! The server's side of WebTransport: one session, which has its HTTP/3 connection to itself.
//!
//! A session adds a preface to each stream and a prefix to each datagram, and is closed by a
//! capsule on the stream of its request. The rest is as over raw QUIC.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::{Buf, Bytes, BytesMut};
use evershard_protocol::proto::game::CloseReason;
use parking_lot::Mutex;
use quinn::{ConnectionError, RecvStream, SendStream};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use web_transport_proto::{
    Capsule, ConnectRequest, ConnectResponse, Frame, Http3CapsuleReader, Settings, StreamUni,
    VarInt,
    http::{StatusCode, header::ORIGIN},
};

use super::{Closed, LANES, Origins, server::Failure};

pub const ALPN: &[u8] = b"h3";

/// Control, QPACK's two, and one of no known type, which a client may open to keep servers honest.
const HTTP3_STREAMS: u8 = 4;
const H3_NO_ERROR: u32 = 0x100;
const MAX_REASON_BYTES: usize = 1024;
/// A browser throws away what its page has not read when the session closes, and nothing tells
/// the server how far the page has got.
const READING_TIME: Duration = Duration::from_millis(300);
/// How long the browser has to hang up, once it was told to.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(2);

/// What a client opened a stream for.
pub enum Purpose {
    Lane,
    /// HTTP/3's own, which says nothing that is needed here.
    Http3,
    Unknown,
}

pub struct Session {
    id: VarInt,
    lane_preface: Vec<u8>,
    /// The number at the head of each datagram.
    quarter_id: VarInt,
    /// To drop one of HTTP/3's streams is an error that ends the connection.
    kept: Mutex<Vec<RecvStream>>,
    end_reason: OnceLock<Closed>,
    ended: CancellationToken,
}

/// Answers the request that opens a session.
pub async fn accept(quic: &quinn::Connection, origins: &Origins) -> Result<Arc<Session>, Failure> {
    quic.set_max_concurrent_uni_streams((LANES + HTTP3_STREAMS).into());
    let mut control = quic.open_uni().await?;
    let mut settings = Settings::default();
    settings.enable_webtransport(1);
    settings.write(&mut control).await?;

    let (mut response, mut request) = quic.accept_bi().await?;
    let headers = ConnectRequest::read(&mut request).await?.headers;
    if !origins.admits(headers.get(ORIGIN)) {
        let refusal = ConnectResponse::new(StatusCode::FORBIDDEN);
        refusal.write(&mut response).await?;
        response.finish()?;
        let _ = timeout(FAREWELL_TIMEOUT, response.stopped()).await;
        quic.close(H3_NO_ERROR.into(), b"");
        return Err("the page's origin is not allowed".into());
    }
    ConnectResponse::OK.write(&mut response).await?;
    Session::begin(quic, control, request, response)
}

impl Session {
    /// `from_peer` and `to_peer` are the halves of the request's stream.
    pub fn begin(
        quic: &quinn::Connection,
        control: SendStream,
        from_peer: RecvStream,
        to_peer: SendStream,
    ) -> Result<Arc<Self>, Failure> {
        let id = u64::from(to_peer.id());
        let (id, quarter_id) = (VarInt::from_u64(id)?, VarInt::from_u64(id / 4)?);
        let mut lane_preface = Vec::new();
        StreamUni::WEBTRANSPORT.encode(&mut lane_preface);
        id.encode(&mut lane_preface);
        let session = Arc::new(Self {
            id,
            lane_preface,
            quarter_id,
            kept: Mutex::default(),
            end_reason: OnceLock::new(),
            ended: CancellationToken::new(),
        });
        tokio::spawn((session.clone()).attend(quic.clone(), control, from_peer, to_peer));
        Ok(session)
    }

    pub fn lane_preface(&self) -> &[u8] {
        &self.lane_preface
    }

    /// Takes the preface off the first bytes of a stream, if they hold all of it.
    pub fn take_preface(&self, first: &mut BytesMut) -> Option<Purpose> {
        let mut rest = &first[..];
        let purpose = match StreamUni::decode(&mut rest).ok()? {
            StreamUni::WEBTRANSPORT if VarInt::decode(&mut rest).ok()? == self.id => Purpose::Lane,
            StreamUni::CONTROL | StreamUni::QPACK_ENCODER | StreamUni::QPACK_DECODER => {
                Purpose::Http3
            }
            _ => Purpose::Unknown,
        };
        first.advance(first.len() - rest.len());
        Some(purpose)
    }

    /// Holds streams unread. They count against the peer's limit, which bounds them.
    pub fn keep(&self, streams: impl IntoIterator<Item = RecvStream>) {
        self.kept.lock().extend(streams);
    }

    pub fn wrap(&self, datagram: &[u8]) -> Bytes {
        let mut wrapped = Vec::with_capacity(self.quarter_id.size() + datagram.len());
        self.quarter_id.encode(&mut wrapped);
        wrapped.extend_from_slice(datagram);
        wrapped.into()
    }

    /// `None` if the datagram is not this session's.
    pub fn unwrap(&self, mut datagram: Bytes) -> Option<Bytes> {
        (VarInt::decode(&mut datagram).ok()? == self.quarter_id).then_some(datagram)
    }

    /// Ends the session, unless it has ended. The connection follows within two seconds.
    pub fn end(&self, closed: Closed) {
        self.end_reason.get_or_init(|| closed);
        self.ended.cancel();
    }

    pub fn end_reason(&self) -> Option<&Closed> {
        self.end_reason.get()
    }

    pub async fn ended(&self) -> Closed {
        self.ended.cancelled().await;
        self.end_reason().expect("it is set first").clone()
    }

    pub async fn let_the_page_read(&self) {
        let _ = timeout(READING_TIME, self.ended.cancelled()).await;
    }

    /// Holds the session's own streams until either side ends it.
    async fn attend(
        self: Arc<Self>,
        quic: quinn::Connection,
        _control: SendStream,
        from_peer: RecvStream,
        mut to_peer: SendStream,
    ) {
        let mut capsules = Http3CapsuleReader::new(from_peer);
        tokio::select! {
            biased;
            closed = self.ended() => {
                let told = async {
                    let _ = to_peer.write_all(&close_capsule(&closed)).await;
                    let _ = to_peer.finish();
                    // If this end hung up first, the browser could report that and not the reason.
                    quic.closed().await;
                };
                let _ = timeout(FAREWELL_TIMEOUT, told).await;
            }
            closed = read_close(&quic, &mut capsules) => self.end(closed),
        }
        quic.close(H3_NO_ERROR.into(), b"");
    }
}

async fn read_close(
    quic: &quinn::Connection,
    capsules: &mut Http3CapsuleReader<RecvStream>,
) -> Closed {
    while let Ok(Some(capsule)) = capsules.read().await {
        if let Capsule::CloseWebTransportSession { code, reason } = capsule {
            return Closed::from_code(code.into(), reason);
        }
        tokio::task::coop::consume_budget().await;
    }
    match quic.close_reason() {
        // The code of such a close is HTTP/3's.
        None | Some(ConnectionError::ApplicationClosed(_)) => {
            Closed::new(CloseReason::Unspecified, "")
        }
        Some(error) => Closed::from_error(&error),
    }
}

/// In the HTTP/3 frame that carries it.
fn close_capsule(closed: &Closed) -> Vec<u8> {
    let (mut capsule, mut frame) = (Vec::new(), Vec::new());
    let code = closed.reason as u32;
    let reason = closed.message_within(MAX_REASON_BYTES).to_owned();
    Capsule::CloseWebTransportSession { code, reason }.encode(&mut capsule);
    Frame::DATA.encode(&mut frame);
    VarInt::from_u32(capsule.len() as u32).encode(&mut frame);
    frame.extend(capsule);
    frame
}
