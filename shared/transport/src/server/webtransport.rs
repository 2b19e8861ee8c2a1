//! The HTTP/3 around a WebTransport session: the request that opens it, and the capsule that
//! closes it. A connection carries one session.

use std::{sync::Arc, time::Duration};

use evershard_protocol::proto::game::CloseReason;
use quinn::{ConnectionError, RecvStream, SendStream};
use tokio::time::timeout;
use web_transport_proto::{
    Capsule, ConnectRequest, ConnectResponse, Frame, Http3CapsuleReader, Settings, VarInt,
    http::{StatusCode, header::ORIGIN},
};

use super::{Origins, error::HandshakeError};
use crate::{Closed, LANES, streams::WebTransportSession};

pub const ALPN: &[u8] = b"h3";

/// The control stream, QPACK's two, and one of a reserved type that a client may open (GREASE).
const HTTP3_STREAMS: u8 = 4;
const H3_NO_ERROR: u32 = 0x100;
const MAX_REASON_BYTES: usize = 1024;
/// How long the browser has to hang up, once it was told to.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// Answers the request that opens a session.
pub async fn accept(
    quic: &quinn::Connection,
    origins: &Origins,
) -> Result<Arc<WebTransportSession>, HandshakeError> {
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
        let _ = timeout(CLOSE_TIMEOUT, response.stopped()).await;
        quic.close(H3_NO_ERROR.into(), b"");
        return Err("the page's origin is not allowed".into());
    }
    ConnectResponse::OK.write(&mut response).await?;
    Ok(begin(quic.clone(), control, request, response))
}

/// Starts a task that holds the session's own streams until either side ends it. `from_peer` and
/// `to_peer` are the halves of the request's stream.
pub fn begin(
    quic: quinn::Connection,
    control: SendStream,
    from_peer: RecvStream,
    mut to_peer: SendStream,
) -> Arc<WebTransportSession> {
    let session = Arc::new(WebTransportSession::new(to_peer.id()));
    let (shared, mut capsules) = (session.clone(), Http3CapsuleReader::new(from_peer));
    tokio::spawn(async move {
        let _control = control;
        tokio::select! {
            biased;
            closed = shared.ended.wait() => {
                let told = async {
                    let _ = to_peer.write_all(&close_capsule(closed)).await;
                    let _ = to_peer.finish();
                    // If this end hung up first, the browser could report that and not the reason.
                    quic.closed().await;
                };
                let _ = timeout(CLOSE_TIMEOUT, told).await;
            }
            closed = read_close(&quic, &mut capsules) => drop(shared.ended.set(closed)),
        }
        quic.close(H3_NO_ERROR.into(), b"");
    });
    session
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
