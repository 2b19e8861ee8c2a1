//! The recordings that a space keeps in memory, and the calls that start, stop and read them.

use std::sync::Arc;

use evershard_cluster::calls::Failure;
use evershard_protocol::{
    ids::WorldId,
    proto::recording::{
        ListRecordings, ReadRecording, Recording, RecordingPage, RecordingStarted, Recordings,
        StartRecording, StopRecording, recording_started,
    },
};
use parking_lot::Mutex;
use tracing::info;

use super::{Shared, driver::Command};
use crate::recording::{Recorder, Tape};

/// For all of a space's recordings. One that runs counts with its limit.
const MAX_BYTES: u64 = 1 << 30;
const MAX_RECORDINGS: usize = 64;

/// Nothing leaves it until it is discarded, so a new recording never costs an old one.
#[derive(Default)]
pub(super) struct Shelf(Mutex<Vec<Arc<Tape>>>);

impl Shelf {
    /// Ends the recording of this epoch, if there is one.
    pub fn end(&self, world: u64, epoch: u64, why: &str) {
        self.find(world, epoch).inspect(|tape| tape.end(why));
    }

    fn add(&self, world: u64, max_bytes: u64) -> Result<Arc<Tape>, String> {
        let mut tapes = self.0.lock();
        tapes.retain(|tape| !has_failed(&tape.status()));
        let mut free = MAX_BYTES;
        for status in tapes.iter().map(|tape| tape.status()) {
            free = free.saturating_sub(match status.ended {
                Some(_) => status.bytes,
                None if status.world == world => return Err("it is being recorded already".into()),
                None => status.max_bytes,
            });
        }
        if tapes.len() >= MAX_RECORDINGS {
            return Err(format!(
                "its space keeps {MAX_RECORDINGS} recordings already; discard one"
            ));
        }
        if max_bytes > free {
            return Err(format!(
                "its space has {free} of {MAX_BYTES} bytes left for recordings; discard one, or give a lower limit"
            ));
        }
        let tape = Arc::new(Tape::new(world, max_bytes));
        tapes.push(tape.clone());
        Ok(tape)
    }

    fn find(&self, world: u64, epoch: u64) -> Option<Arc<Tape>> {
        let is_it = |tape: &&Arc<Tape>| {
            let status = tape.status();
            (status.world, status.epoch) == (world, epoch) && status.ticks > 0
        };
        self.0.lock().iter().find(is_it).cloned()
    }
}

fn has_failed(status: &Recording) -> bool {
    status.ticks == 0 && status.ended.is_some()
}

/// Answers `StartRecording`, once the first tick is recorded.
pub(super) async fn start(
    shared: Arc<Shared>,
    call: StartRecording,
) -> Result<RecordingStarted, Failure> {
    let result = match record(&shared, call).await {
        Ok(recording) => recording_started::Result::Recording(recording),
        Err(why) => recording_started::Result::Refusal(why),
    };
    Ok(RecordingStarted {
        result: Some(result),
    })
}

async fn record(shared: &Shared, call: StartRecording) -> Result<Recording, String> {
    if !shared.is_open() {
        return Err("its space is draining".into());
    }
    let world = (shared.world(WorldId(call.world))).filter(|world| world.epoch.0 == call.epoch);
    let world = world.ok_or("the world was stopping, reloading or moving")?;
    let tape = shared.recordings.add(call.world, call.max_bytes)?;
    world.command(Command::Record(Recorder::new(tape.clone())));
    // If its driver has ended, the command goes with the last handle, and that settles the tape.
    drop(world);
    tape.settled().await;
    let status = tape.status();
    if has_failed(&status) {
        return Err(status.ended.unwrap_or_default());
    }
    info!(status.world, status.epoch, "a world is being recorded");
    Ok(status)
}

/// Answers `ListRecordings`.
pub(super) async fn list(shared: Arc<Shared>, _: ListRecordings) -> Result<Recordings, Failure> {
    let tapes = shared.recordings.0.lock();
    let statuses = tapes.iter().map(|tape| tape.status());
    Ok(Recordings {
        recordings: statuses.filter(|status| status.ticks > 0).collect(),
    })
}

/// Answers `StopRecording`.
pub(super) async fn stop(shared: Arc<Shared>, call: StopRecording) -> Result<Recordings, Failure> {
    let Some(tape) = shared.recordings.find(call.world, call.epoch) else {
        return Ok(Recordings::default());
    };
    tape.end("it was stopped");
    if call.discard {
        (shared.recordings.0.lock()).retain(|other| !Arc::ptr_eq(other, &tape));
    }
    Ok(Recordings {
        recordings: vec![tape.status()],
    })
}

/// Answers `ReadRecording`.
pub(super) async fn read(
    shared: Arc<Shared>,
    call: ReadRecording,
) -> Result<RecordingPage, Failure> {
    let tape = shared.recordings.find(call.world, call.epoch);
    let tape = tape.ok_or_else(|| Failure("the recording was discarded".into()))?;
    Ok(RecordingPage {
        data: tape.read(call.offset),
    })
}
