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
use tokio::net::TcpListener;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A bound HTTP address.
pub(super) struct Http {
    listener: TcpListener,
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
        Ok(Self { listener, url })
    }

    /// Serves `routes`, the probes and the metrics until the process ends. It starts out ready.
    pub fn serve(self, routes: Router, metrics: Metrics) -> Readiness {
        let readiness = Readiness(Arc::new(AtomicBool::new(true)));
        let ready = readiness.0.clone();
        let routes = routes
            .route("/healthz", get(async || "ok\n"))
            .route(
                "/readyz",
                get(async move || match ready.load(Ordering::Relaxed) {
                    true => (StatusCode::OK, "ready\n"),
                    false => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
                }),
            )
            .route(
                "/metrics",
                get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], metrics.render())),
            );
        tokio::spawn(axum::serve(self.listener, routes).into_future());
        readiness
    }
}
