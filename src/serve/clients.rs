//! How a gateway's port takes clients: from which web pages, by WebSocket or not, and how many.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Context;
use clap::{ArgAction, Args};
use evershard_cluster::settings::count;
use evershard_protocol::proto::node::Role;
use evershard_transport::{
    AddressLimits, AddressRange, Identity, Origin, Origins, Server, WebSocketListener,
    WebSocketUrl, host_port::host_of,
};

use super::http::Http;

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

#[derive(Args, Clone)]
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

    /// Together with the pages that this process serves at `http`, under any name of its own.
    pub fn and_own(&self, http: &Http, listen: SocketAddr) -> Origins {
        let (named, listening) = (http.host.to_string(), host_of(listen.ip()).to_string());
        let hosts = [&LOOPBACK[..], &[&named, &listening]].concat();
        let own = pages_at(&hosts, &http.address.port().to_string()).into_iter();
        Origins::new(own.chain(self.allowed_origins.clone()))
    }
}

fn pages_at(hosts: &[&str], port: &str) -> Vec<Origin> {
    let at = |host| ["http", "https"].map(|scheme| format!("{scheme}://{host}:{port}"));
    let pages = hosts.iter().flat_map(at);
    pages.filter_map(|page| page.parse().ok()).collect()
}

/// The flags that a login and a game gateway both have.
#[derive(Args, Clone)]
pub(super) struct ClientFlags {
    #[command(flatten)]
    pub origins: AllowedOrigins,
    /// Whether clients whose UDP is blocked may use a WebSocket
    #[arg(long, default_value = "true", action = ArgAction::Set, value_name = "BOOL")]
    websocket: bool,
    /// The wss:// URL of a TLS proxy that leads to this gateway's WebSocket [default: its own
    /// port, with TLS unless that is on loopback]
    #[arg(long, value_name = "URL")]
    websocket_url: Option<WebSocketUrl>,
    /// The most connections to one gateway [default: 10000 to a login, 20000 to a game]
    #[arg(long, value_parser = count::<usize>(), value_name = "N", help_heading = "Limits")]
    pub max_connections: Option<usize>,
    /// The most connections from one address
    #[arg(long, default_value_t = AddressLimits::default().connections, value_parser = count::<usize>(), value_name = "N", help_heading = "Limits")]
    connections_per_address: usize,
    /// The most handshakes that one address may have under way
    #[arg(long, default_value_t = AddressLimits::default().handshakes, value_parser = count::<usize>(), value_name = "N", help_heading = "Limits")]
    handshakes_per_address: usize,
    /// Addresses and ranges, joined by commas, that no limit on an address applies to, besides
    /// loopback
    #[arg(
        long,
        value_delimiter = ',',
        value_name = "RANGES",
        help_heading = "Limits"
    )]
    exempt_addresses: Vec<AddressRange>,
    /// Addresses and ranges of the proxies, besides loopback, that may connect without TLS, and
    /// whose X-Forwarded-For names a WebSocket's client
    #[arg(
        long,
        value_delimiter = ',',
        value_name = "RANGES",
        help_heading = "Limits"
    )]
    pub trusted_proxies: Vec<AddressRange>,
}

/// Where a gateway takes WebSockets.
pub(super) enum WebSocketPort {
    At(SocketAddr),
    /// The TCP port with the number of the UDP port that was asked for here. If that was 0, so
    /// that the system picked it, any free TCP port will do.
    Beside(SocketAddr),
}

impl ClientFlags {
    /// The flags for one of the two gateways of a process. A proxy tells them apart by their paths.
    pub fn for_role(&self, role: Role) -> anyhow::Result<Self> {
        let below = |url: &WebSocketUrl| {
            format!("{}/{}", url.to_string().trim_end_matches('/'), role.name()).parse()
        };
        Ok(Self {
            websocket_url: self.websocket_url.as_ref().map(below).transpose()?,
            ..self.clone()
        })
    }

    /// Applies the limits to `server`, and opens its WebSocket. That presents `identity`, or else
    /// the certificate of the server's QUIC.
    pub fn apply(
        self,
        server: Server,
        origins: Origins,
        port: WebSocketPort,
        identity: Option<Arc<Identity>>,
    ) -> anyhow::Result<Server> {
        let server = server.allowing(origins).limiting(AddressLimits {
            exempt: self.exempt_addresses,
            proxies: self.trusted_proxies,
            connections: self.connections_per_address,
            handshakes: self.handshakes_per_address,
        });
        if !self.websocket {
            return Ok(server);
        }
        let listener = match port {
            WebSocketPort::At(address) => {
                WebSocketListener::bind(address).context("--websocket-listen")?
            }
            WebSocketPort::Beside(asked) => match WebSocketListener::bind(server.local_address()) {
                Err(_) if asked.port() == 0 => WebSocketListener::bind(asked),
                bound => bound,
            }
            .context("the WebSocket needs the TCP port of --listen")?,
        };
        Ok(server.with_websocket(listener, self.websocket_url, identity))
    }
}
