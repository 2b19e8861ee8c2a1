//! `POST /autoscale`, the webhook of an Agones `FleetAutoscaler`.
//!
//! Agones sends no token. So nothing in a request can choose the size, and at most it starts a
//! shrinking that the measured load calls for.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    routing::post,
};
use evershard_protocol::proto::fleet::SizeFleet;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::appmgr::{placement::Placement, spaces::REPORT_TIMEOUT};

/// A request may hold the fleet's annotations, of which Kubernetes allows 256 KiB.
const MAX_BODY_BYTES: usize = 512 << 10;

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    uid: String,
    name: String,
    status: FleetStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FleetStatus {
    replicas: u32,
    ready_replicas: u32,
}

pub fn route(placement: Arc<Placement>, fleet: String) -> Router {
    Router::new()
        .route("/autoscale", post(review))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state((placement, fleet))
}

async fn review(
    State((placement, fleet)): State<(Arc<Placement>, String)>,
    Json(Review { request }): Json<Review>,
) -> Result<Json<Value>, (StatusCode, &'static str)> {
    if request.name != fleet {
        let why = "this appmgr sizes another fleet: see its --fleet";
        return Err((StatusCode::NOT_FOUND, why));
    }
    // One appmgr answers for all, or the fleet would follow each in turn.
    let size = async {
        let (leader, ready) = (placement.leader().await?, request.status.ready_replicas);
        let caller = placement.caller.with_timeout(REPORT_TIMEOUT);
        let size = caller.call_at(&leader.address, &SizeFleet { ready }).await;
        size.ok()?.spaces
    };
    // Given `scale: false`, Agones would set the fleet to the size that it has just now.
    let why = "the load of the spaces is not known just now";
    let replicas = size.await.ok_or((StatusCode::SERVICE_UNAVAILABLE, why))?;
    let scale = replicas != request.status.replicas;
    let response = json!({ "uid": request.uid, "scale": scale, "replicas": replicas });
    Ok(Json(json!({ "response": response })))
}
