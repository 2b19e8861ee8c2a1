//! The recordings that a space keeps in memory, and the calls that start, stop and read them.

use std::{future::ready, sync::Arc};

use evershard_cluster::calls::{Failure, Router};
use evershard_protocol::proto::recording::{
    ListRecordings, ReadRecording, Recording, RecordingPage, RecordingStarted, Recordings,
    StartRecording, StopRecording, recording_started::Result as Started,
};
use evershard_space::Space;
use parking_lot::Mutex;
use tracing::info;

use super::{buffer::Buffer, recorder::Recorder};
use crate::prelude::*;

/// For all of a space's recordings. One that runs counts with its limit.
const MAX_BYTES: u64 = 1 << 30;
const MAX_RECORDINGS: usize = 64;

/// Nothing leaves it until it is discarded, so a new recording never costs an old one.
#[derive(Default)]
struct Kept(Mutex<Vec<Arc<Buffer>>>);

impl Kept {
    fn add(&self, world: u64, max_bytes: u64) -> Result<Arc<Buffer>, Rejection> {
        let mut buffers = self.0.lock();
        buffers.retain(|buffer| !has_failed(&buffer.status()));
        let mut free = MAX_BYTES;
        for status in buffers.iter().map(|buffer| buffer.status()) {
            free = free.saturating_sub(match status.ended {
                Some(_) => status.bytes,
                None if status.world == world => return Err("it is being recorded already".into()),
                None => status.max_bytes,
            });
        }
        if buffers.len() >= MAX_RECORDINGS {
            return Err(Rejection(format!(
                "its space keeps {MAX_RECORDINGS} recordings already; discard one"
            )));
        }
        if max_bytes > free {
            return Err(Rejection(format!(
                "its space has {free} of {MAX_BYTES} bytes left for recordings; discard one, or give a lower limit"
            )));
        }
        let buffer = Arc::new(Buffer::new(world, max_bytes));
        buffers.push(buffer.clone());
        Ok(buffer)
    }

    fn find(&self, world: u64, epoch: u64) -> Option<Arc<Buffer>> {
        let is_it = |buffer: &&Arc<Buffer>| {
            let status = buffer.status();
            (status.world, status.epoch) == (world, epoch) && status.ticks > 0
        };
        self.0.lock().iter().find(is_it).cloned()
    }

    /// Returns once the first tick is recorded.
    async fn start(&self, space: Space, call: StartRecording) -> Result<Recording, Rejection> {
        if space.is_draining() {
            return Err("its space is draining".into());
        }
        let buffer = self.add(call.world, call.max_bytes)?;
        space.reload_monitored(call.world, call.epoch, Recorder::new(buffer.clone()));
        buffer.settled().await;
        let status = buffer.status();
        if has_failed(&status) {
            return Err(status.ended.unwrap_or_default().into());
        }
        info!(status.world, status.epoch, "a world is being recorded");
        Ok(status)
    }

    fn list(&self) -> Recordings {
        let mut recordings = Vec::from_iter(self.0.lock().iter().map(|it| it.status()));
        recordings.retain(|status| status.ticks > 0);
        Recordings { recordings }
    }

    fn stop(&self, call: StopRecording) -> Recordings {
        let Some(buffer) = self.find(call.world, call.epoch) else {
            return Recordings::default();
        };
        buffer.end("it was stopped");
        (self.0.lock()).retain(|other| !call.discard || !Arc::ptr_eq(other, &buffer));
        let recordings = vec![buffer.status()];
        Recordings { recordings }
    }

    fn read(&self, call: ReadRecording) -> Result<RecordingPage, Failure> {
        let buffer = self.find(call.world, call.epoch);
        let buffer = buffer.ok_or_else(|| Failure("the recording was discarded".into()))?;
        let data = buffer.read(call.offset);
        Ok(RecordingPage { data })
    }
}

fn has_failed(status: &Recording) -> bool {
    status.ticks == 0 && status.ended.is_some()
}

pub(super) fn route(router: Router, space: &Space) -> Router {
    let (kept, space) = (Arc::<Kept>::default(), space.clone());
    let (listed, stopped, read) = (kept.clone(), kept.clone(), kept.clone());
    let start = move |call| {
        let (kept, space) = (kept.clone(), space.clone());
        async move {
            let started = kept.start(space, call).await;
            let result =
                Some(started.map_or_else(|why| Started::Refusal(why.0), Started::Recording));
            Ok(RecordingStarted { result })
        }
    };
    router
        .on(start)
        .on(move |_: ListRecordings| ready(Ok(listed.list())))
        .on(move |call| ready(Ok(stopped.stop(call))))
        .on(move |call| ready(read.read(call)))
}
