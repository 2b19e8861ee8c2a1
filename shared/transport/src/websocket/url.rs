use std::{fmt, str::FromStr, sync::Arc};

use bytes::Bytes;
use quinn::Side;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use tokio_tungstenite::{client_async_with_config, tungstenite::http::Uri};

use super::{driver, meter::Metered};
use crate::{ConnectError, Connection, Inbox, http_client::is_loopback, trust};

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Why a text is not a [`WebSocketUrl`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadWebSocketUrl {
    /// It does not parse, or has another scheme.
    #[error("expected a WebSocket's URL, such as wss://play.example.com/game-1")]
    Syntax,
    /// It is `ws://`, and not on loopback.
    #[error("ws:// would carry passwords across the network in clear: it must be wss://")]
    Cleartext,
}

/// A `wss://` URL, or a `ws://` one on loopback.
#[derive(Clone, Debug)]
pub struct WebSocketUrl {
    uri: Uri,
    address: String,
}

impl FromStr for WebSocketUrl {
    type Err = BadWebSocketUrl;

    fn from_str(text: &str) -> Result<Self, BadWebSocketUrl> {
        let parse = || {
            let uri: Uri = text.parse().ok()?;
            let host = uri.host().filter(|host| !host.is_empty())?;
            let port: u16 = match (
                uri.scheme_str()?,
                uri.authority()?.as_str().strip_prefix(host)?,
            ) {
                ("ws", "") => 80,
                ("wss", "") => 443,
                ("ws" | "wss", port) => port.strip_prefix(':')?.parse().ok()?,
                _ => return None,
            };
            let address = format!("{host}:{port}");
            Some(Self { uri, address })
        };
        let url = parse().ok_or(BadWebSocketUrl::Syntax)?;
        let is_safe = url.is_encrypted() || is_loopback(trust::server_name(&url.address));
        is_safe.then_some(url).ok_or(BadWebSocketUrl::Cleartext)
    }
}

impl WebSocketUrl {
    /// `host:port`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Whether it is `wss://`.
    pub fn is_encrypted(&self) -> bool {
        self.uri.scheme_str() == Some("wss")
    }

    /// Opens the WebSocket on `stream`, which leads to [`Self::address`]. If it is encrypted, its
    /// certificate must have one of `hashes`, or an authority that the system trusts must vouch
    /// for its host.
    pub async fn connect<S>(
        &self,
        stream: S,
        hashes: &[Bytes],
    ) -> Result<(Connection, Inbox), ConnectError>
    where
        S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let connected = async {
            if !self.is_encrypted() {
                return self.upgrade(stream).await;
            }
            let name = ServerName::try_from(trust::server_name(&self.address).to_owned())?;
            let tls = TlsConnector::from(Arc::new(trust::websocket_config(hashes)));
            self.upgrade(tls.connect(name, stream).await?).await
        };
        let failed = |error: Failure| ConnectError::WebSocket(self.to_string(), error.to_string());
        connected.await.map_err(failed)
    }

    async fn upgrade<S>(&self, stream: S) -> Result<(Connection, Inbox), Failure>
    where
        S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let (stream, config) = (Metered::new(stream), Some(driver::config(Side::Client)));
        let (socket, _) = client_async_with_config(&self.uri, stream, config).await?;
        Ok(driver::establish(socket, Side::Client))
    }
}

impl fmt::Display for WebSocketUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.uri.fmt(f)
    }
}
