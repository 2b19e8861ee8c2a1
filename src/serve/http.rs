//! The HTTP side that every server has.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Context;
use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use evershard_cluster::node::Node;
use evershard_transport::{
    TlsAcceptor,
    host_port::{Host, HostPort, host_of},
};
use tokio::net::TcpListener;

use super::{health::Health, http_connections};
use crate::cli::log_queue::DROPPED_LINES;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A bound HTTP address.
pub(super) struct Http {
    listener: TcpListener,
    pub address: SocketAddr,
    /// The host of `url`.
    pub host: Host,
    pub url: String,
    /// With this, the port takes HTTPS as well.
    pub tls: Option<TlsAcceptor>,
}

impl Http {
    pub async fn bind(address: SocketAddr, advertise: Option<&HostPort>) -> anyhow::Result<Self> {
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot serve HTTP on {address} (see --http)"))?;
        let bound = listener.local_addr()?;
        let host = match advertise {
            Some(advertised) => advertised.host.clone(),
            None if bound.ip().is_unspecified() => Host::Domain("localhost".into()),
            None => host_of(bound.ip()),
        };
        Ok(Self {
            listener,
            address: bound,
            url: format!("http://{host}:{}", bound.port()),
            host,
            tls: None,
        })
    }

    /// Serves `routes`, the probes and the metrics while `node` lives.
    pub fn serve(self, node: &Node, routes: Router, health: Arc<dyn Health>) {
        let (metrics, help) = (node.metrics.clone(), "Log lines that stderr did not take");
        metrics.register("log_dropped_lines", help, DROPPED_LINES.clone());
        let render_metrics = async move || ([(CONTENT_TYPE, OPEN_METRICS)], metrics.render());
        let probes = Router::new()
            .route("/healthz", get(healthz))
            .route("/readyz", get(readyz))
            .route("/metrics", get(render_metrics))
            .with_state((node.clone(), health));
        node.spawn(http_connections::serve(
            self.listener,
            self.tls,
            routes.merge(probes),
        ));
    }
}

type Probed = State<(Node, Arc<dyn Health>)>;
type ProbeAnswer = Result<&'static str, (StatusCode, String)>;

async fn healthz(State((node, health)): Probed) -> ProbeAnswer {
    health.check_alive(&node).map_err(unavailable)?;
    Ok("ok\n")
}

async fn readyz(State((node, health)): Probed) -> ProbeAnswer {
    health.check_alive(&node).map_err(unavailable)?;
    health.check_ready(&node).await.map_err(unavailable)?;
    Ok("ready\n")
}

fn unavailable(why: anyhow::Error) -> (StatusCode, String) {
    (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n"))
}
