//! What a gateway needs to take browsers: the pages that may connect, and a WebSocket.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Context;
use clap::Args;
use evershard_cluster::node::Node;
use evershard_protocol::proto::node::Role;
use evershard_transport::{
    Identity, Origin, Origins, Renewal, Server, WebSocketListener, WebSocketUrl,
};

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

#[derive(Args, Clone, Debug, Default)]
pub(super) struct AllowedOrigins {
    /// The web pages that may connect, joined by commas: https://HOST, http://HOST:PORT,
    /// http://HOST:* or * [default: pages on loopback, at any port]
    #[arg(long, value_delimiter = ',', value_name = "ORIGIN")]
    allowed_origins: Vec<Origin>,
}

impl AllowedOrigins {
    pub fn or_loopback(&self) -> Origins {
        if self.allowed_origins.is_empty() {
            return Origins::new(pages_at(&LOOPBACK, "*"));
        }
        Origins::new(self.allowed_origins.clone())
    }

    /// Together with the pages that this process serves at `url`, under any name of its own.
    pub fn and_own(&self, url: &str, listen: SocketAddr) -> Origins {
        let port = url.rsplit_once(':').unwrap_or_default().1;
        let listen = listen.to_string();
        let hosts = [
            &LOOPBACK[..],
            &[listen.rsplit_once(':').unwrap_or_default().0],
        ]
        .concat();
        let named = [url.to_owned(), url.replacen("http", "https", 1)];
        let named = named.into_iter().filter_map(|page| page.parse().ok());
        let own = pages_at(&hosts, port).into_iter().chain(named);
        Origins::new(own.chain(self.allowed_origins.clone()))
    }
}

fn pages_at(hosts: &[&str], port: &str) -> Vec<Origin> {
    let at = |host| ["http", "https"].map(|scheme| format!("{scheme}://{host}:{port}"));
    let pages = hosts.iter().flat_map(at);
    pages.filter_map(|page| page.parse().ok()).collect()
}

#[derive(Args, Clone, Debug)]
pub(super) struct WebSocketFlags {
    /// Whether clients whose UDP is blocked may use a WebSocket
    #[arg(long, default_value = "true", action = clap::ArgAction::Set, value_name = "BOOL")]
    websocket: bool,
    /// The wss:// URL of a TLS proxy that leads to this gateway's WebSocket [default: its own
    /// port, with TLS unless that is on loopback]
    #[arg(long, value_name = "URL")]
    websocket_url: Option<WebSocketUrl>,
}

impl WebSocketFlags {
    pub fn unproxied(websocket: bool) -> Self {
        Self {
            websocket,
            websocket_url: None,
        }
    }

    /// For one of the two gateways of a process, which a proxy tells apart by their paths.
    pub fn of(&self, role: Role) -> anyhow::Result<Self> {
        let below = |url: &WebSocketUrl| {
            format!("{}/{}", url.to_string().trim_end_matches('/'), role.name()).parse()
        };
        Ok(Self {
            websocket: self.websocket,
            websocket_url: self.websocket_url.as_ref().map(below).transpose()?,
        })
    }

    /// Has `server` take WebSockets at `listen`, or else on the TCP port with the number of its
    /// UDP port. If the system `picked` that, any other will do as well. It presents `identity`,
    /// or else the certificate of its QUIC.
    pub fn apply(
        self,
        server: Server,
        picked: bool,
        listen: Option<SocketAddr>,
        identity: Option<Arc<Identity>>,
    ) -> anyhow::Result<Server> {
        if !self.websocket {
            return Ok(server);
        }
        let udp = server.local_address();
        let listener = match listen {
            Some(listen) => WebSocketListener::bind(listen).context("--websocket-listen")?,
            None => WebSocketListener::bind(udp)
                .or_else(|error| {
                    if picked {
                        WebSocketListener::bind((udp.ip(), 0).into())
                    } else {
                        Err(error)
                    }
                })
                .context("the WebSocket needs the TCP port of --listen")?,
        };
        Ok(server.with_websocket(listener, self.websocket_url, identity))
    }
}

/// Has `server` present short-lived self-signed certificates while `node` lives.
pub(super) fn renew_certificates(node: &Node, server: &Server) -> anyhow::Result<()> {
    node.spawn(Renewal::start(server.identity(), node.clock.clone())?.run());
    Ok(())
}
