//! The HTTP side that every server has.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Context;
use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use evershard_cluster::node::Node;
use evershard_transport::TlsAcceptor;
use futures_util::{FutureExt, future::BoxFuture};
use tokio::net::TcpListener;

use crate::cli::log_queue::DROPPED_LINES;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A bound HTTP address.
pub(super) struct Http {
    listener: TcpListener,
    pub address: SocketAddr,
    pub url: String,
    /// With this, the port takes HTTPS as well.
    pub tls: Option<TlsAcceptor>,
}

/// A probe's answer: well, or why not.
pub(super) type Health = Result<(), String>;

/// What `/healthz` and `/readyz` ask.
pub(super) struct Probes {
    alive: Box<dyn Fn() -> Health + Send + Sync>,
    ready: Box<dyn Fn() -> BoxFuture<'static, Health> + Send + Sync>,
}

impl Probes {
    pub fn ready_if<F>(ready: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Health> + Send + 'static,
    {
        Self {
            alive: Box::new(|| Ok(())),
            ready: Box::new(move || ready().boxed()),
        }
    }

    /// For a fault that only a restart mends. A server that is not alive is not ready either.
    pub fn alive_if(self, alive: impl Fn() -> Health + Send + Sync + 'static) -> Self {
        let before = self.alive;
        let alive = Box::new(move || before().and_then(|()| alive()));
        Self { alive, ..self }
    }

    async fn readiness(&self) -> Health {
        (self.alive)()?;
        (self.ready)().await
    }
}

/// Anyone may ask, so the cause is left to the log.
pub(super) fn has_not_failed(node: &Node) -> Health {
    (node.failure()).map_or(Ok(()), |_| Err("a node has failed: see the log".into()))
}

fn answer(health: Health, well: &str) -> (StatusCode, String) {
    match health {
        Ok(()) => (StatusCode::OK, format!("{well}\n")),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
    }
}

impl Http {
    pub async fn bind(address: SocketAddr, advertise: Option<&str>) -> anyhow::Result<Self> {
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot serve HTTP on {address} (see --http)"))?;
        let bound = listener.local_addr()?;
        let url = match advertise {
            Some(host) if host.contains(':') && !host.starts_with('[') => {
                format!("http://[{host}]:{}", bound.port())
            }
            Some(host) => format!("http://{host}:{}", bound.port()),
            None if bound.ip().is_unspecified() => format!("http://localhost:{}", bound.port()),
            None => format!("http://{bound}"),
        };
        Ok(Self {
            listener,
            address: bound,
            url,
            tls: None,
        })
    }

    /// Serves `routes`, the probes and the metrics while `node` lives.
    pub fn serve(self, node: &Node, routes: Router, probes: Probes) {
        let (metrics, help) = (node.metrics.clone(), "Log lines that stderr did not take");
        metrics.register("log_dropped_lines", help, DROPPED_LINES.clone());
        let watched = node.clone();
        let probes = probes.alive_if(move || has_not_failed(&watched));
        let probes = Arc::new(probes);
        let same = probes.clone();
        let routes = routes
            .route("/healthz", get(async move || answer((same.alive)(), "ok")))
            .route(
                "/readyz",
                get(async move || answer(probes.readiness().await, "ready")),
            )
            .route(
                "/metrics",
                get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], metrics.render())),
            );
        node.spawn(super::http_connections::serve(
            self.listener,
            self.tls,
            routes,
        ));
    }
}
