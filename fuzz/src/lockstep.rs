//! What a lockstep client reads from a world.

use bytes::Bytes;
use evershard_protocol::{
    lockstep::{Follower, Inbox, Step, proto::*},
    wire::Event,
};
use prost::{Message, Name};

use crate::{
    Target, damage,
    harness::Checksum,
    playthrough,
    steps::{self, step},
};

/// The kind of a step picks one of the world's RPCs, or else submits an input.
pub const LOCKSTEP: Target = Target {
    check,
    seeds,
    damage: damage::script,
};

const RPCS: [&str; 6] = [
    LockstepSync::NAME,
    LockstepFrames::NAME,
    LockstepBacklog::NAME,
    LockstepResync::NAME,
    LockstepSnapshotWanted::NAME,
    LockstepDesync::NAME,
];
const SUBMIT: u8 = RPCS.len() as u8;
/// What an unreliable call may have.
const MAX_REPORT_BYTES: usize = 1000;

fn check(input: &[u8]) -> bool {
    let (mut inbox, mut follower) = (Inbox::default(), Follower::<Checksum>::default());
    inbox.set_open(true);
    follower.read(&mut inbox);
    let (mut last_frame, mut has_run) = (None, false);
    for (kind, bytes) in steps::read(input) {
        match RPCS.get(usize::from(kind)) {
            Some(name) => assert!(inbox.offer(&Event::Rpc {
                name: format!("{}.{name}", LockstepSync::PACKAGE),
                payload: Bytes::copy_from_slice(bytes),
                entity: None,
                tick: 0,
            })),
            None => _ = follower.submit(bytes),
        }
        follower.read(&mut inbox);
        while let Some(step) = follower.step() {
            match step {
                Step::Resynced { frame, .. } => last_frame = Some(frame),
                Step::Ran { frame, .. } => {
                    assert_eq!(last_frame.replace(frame), Some(frame - 1));
                    has_run = true;
                }
                _ => {}
            }
        }
        while let Some((name, payload)) = follower.poll_call() {
            assert!(name != LockstepReport::full_name() || payload.len() <= MAX_REPORT_BYTES);
        }
    }
    has_run
}

fn seeds() -> Vec<Vec<u8>> {
    let as_steps = |event: &Event| {
        let Event::Rpc { name, payload, .. } = event else {
            return None;
        };
        let kind = RPCS.iter().position(|rpc| name.ends_with(rpc))?;
        Some([step(kind as u8, payload), step(SUBMIT, b"left")])
    };
    let desync = LockstepDesync {
        frame: 9,
        odd: vec![1],
        outvoted: true,
    };
    let plays = playthrough::all();
    let matches = plays.iter().filter_map(|play| {
        let mut steps = Vec::from_iter(play.client().events.iter().filter_map(as_steps).flatten());
        steps.first()?;
        steps.push(step(SUBMIT - 1, &desync.encode_to_vec()));
        Some(steps)
    });
    // Alone, the first message takes all the damage.
    let whole_and_first = matches.flat_map(|steps| [steps::join(&steps), steps::join(&steps[..1])]);
    whole_and_first.collect()
}
