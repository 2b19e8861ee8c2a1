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
use evershard_transport::{
    SystemSockets,
    host_port::{HostPort, host_of},
};
use serde_json::json;
use tracing::Instrument;

use crate::{
    cli::output,
    serve::{
        flags::ServerFlags, health::Health, http::Http, signals::Signals, stopping::until_stopped,
    },
};

/// The flags of every process of a cluster.
#[derive(Args)]
pub(super) struct NodeFlags {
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
    pub server: ServerFlags,
}

pub(super) struct Process {
    pub node: Node,
    pub signals: Signals,
    role: Role,
    network: Arc<QuicNetwork>,
}

impl Process {
    /// Binds `--http`, and `--listen` for links from other nodes. It waits for nobody, so processes
    /// can start in any order.
    pub async fn bind(role: Role, flags: &NodeFlags) -> anyhow::Result<(Self, Http)> {
        let signals = Signals::listen()?;
        let secret = ClusterSecret::from_text(flags.secret.as_deref().unwrap_or_default())?;
        let directory = RedisDirectory::new(&flags.redis, &flags.redis_prefix, &secret)?;
        let ServerFlags { http, listen, .. } = flags.server;
        let advertise = match flags.server.advertise.clone() {
            None if listen.ip().is_unspecified() => own_address(listen).await,
            advertise => advertise,
        };
        let http_host = advertise.as_ref().filter(|_| http.ip().is_unspecified());
        let http = Http::bind(http, http_host).await?;
        let alone = Environment::in_process(secret.clone());
        let network = QuicNetwork::bind(&SystemSockets, listen, advertise, &secret, &alone.random);
        let network = Arc::new(network.context("cannot link to other nodes")?);
        let environment = Environment {
            directory: Arc::new(directory),
            network: network.clone(),
            ..alone
        };
        let node = Node::new(role, &environment).with_http(&http.url);
        Ok((
            Self {
                node,
                signals,
                role,
                network,
            },
            http,
        ))
    }

    /// Serves HTTP, and prints the ready line.
    pub fn serve(
        &self,
        http: Http,
        routes: Router,
        health: impl Health + 'static,
        json: bool,
    ) -> anyhow::Result<()> {
        let (role, node, url) = (self.role.name(), self.node.id(), http.url.clone());
        http.serve(&self.node, routes, Arc::new(health));
        let ready = json!({ "event": "ready", "node": node, "url": url });
        output::either(json, ready, format!("{role} {node} is ready at {url}"))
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

/// The address that `$HOSTNAME` resolves to. In a container, that is the container's own.
async fn own_address(listen: SocketAddr) -> Option<HostPort> {
    let name = std::env::var("HOSTNAME").ok()?;
    let mut addresses = tokio::net::lookup_host((name.as_str(), 0)).await.ok()?;
    let suits = |own: &SocketAddr| !own.ip().is_loopback() && (own.is_ipv4() || listen.is_ipv6());
    addresses.find(suits).map(|own| host_of(own.ip()).into())
}
