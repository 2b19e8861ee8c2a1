//! What the two gateways' processes share: `--listen` is for clients, so links need another port.

use std::net::SocketAddr;

use anyhow::Context;
use clap::Args;
use evershard_protocol::proto::node::Role;
use evershard_transport::{AddressLimits, Origins, Server, SystemSockets};
use tracing::warn;

use super::process::{LinkAddress, Membership, Process};
use crate::serve::{
    browsers::{AllowedOrigins, WebSocketFlags},
    certificate_files::CertificateFlags,
    flags::host_of,
};

#[derive(Args)]
pub(super) struct GatewayFlags {
    #[command(flatten)]
    membership: Membership,
    /// The UDP address for links with other nodes [default: a free port at the IP of --listen]
    #[arg(long, value_parser = crate::serve::address, value_name = "ADDR")]
    node_listen: Option<SocketAddr>,
    /// What other nodes dial to reach --node-listen: HOST or HOST:PORT [default: --node-listen,
    /// or if that is every address, the host of --advertise]
    #[arg(long, value_name = "HOST")]
    node_advertise: Option<String>,
    #[command(flatten)]
    certificate: CertificateFlags,
    #[command(flatten)]
    pages: AllowedOrigins,
    #[command(flatten)]
    fallback: WebSocketFlags,
    /// The TCP address for the WebSocket [default: that of --listen]
    #[arg(long, value_parser = crate::serve::address, value_name = "ADDR")]
    websocket_listen: Option<SocketAddr>,
}

impl GatewayFlags {
    /// The address for clients, if it is not that of `--listen`.
    pub fn advertise(&self) -> Option<String> {
        self.membership.addresses.advertise.clone()
    }

    pub fn origins(&self) -> Origins {
        self.pages.or_loopback()
    }

    /// Joins the cluster, and binds the clients' ports.
    pub async fn bind(
        self,
        role: Role,
        limits: AddressLimits,
    ) -> anyhow::Result<(Process, Server)> {
        let (clients, public) = (self.membership.addresses.listen, self.advertise());
        if public.is_none() && clients.ip().is_unspecified() {
            warn!("without --advertise, clients are sent to this machine's loopback address");
        }
        let listen = self.node_listen.unwrap_or(SocketAddr::new(clients.ip(), 0));
        let public = public.filter(|_| listen.ip().is_unspecified());
        let advertise = (self.node_advertise).or(public.map(|public| host_of(&public).to_owned()));
        let link = LinkAddress { listen, advertise };
        let process = Process::join_at(role, &self.membership, link).await?;
        let server = Server::bind(&SystemSockets, clients, &process.node.random);
        let server = server
            .context("--listen")?
            .allowing(self.pages.or_loopback())
            .limiting(limits);
        let server =
            self.fallback
                .apply(server, clients.port() == 0, self.websocket_listen, None)?;
        self.certificate.apply(&process.node, &server)?;
        Ok((process, server))
    }
}
