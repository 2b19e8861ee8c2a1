//! The routes that record worlds. A recording stays in the memory of the space that made it.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    body::Body,
    extract::{
        Path, Query, State,
        rejection::{PathRejection, QueryRejection},
    },
    http::{
        StatusCode,
        header::{CONTENT_LENGTH, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
};
use evershard_cluster::calls::CallError;
use evershard_protocol::{
    ids::{NodeId, WorldId},
    proto::recording::{
        ListRecordings, ReadRecording, Recording, StartRecording, StopRecording, recording_started,
    },
};
use futures_util::{future::join_all, stream};
use serde::{Deserialize, Serialize};

use super::{Admin, ApiError, listings::Listing};

const DEFAULT_MAX_BYTES: u64 = 64 << 20;
const LOWEST_MAX_BYTES: u64 = 4 << 10;
/// For a commit and a load.
const START_TIMEOUT: Duration = Duration::from_secs(30);

type Id = Result<Path<String>, PathRejection>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    max_bytes: Option<u64>,
}

#[derive(Serialize)]
pub struct RecordingRow {
    id: String,
    world: WorldId,
    map: String,
    space: NodeId,
    ticks: u64,
    bytes: u64,
    max_bytes: u64,
    ended: Option<String>,
}

impl RecordingRow {
    fn new(space: NodeId, recording: Recording) -> Self {
        Self {
            id: format!("{}-{}", recording.world, recording.epoch),
            world: WorldId(recording.world),
            map: recording.map,
            space,
            ticks: recording.ticks,
            bytes: recording.bytes,
            max_bytes: recording.max_bytes,
            ended: recording.ended,
        }
    }
}

/// A recording, and who has it.
struct Kept {
    space: NodeId,
    address: String,
    recording: Recording,
}

pub async fn start(
    State(admin): State<Arc<Admin>>,
    world: Id,
    limit: Result<Query<Limit>, QueryRejection>,
) -> Listing<RecordingRow> {
    let world = world?.0;
    let malformed = || ApiError::bad_request(format!("{world:?} is not a world id"));
    let world = WorldId(number(&world).ok_or_else(malformed)?);
    let max_bytes = limit?.max_bytes.unwrap_or(DEFAULT_MAX_BYTES);
    if max_bytes < LOWEST_MAX_BYTES {
        return Err(ApiError::bad_request(format!(
            "max_bytes must be {LOWEST_MAX_BYTES} or more"
        )));
    }
    if admin.placement.row(world).await?.is_none() {
        let why = format!("there is no open world {world}");
        return Err(ApiError::new(StatusCode::NOT_FOUND, why));
    }
    let route = admin.placement.located(world).await;
    let route = route.map_err(|error| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, error))?;
    let call = StartRecording {
        world: world.0,
        epoch: route.epoch,
        max_bytes,
    };
    let caller = admin.placement.caller.with_timeout(START_TIMEOUT);
    let why = match caller.call_at(&route.address, &call).await?.result {
        Some(recording_started::Result::Recording(recording)) => {
            return Ok(Json(vec![RecordingRow::new(
                NodeId(route.space),
                recording,
            )]));
        }
        Some(recording_started::Result::Refusal(why)) => why,
        None => "its space gave no reason".into(),
    };
    let why = format!("world {world} cannot be recorded: {why}");
    Err(ApiError::new(StatusCode::CONFLICT, why))
}

pub async fn list(State(admin): State<Arc<Admin>>) -> Listing<RecordingRow> {
    let all = all(&admin).await.into_iter();
    let rows = all.map(|kept| RecordingRow::new(kept.space, kept.recording));
    Ok(Json(rows.collect()))
}

pub async fn stop(State(admin): State<Arc<Admin>>, id: Id) -> Listing<RecordingRow> {
    end(&admin, &id?.0, false).await
}

pub async fn discard(State(admin): State<Arc<Admin>>, id: Id) -> Listing<RecordingRow> {
    let id = id?.0;
    // Otherwise, repeating the request would take an older recording too.
    if number(&id).is_some() {
        let why = "to discard a recording, give its whole id: WORLD-EPOCH";
        return Err(ApiError::bad_request(why));
    }
    end(&admin, &id, true).await
}

/// Streams the bytes that it has now, a page at a time.
pub async fn file(State(admin): State<Arc<Admin>>, id: Id) -> Result<Response, ApiError> {
    let kept = Arc::new(find(&admin, &id?.0).await?);
    let Recording {
        world,
        epoch,
        bytes: length,
        ..
    } = kept.recording;
    let pages = stream::try_unfold(0, move |offset| {
        let (admin, kept) = (admin.clone(), kept.clone());
        async move {
            if offset >= length {
                return Ok(None);
            }
            let read = ReadRecording {
                world,
                epoch,
                offset,
            };
            let mut data = (admin.placement.caller.call_at(&kept.address, &read).await)?.data;
            data.truncate(usize::try_from(length - offset).unwrap_or(usize::MAX));
            if data.is_empty() {
                return Err(CallError::Failed("the recording has shrunk".into()));
            }
            let next = offset + data.len() as u64;
            Ok(Some((data, next)))
        }
    });
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_LENGTH, length.to_string()),
    ];
    Ok((headers, Body::from_stream(pages)).into_response())
}

async fn end(admin: &Admin, id: &str, discard: bool) -> Listing<RecordingRow> {
    let kept = find(admin, id).await?;
    let call = StopRecording {
        world: kept.recording.world,
        epoch: kept.recording.epoch,
        discard,
    };
    let answer = admin.placement.caller.call_at(&kept.address, &call).await?;
    let recording = answer
        .recordings
        .into_iter()
        .next()
        .ok_or_else(|| missing(id))?;
    Ok(Json(vec![RecordingRow::new(kept.space, recording)]))
}

/// `id` is `WORLD-EPOCH`, or a world's id for its latest recording.
async fn find(admin: &Admin, id: &str) -> Result<Kept, ApiError> {
    let wanted = match id.split_once('-') {
        Some((world, epoch)) => number(world).zip(number(epoch).map(Some)),
        None => number(id).map(|world| (world, None)),
    };
    let malformed =
        || ApiError::bad_request(format!("{id:?} is not a recording's id, or a world's"));
    let (world, epoch) = wanted.ok_or_else(malformed)?;
    let is_wanted = |Kept { recording, .. }: &Kept| {
        recording.world == world && epoch.is_none_or(|epoch| recording.epoch == epoch)
    };
    (all(admin).await.into_iter().rfind(is_wanted)).ok_or_else(|| missing(id))
}

/// By world and epoch, from the spaces that answer.
async fn all(admin: &Admin) -> Vec<Kept> {
    let spaces = admin.placement.spaces.survey().await.0.into_iter();
    let answering = spaces.filter(|(_, surveyed)| surveyed.reports.is_some());
    let asked = answering.map(|(space, surveyed)| async move {
        let address = surveyed.address;
        let answer = admin
            .placement
            .caller
            .call_at(&address, &ListRecordings {})
            .await;
        let recordings = answer.unwrap_or_default().recordings.into_iter();
        recordings.map(move |recording| Kept {
            space,
            address: address.clone(),
            recording,
        })
    });
    let mut all: Vec<Kept> = join_all(asked).await.into_iter().flatten().collect();
    all.sort_by_key(|kept| (kept.recording.world, kept.recording.epoch));
    all
}

/// An id or an epoch, both of which the store keeps in 63 bits.
fn number(text: &str) -> Option<u64> {
    text.parse::<i64>()
        .ok()
        .filter(|&number| number > 0)
        .map(i64::unsigned_abs)
}

fn missing(id: &str) -> ApiError {
    let why = format!("no space that answers has a recording {id}");
    ApiError::new(StatusCode::NOT_FOUND, why)
}
