//! What the two gateways' processes share: `--listen` is for clients, so links need another port.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Context;
use clap::Args;
use evershard_protocol::proto::node::Role;
use evershard_transport::{Renewal, Server, SystemSockets, host_port::HostPort};
use tracing::warn;

use super::process::{NodeFlags, Process};
use crate::serve::{
    certificate_files::CertificateFiles,
    clients::{ClientFlags, WebSocketPort},
    flags::address,
    http::Http,
};

#[derive(Args)]
pub(super) struct GatewayFlags {
    #[command(flatten)]
    node: NodeFlags,
    /// The UDP address for links with other nodes [default: a free port at the IP of --listen]
    #[arg(long, value_parser = address, value_name = "ADDR")]
    node_listen: Option<SocketAddr>,
    /// What other nodes dial to reach --node-listen: HOST or HOST:PORT [default: --node-listen,
    /// or if that is every address, the host of --advertise]
    #[arg(long, value_name = "HOST")]
    node_advertise: Option<HostPort>,
    /// The certificate chain, in PEM; reloaded when it changes [default: self-signed ones, renewed
    /// every six days]
    #[arg(long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    #[command(flatten)]
    pub clients: ClientFlags,
    /// The TCP address for the WebSocket [default: that of --listen]
    #[arg(long, value_parser = address, value_name = "ADDR")]
    websocket_listen: Option<SocketAddr>,
    /// The address for clients that a fleet manager has given it. Other nodes cannot use it.
    #[arg(skip)]
    pub assigned: Option<HostPort>,
}

impl GatewayFlags {
    /// What clients dial, if not `--listen`.
    pub fn public(&self) -> Option<HostPort> {
        (self.node.server.advertise.clone()).or(self.assigned.clone())
    }

    /// Sets the two settings whose flags both gateways share.
    pub fn fill_in(&self, advertise: &mut Option<HostPort>, max_connections: &mut usize) {
        *advertise = self.public();
        *max_connections = self.clients.max_connections.unwrap_or(*max_connections);
    }

    /// Binds the ports for nodes, for HTTP and for clients.
    pub async fn bind(mut self, role: Role) -> anyhow::Result<(Process, Http, Server)> {
        let (public, flags) = (self.public(), &mut self.node.server);
        let listen = flags.listen;
        if public.is_none() && listen.ip().is_unspecified() {
            warn!("without --advertise, clients are sent to this machine's loopback address");
        }
        let public_address = match &public {
            Some(public) => format!("{}:{}", public.host, public.port.unwrap_or(listen.port())),
            None => listen.to_string(),
        };
        flags.listen = self.node_listen.unwrap_or(SocketAddr::new(listen.ip(), 0));
        let own = (flags.advertise.take()).filter(|_| flags.listen.ip().is_unspecified());
        flags.advertise = (self.node_advertise).or(own.map(|it| it.host.into()));
        let (process, http) = Process::bind(role, &self.node).await?;

        let (node, origins) = (&process.node, self.clients.origins.or_loopback());
        // Gateways that take any free port would share a key, and no successor has their port.
        let reset_key = (listen.port() != 0).then(|| node.secret.reset_key(&public_address));
        let server = Server::bind_resetting(&SystemSockets, listen, &node.random, reset_key);
        let server = server.context("--listen")?;
        let port = (self.websocket_listen).map_or(WebSocketPort::Beside(listen), WebSocketPort::At);
        let server = self.clients.apply(server, origins, port, None)?;
        match CertificateFiles::open(self.cert, self.key, "--cert and --key")? {
            Some((files, certificate)) => {
                server.identity().set(certificate);
                files.follow(node, server.identity());
            }
            None => node.spawn(Renewal::start(server.identity(), node.clock.clone())?.run()),
        }
        Ok((process, http, server))
    }
}
