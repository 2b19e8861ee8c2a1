//! The HTTP/3 around a WebTransport session: the request that opens it, and the capsule that
//! closes it. A connection carries one session.

use std::{sync::Arc, time::Duration};

use evershard_protocol::proto::game::CloseReason;
use quinn_proto::{ConnectionError, Dir};
use tokio::{io::AsyncWriteExt, time::timeout};
use web_transport_proto::{
    Capsule, ConnectRequest, ConnectResponse, Frame, Http3CapsuleReader, Settings, VarInt,
    http::{StatusCode, header::ORIGIN},
};

use super::{Origins, error::HandshakeError};
use crate::{
    Closed, LANES, Sender,
    quic::{Peer, Stream, WebTransportSession},
};

pub const ALPN: &[u8] = b"h3";

/// The control stream, QPACK's two, and one of a reserved type that a client may open (GREASE).
const HTTP3_STREAMS: u8 = 4;
const H3_NO_ERROR: u32 = 0x100;
const MAX_REASON_BYTES: usize = 1024;
/// How long the browser has to hang up, once it was told to.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// Answers the request that opens a session.
pub async fn accept(peer: &Arc<Peer>, origins: &Origins) -> Result<(), HandshakeError> {
    let streams = (LANES + HTTP3_STREAMS).into();
    peer.change(|state| state.quic.set_max_concurrent_streams(Dir::Uni, streams));
    let mut control = Stream::wait_for(peer, |mut streams| streams.open(Dir::Uni)).await?;
    let mut settings = Settings::default();
    settings.enable_webtransport(1);
    settings.write(&mut control).await?;

    let mut request = Stream::wait_for(peer, |mut streams| streams.accept(Dir::Bi)).await?;
    let headers = ConnectRequest::read(&mut request).await?.headers;
    if !origins.admits(headers.get(ORIGIN)) {
        let refusal = ConnectResponse::new(StatusCode::FORBIDDEN);
        refusal.write(&mut request).await?;
        request.shutdown().await?;
        let _ = timeout(CLOSE_TIMEOUT, request.delivered()).await;
        peer.change(|state| state.close_quic(H3_NO_ERROR.into(), b""));
        return Err("the page's origin is not allowed".into());
    }
    ConnectResponse::OK.write(&mut request).await?;
    begin(request);
    Ok(())
}

/// Makes a session of the request's connection, with a task that waits until either side ends it.
pub fn begin(mut request: Stream) {
    let (peer, id) = (request.peer.clone(), request.id.into());
    peer.change(|state| state.session = Some(WebTransportSession { id }));
    let capsules = Http3CapsuleReader::new(request.clone());
    tokio::spawn(async move {
        tokio::select! {
            biased;
            closed = peer.closed() => {
                let told = async {
                    let _ = request.write_all(&close_capsule(&closed)).await;
                    let _ = request.shutdown().await;
                    // If this end hung up first, the browser could report that and not the reason.
                    peer.disconnected().await;
                };
                let _ = timeout(CLOSE_TIMEOUT, told).await;
            }
            closed = read_close(&peer, capsules) => drop(peer.change(|state| state.end(closed))),
        }
        peer.change(|state| state.close_quic(H3_NO_ERROR.into(), b""));
    });
}

async fn read_close(peer: &Peer, mut capsules: Http3CapsuleReader<Stream>) -> Closed {
    while let Ok(Some(capsule)) = capsules.read().await {
        if let Capsule::CloseWebTransportSession { code, reason } = capsule {
            return Closed::from_code(code.into(), reason);
        }
        tokio::task::coop::consume_budget().await;
    }
    match peer.change(|state| state.error.clone()) {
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
