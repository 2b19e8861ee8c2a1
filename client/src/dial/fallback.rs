//! Reaching a gateway by its WebSocket, where UDP does not get through.

use std::{io, pin::pin, time::Duration};

use evershard_protocol::proto::login::Gateway;
use evershard_transport::{BadWebSocketUrl, Connection, Inbox, WebSocketUrl};
use futures_util::future::{Either, select};
use tokio::{net::TcpStream, time::timeout};

use crate::ConnectError;

/// How long QUIC has to itself. It takes one round trip where a WebSocket takes two or three, so
/// it usually wins on a slow link too.
const HEAD_START: Duration = Duration::from_secs(1);
const WEBSOCKET_TIMEOUT: Duration = Duration::from_secs(4);

/// Which WebSockets may stand in for QUIC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fallback {
    None,
    /// For a client that asked discovery over HTTPS.
    Encrypted,
    EncryptedOrLoopback,
}

impl Fallback {
    /// The gateway's WebSocket, if it has one, or why that is not dialled. Blocking UDP must not
    /// be a way to read a password.
    pub fn url(self, gateway: &Gateway) -> Option<Result<WebSocketUrl, ConnectError>> {
        if self == Self::None || gateway.websocket.is_empty() {
            return None;
        }
        let url = match gateway.websocket.parse::<WebSocketUrl>() {
            Ok(url) if self == Self::Encrypted && !url.is_encrypted() => {
                Err(BadWebSocketUrl::Cleartext)
            }
            url => url,
        };
        Some(url.map_err(|why| ConnectError::WebSocket(gateway.websocket.clone(), why.to_string())))
    }
}

pub(super) async fn open_websocket(
    url: Result<WebSocketUrl, ConnectError>,
    gateway: &Gateway,
) -> Result<(Connection, Inbox), ConnectError> {
    let url = url?;
    let failed = |cause: io::Error| ConnectError::WebSocket(url.to_string(), cause.to_string());
    let opened = timeout(WEBSOCKET_TIMEOUT, async {
        let stream = TcpStream::connect(url.address()).await.map_err(failed)?;
        stream.set_nodelay(true).map_err(failed)?;
        url.connect(stream, &gateway.certificate_hashes).await
    });
    opened.await.map_err(|elapsed| failed(elapsed.into()))?
}

/// `quic`, unless it cannot be tried, its port is closed, or it stays unanswered for so long that `websocket` is sooner.
/// A gateway that answers, but refuses or is not the one that was named, is not tried again.
pub(super) async fn quic_or<T>(
    quic: impl Future<Output = Result<T, ConnectError>>,
    websocket: impl Future<Output = Result<T, ConnectError>>,
) -> Result<T, ConnectError> {
    let (mut quic, websocket) = (pin!(quic), pin!(websocket));
    let (error, websocket) = match timeout(HEAD_START, &mut quic).await {
        Ok(Err(
            error
            @ (ConnectError::Socket(_) | ConnectError::Address(..) | ConnectError::Refused(_)),
        )) => (error, websocket.await),
        Ok(answered) => return answered,
        Err(_) => match select(quic, websocket).await {
            Either::Left((Ok(connected), _)) | Either::Right((Ok(connected), _)) => {
                return Ok(connected);
            }
            Either::Left((Err(error), websocket)) => (error, websocket.await),
            Either::Right((Err(failure), quic)) => match quic.await {
                Ok(connected) => return Ok(connected),
                Err(error) => (error, Err(failure)),
            },
        },
    };
    websocket.map_err(|failure| ConnectError::Neither(Box::new([error, failure])))
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    async fn after<T>(milliseconds: u64, outcome: T) -> T {
        sleep(Duration::from_millis(milliseconds)).await;
        outcome
    }

    fn failure(why: &str) -> Result<&'static str, ConnectError> {
        let address = ([127, 0, 0, 1], 1).into();
        Err(ConnectError::Handshake(address, why.into()))
    }

    #[tokio::test(start_paused = true)]
    async fn the_websocket_is_for_when_udp_is_silent_or_forbidden() {
        let websocket = || after(100, Ok("websocket"));
        let closed = || after(0, failure("closed"));
        let silent = || after(5000, failure("timed out"));
        let slow = quic_or(after(1050, Ok("quic")), websocket()).await;
        assert_eq!(slow.unwrap(), "quic");
        let alone = quic_or(after(3000, Ok("quic")), closed()).await;
        assert_eq!(alone.unwrap(), "quic");
        let refused = quic_or(after(10, failure("not the one")), websocket()).await;
        assert!(matches!(refused, Err(ConnectError::Handshake(..))));

        let start = Instant::now();
        assert_eq!(quic_or(silent(), websocket()).await.unwrap(), "websocket");
        assert_eq!(start.elapsed().as_millis(), 1100);
        let forbidden = Err(ConnectError::Socket(io::ErrorKind::PermissionDenied.into()));
        let at_once = quic_or(after(0, forbidden), websocket()).await;
        assert_eq!(at_once.unwrap(), "websocket");

        let rejected = Err(ConnectError::Refused(([127, 0, 0, 1], 1).into()));
        assert_eq!(
            quic_or(after(0, rejected), websocket()).await.unwrap(),
            "websocket"
        );

        let neither = quic_or(silent(), closed()).await.unwrap_err().to_string();
        assert!(neither.contains("timed out") && neither.contains("closed"));
    }

    #[test]
    fn a_plain_websocket_is_only_for_loopback_and_never_follows_encrypted_discovery() {
        let url = |fallback: Fallback, url: &str| {
            fallback.url(&Gateway {
                websocket: url.to_owned(),
                ..Gateway::default()
            })
        };
        let (usual, strict) = (Fallback::EncryptedOrLoopback, Fallback::Encrypted);
        for (fallback, taken) in [(usual, "ws://127.0.0.1:7/"), (strict, "wss://gate/")] {
            assert!(url(fallback, taken).unwrap().is_ok(), "{taken}");
        }
        for (fallback, refused) in [(usual, "ws://10.0.0.1:7/"), (strict, "ws://127.0.0.1:7/")] {
            let why = url(fallback, refused).unwrap().unwrap_err().to_string();
            assert!(why.contains("in clear"), "{why}");
        }
        assert!(url(Fallback::None, "wss://gate/").is_none() && url(usual, "").is_none());
    }
}
