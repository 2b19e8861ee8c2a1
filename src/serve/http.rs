//! The HTTP side that every server has.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::Context;
use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use evershard_shared::node::Metrics;
use futures_util::{FutureExt, future::BoxFuture};
use tokio::net::TcpListener;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A bound HTTP address.
pub(super) struct Http {
    listener: TcpListener,
    pub address: SocketAddr,
    pub url: String,
}

/// What `/readyz` says.
#[derive(Clone)]
pub(super) struct Readiness(Arc<AtomicBool>);

impl Readiness {
    pub fn set(&self, ready: bool) {
        self.0.store(ready, Ordering::Relaxed);
    }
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
        let alive = Box::new(alive);
        Self { alive, ..self }
    }

    async fn readiness(&self) -> Health {
        (self.alive)()?;
        (self.ready)().await
    }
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
        })
    }

    /// Serves `routes`, the probes and the metrics until the process ends. It starts out ready.
    pub fn serve(self, routes: Router, metrics: Metrics) -> Readiness {
        let readiness = Readiness(Arc::new(AtomicBool::new(true)));
        let ready = readiness.0.clone();
        let probes = Probes::ready_if(move || {
            let ready = ready.load(Ordering::Relaxed).then_some(());
            std::future::ready(ready.ok_or_else(|| "not ready".into()))
        });
        self.serve_probed(routes, metrics, probes);
        readiness
    }

    /// The same, for a server that works out its answers when it is asked.
    pub fn serve_probed(self, routes: Router, metrics: Metrics, probes: Probes) {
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
        tokio::spawn(super::http_connections::serve(self.listener, routes));
    }
}
