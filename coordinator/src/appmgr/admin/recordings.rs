//! The routes that record worlds. A recording stays in the memory of the space that made it.

use std::{sync::Arc, time::Duration};

use axum::{
    http::header::{CONTENT_LENGTH, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use evershard_cluster::calls::CallError;
use evershard_protocol::{
    ids::WorldId,
    proto::recording::{
        self, ListRecordings, ReadRecording, StartRecording, StopRecording, recording_started,
    },
};
use futures_util::{future::join_all, stream};

use super::handler::*;

const DEFAULT_MAX_BYTES: u64 = 64 << 20;
const LOWEST_MAX_BYTES: u64 = 4 << 10;
/// Starting takes a commit and a load.
const START_TIMEOUT: Duration = Duration::from_secs(30);

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(start_recording))
        .routes(routes!(list_recordings))
        .routes(routes!(stop_recording))
        .routes(routes!(discard_recording))
        .routes(routes!(fetch_recording))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Limit {
    /// The recording ends at this size: from 4 KiB to 1 GiB, and 64 MiB by default.
    max_bytes: Option<u64>,
}

#[derive(Deserialize, IntoParams)]
struct RecordingPath {
    /// WORLD-EPOCH. Except to discard one, a world's id stands for its latest recording.
    id: String,
}

#[derive(Serialize, ToSchema)]
struct Recording {
    /// WORLD-EPOCH
    id: String,
    world: String,
    map: String,
    space: String,
    ticks: u64,
    bytes: u64,
    max_bytes: u64,
    /// Why it ended.
    ended: Option<String>,
}

impl Recording {
    fn new(space: u64, recording: recording::Recording) -> Self {
        Self {
            id: format!("{}-{}", recording.world, recording.epoch),
            world: recording.world.to_string(),
            map: recording.map,
            space: space.to_string(),
            ticks: recording.ticks,
            bytes: recording.bytes,
            max_bytes: recording.max_bytes,
            ended: recording.ended,
        }
    }
}

/// A recording, and the space that has it.
struct Kept {
    space: u64,
    address: String,
    recording: recording::Recording,
}

/// Reloads a world and records it.
#[utoipa::path(post, path = "/worlds/{id}/record", params(WorldPath, Limit),
    responses((status = OK, body = [Recording])))]
async fn start_recording(admin: Admin, id: Path<WorldPath>, max: Query<Limit>) -> Rows<Recording> {
    let max_bytes = max.0.max_bytes.unwrap_or(DEFAULT_MAX_BYTES);
    if max_bytes < LOWEST_MAX_BYTES {
        let why = format!("max_bytes must be {LOWEST_MAX_BYTES} or more");
        return Err(BadRequest(why));
    }
    let world = admin.open_world(&id.0).await?.id;
    let route = admin.located(WorldId(world)).await;
    let route = route.map_err(|error| Unavailable(error.to_string()))?;
    let call = StartRecording {
        world,
        epoch: route.epoch,
        max_bytes,
    };
    let caller = admin.caller.with_timeout(START_TIMEOUT);
    let why = match caller.call_at(&route.address, &call).await?.result {
        Some(recording_started::Result::Recording(recording)) => {
            return rows([Recording::new(route.space, recording)]);
        }
        Some(recording_started::Result::Refusal(why)) => why,
        None => "its space gave no reason".into(),
    };
    Err(Conflict(format!("world {world} cannot be recorded: {why}")))
}

/// Lists the recordings of the spaces that answer.
#[utoipa::path(get, path = "/recordings", responses((status = OK, body = [Recording])))]
async fn list_recordings(admin: Admin) -> Rows<Recording> {
    let all = all(&admin).await.into_iter();
    rows(all.map(|kept| Recording::new(kept.space, kept.recording)))
}

/// Ends a recording.
#[utoipa::path(post, path = "/recordings/{id}/stop", params(RecordingPath),
    responses((status = OK, body = [Recording])))]
async fn stop_recording(admin: Admin, Path(path): Path<RecordingPath>) -> Rows<Recording> {
    end(&admin, &path.id, false).await
}

/// Ends a recording and frees its memory.
#[utoipa::path(delete, path = "/recordings/{id}", params(RecordingPath),
    responses((status = OK, body = [Recording])))]
async fn discard_recording(admin: Admin, Path(path): Path<RecordingPath>) -> Rows<Recording> {
    // Otherwise, repeating the request would take an older recording too.
    if number(&path.id).is_some() {
        let why = "to discard a recording, give its whole id: WORLD-EPOCH";
        return Err(BadRequest(why.into()));
    }
    end(&admin, &path.id, true).await
}

/// Downloads a recording, as far as it has got.
#[utoipa::path(get, path = "/recordings/{id}/file", params(RecordingPath),
    responses((status = OK, content_type = "application/octet-stream")))]
async fn fetch_recording(admin: Admin, path: Path<RecordingPath>) -> Result<Response, ApiError> {
    let kept = Arc::new(find(&admin, &path.0.id).await?);
    let length = kept.recording.bytes;
    let pages = stream::try_unfold(0, move |offset| {
        let (admin, kept) = (admin.clone(), kept.clone());
        async move {
            if offset >= length {
                return Ok(None);
            }
            let read = ReadRecording {
                world: kept.recording.world,
                epoch: kept.recording.epoch,
                offset,
            };
            let mut data = admin.caller.call_at(&kept.address, &read).await?.data;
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
    Ok((headers, axum::body::Body::from_stream(pages)).into_response())
}

async fn end(admin: &Admin, id: &str, discard: bool) -> Rows<Recording> {
    let kept = find(admin, id).await?;
    let call = StopRecording {
        world: kept.recording.world,
        epoch: kept.recording.epoch,
        discard,
    };
    let answer = admin.caller.call_at(&kept.address, &call).await?;
    let ended = answer.recordings.into_iter().next();
    rows([Recording::new(
        kept.space,
        ended.ok_or_else(|| missing(id))?,
    )])
}

/// `id` is `WORLD-EPOCH`, or a world's id for its latest recording.
async fn find(admin: &Admin, id: &str) -> Result<Kept, ApiError> {
    let wanted = match id.split_once('-') {
        Some((world, epoch)) => number(world).zip(number(epoch).map(Some)),
        None => number(id).map(|world| (world, None)),
    };
    let malformed = || BadRequest(format!("{id:?} is not a recording's id, or a world's"));
    let (world, epoch) = wanted.ok_or_else(malformed)?;
    let is_wanted = |Kept { recording, .. }: &Kept| {
        recording.world == world && epoch.is_none_or(|epoch| recording.epoch == epoch)
    };
    (all(admin).await.into_iter().rfind(is_wanted)).ok_or_else(|| missing(id))
}

/// By world and epoch, from the spaces that answer.
async fn all(admin: &Admin) -> Vec<Kept> {
    let spaces = admin.spaces.survey().await.0.into_iter();
    let answering = spaces.filter(|(_, surveyed)| surveyed.reports.is_some());
    let asked = answering.map(|(space, surveyed)| async move {
        let address = surveyed.address;
        let answer = admin.caller.call_at(&address, &ListRecordings {}).await;
        let recordings = answer.unwrap_or_default().recordings.into_iter();
        recordings.map(move |recording| Kept {
            space: space.0,
            address: address.clone(),
            recording,
        })
    });
    let mut all: Vec<Kept> = join_all(asked).await.into_iter().flatten().collect();
    all.sort_by_key(|kept| (kept.recording.world, kept.recording.epoch));
    all
}

fn number(text: &str) -> Option<u64> {
    parse_id("", text).ok()
}

fn missing(id: &str) -> ApiError {
    NotFound(format!("no space that answers has a recording {id}"))
}
