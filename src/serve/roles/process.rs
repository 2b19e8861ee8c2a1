//! What every role's process does around its role: join the cluster, say so, and stop.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Context;
use axum::Router;
use clap::Args;
use evershard_cluster::{
    directory::RedisDirectory,
    link::QuicNetwork,
    node::{ClusterSecret, Environment, Node},
};
use evershard_protocol::proto::node::Role;
use evershard_transport::SystemSockets;
use serde_json::json;
use tracing::Instrument;

use crate::{
    cli::output,
    serve::{
        flags::{Addresses, AssetsFolder, host_of},
        http::{Http, Probes},
        signals::Signals,
        stopping::until_stopped,
    },
};

#[derive(Args)]
pub(super) struct Membership {
    /// The directory: redis://HOST, rediss://HOST or redis+sentinel://HOST,HOST/MASTER
    #[arg(long, value_name = "URL")]
    redis: String,
    /// What the cluster's keys in Redis start with
    #[arg(long, default_value = "evershard", value_name = "PREFIX")]
    redis_prefix: String,
    /// The cluster's secret, of 32 characters or more. Prefer the variable: others can see a flag
    #[arg(long, value_name = "SECRET")]
    secret: Option<String>,
    #[command(flatten)]
    pub addresses: Addresses,
    #[command(flatten)]
    pub folder: AssetsFolder,
}

/// Where a node's links to others are.
pub(super) struct LinkAddress {
    pub listen: SocketAddr,
    pub advertise: Option<String>,
}

pub(super) struct Process {
    pub node: Node,
    role: Role,
    network: Arc<QuicNetwork>,
    signals: Signals,
    /// Until it is served.
    http: Option<Http>,
}

impl Process {
    /// For a role whose `--listen` is for other nodes.
    pub async fn join(role: Role, membership: &Membership) -> anyhow::Result<Self> {
        let link = LinkAddress {
            listen: membership.addresses.listen,
            advertise: membership.addresses.advertise.clone(),
        };
        Self::join_at(role, membership, link).await
    }

    /// Binds its ports. It waits for nobody, so processes can start in any order.
    pub async fn join_at(
        role: Role,
        membership: &Membership,
        LinkAddress { listen, advertise }: LinkAddress,
    ) -> anyhow::Result<Self> {
        let signals = Signals::listen()?;
        let secret = ClusterSecret::from_text(membership.secret.as_deref().unwrap_or_default())?;
        let directory = RedisDirectory::new(&membership.redis, &membership.redis_prefix, &secret)?;
        let advertise = match advertise {
            None if listen.ip().is_unspecified() => own_address(listen).await,
            advertise => advertise,
        };
        let http = membership.addresses.http;
        let http_host = advertise.as_deref().filter(|_| http.ip().is_unspecified());
        let http = Http::bind(http, http_host.map(host_of)).await?;
        let alone = Environment::in_process(secret.clone());
        let network = QuicNetwork::bind(&SystemSockets, listen, advertise, &secret, &alone.random);
        let network = Arc::new(network.context("cannot link to other nodes")?);
        let environment = Environment {
            directory: Arc::new(directory),
            network: network.clone(),
            ..alone
        };
        Ok(Self {
            node: Node::new(role, &environment).with_http(&http.url),
            role,
            network,
            signals,
            http: Some(http),
        })
    }

    pub fn http(&mut self) -> anyhow::Result<&mut Http> {
        self.http.as_mut().context("HTTP is served already")
    }

    /// Serves HTTP, and prints the ready line.
    pub fn open(&mut self, routes: Router, probes: Probes, json: bool) -> anyhow::Result<()> {
        let http = self.http.take().context("HTTP is served already")?;
        let (url, node) = (http.url.clone(), self.node.id());
        http.serve(&self.node, routes, probes);
        if json {
            output::line(json!({ "event": "ready", "node": node, "url": url }))
        } else {
            output::line(format_args!(
                "{} {node} is ready at {url}",
                self.role.name()
            ))
        }
    }

    /// Ready at a signal to stop. Cancel-safe.
    pub async fn signal(&mut self) {
        self.signals.first().await;
    }

    /// Runs until `ended`, or until a signal or a failure and then the end of `stop`.
    pub async fn run(
        mut self,
        ended: impl Future<Output = ()>,
        stop: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        let stopped = until_stopped(&mut self.signals, self.node.failed(), stop);
        let outcome = tokio::select! {
            biased;
            () = ended => Ok(()),
            outcome = stopped.instrument(self.node.span().clone()) => outcome,
        };
        self.node.kill();
        self.network.close().await;
        outcome
    }
}

/// What the machine's name stands for, as a container's does for its address.
async fn own_address(listen: SocketAddr) -> Option<String> {
    let name = std::env::var("HOSTNAME").ok()?;
    let mut addresses = tokio::net::lookup_host((name.as_str(), 0)).await.ok()?;
    let suits = |own: &SocketAddr| !own.ip().is_loopback() && (own.is_ipv4() || listen.is_ipv6());
    addresses.find(suits).map(|own| own.ip().to_string())
}
