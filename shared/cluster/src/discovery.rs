//! Which gateways a client is sent to, and how that is said over HTTP.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use axum::{
    Json, Router,
    extract::Request,
    http::{
        HeaderValue, StatusCode,
        header::{ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL, ORIGIN, VARY},
    },
    middleware::{Next, from_fn},
    response::{IntoResponse, Response},
    routing::{MethodRouter, get},
};
use evershard_protocol::{
    ids::NodeId,
    proto::{
        login::Gateway,
        node::{Lease, Role},
    },
};
use evershard_transport::Origins;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;
use tracing::debug;

use crate::{directory::DirectoryError, node::Node};

/// About how long a client that was sent to a gateway takes to show in its lease.
const LOAD_LAG: Duration = Duration::from_secs(2);
const ALTERNATIVES: usize = 2;

/// Why there is no gateway to send a client to.
#[derive(Debug, thiserror::Error)]
pub enum DiscoveryError {
    /// None has a lease, or all are draining.
    #[error("no {} gateway is running", .0.name())]
    NoGateway(Role),
    /// Anyone may ask, so the cause stays out of the message.
    #[error("the directory is unavailable")]
    Directory(#[from] DirectoryError),
}

/// Where to send a client.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The one with the least load.
    pub best: Gateway,
    /// The next best. A lease outlives its node by a little, so the best may be dead.
    pub alternatives: Vec<Gateway>,
}

/// Spreads clients over the gateways of one role. Clones count each other's choices.
#[derive(Clone)]
pub struct Gateways {
    node: Node,
    role: Role,
    /// When clients were sent to each. Leases lag, so counting them spreads a burst.
    recent: Arc<Mutex<BTreeMap<NodeId, VecDeque<Instant>>>>,
}

impl Gateways {
    /// Those of `role`, other than `node` itself.
    pub fn new(node: &Node, role: Role) -> Self {
        Self {
            node: node.clone(),
            role,
            recent: Arc::default(),
        }
    }

    /// The leases of those that take clients.
    pub async fn open(&self) -> Result<Vec<Lease>, DirectoryError> {
        let mut leases = self.node.directory.leases(self.role).await?;
        leases.retain(|lease| lease.gateway.is_some() && lease.node != self.node.id().0);
        Ok(leases)
    }

    /// Chooses for one client.
    pub async fn choose(&self) -> Result<Choice, DiscoveryError> {
        let open = self.open().await;
        self.choose_among(&open.inspect_err(|error| debug!(%error, "no gateway was chosen"))?)
    }

    /// Chooses for one client, among what [`Self::open`] gave.
    pub fn choose_among(&self, open: &[Lease]) -> Result<Choice, DiscoveryError> {
        let (mut recent, now) = (self.recent.lock(), Instant::now());
        recent.retain(|_, times| {
            times.drain(..times.partition_point(|&time| time + LOAD_LAG <= now));
            !times.is_empty()
        });
        let mut ranked: Vec<_> = (open.iter())
            .filter_map(|lease| Some((NodeId(lease.node), lease.load, lease.gateway.as_ref()?)))
            .collect();
        ranked.sort_by_key(|(node, load, _)| {
            *load as usize + recent.get(node).map_or(0, VecDeque::len)
        });
        let mut ranked = ranked.into_iter();
        let (node, _, best) = ranked.next().ok_or(DiscoveryError::NoGateway(self.role))?;
        recent.entry(node).or_default().push_back(now);
        let alternatives = ranked.take(ALTERNATIVES).map(|(.., next)| next.clone());
        Ok(Choice {
            best: best.clone(),
            alternatives: alternatives.collect(),
        })
    }

    /// Answers each `GET` with a fresh choice.
    pub fn route(&self) -> MethodRouter {
        let gateways = self.clone();
        get(async move || answer(gateways.choose().await))
    }
}

/// What `GET /login` and `GET /game` say: a choice, or with status 503, why there is none.
pub fn answer(choice: Result<Choice, impl ToString>) -> Response {
    let (status, body) = match choice {
        Ok(Choice { best, alternatives }) => {
            let mut body = describe(&best);
            body["alternatives"] = alternatives.iter().map(describe).collect();
            (StatusCode::OK, body)
        }
        Err(error) => (
            StatusCode::SERVICE_UNAVAILABLE,
            json!({ "error": error.to_string() }),
        ),
    };
    (status, [(CACHE_CONTROL, "no-store")], Json(body)).into_response()
}

/// Lets the pages of `origins` read `GET /login` and `GET /game` of `routes`, and refuses other
/// pages. The rest of `routes` is shared with none.
pub fn share_with(origins: Origins, routes: Router) -> Router {
    routes.layer(from_fn(move |request, next| {
        share(origins.clone(), request, next)
    }))
}

async fn share(origins: Origins, request: Request, next: Next) -> Response {
    if !matches!(request.uri().path(), "/login" | "/game") {
        return next.run(request).await;
    }
    let origin = request.headers().get(ORIGIN).cloned();
    if !origins.admits(origin.as_ref()) {
        let body = Json(json!({ "error": "this page's origin is not allowed" }));
        return (StatusCode::FORBIDDEN, body).into_response();
    }
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    headers.insert(VARY, HeaderValue::from_name(ORIGIN));
    if let Some(origin) = origin {
        headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    }
    response
}

fn describe(gateway: &Gateway) -> Value {
    let hashes: Vec<_> = gateway.certificate_hashes.iter().map(hex::encode).collect();
    let mut described = json!({ "address": gateway.address, "certificate_hashes": hashes });
    if !gateway.websocket.is_empty() {
        described["websocket"] = json!(gateway.websocket);
    }
    described
}
