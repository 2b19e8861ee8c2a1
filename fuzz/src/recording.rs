//! A recording, read and replayed.

use evershard_kernel::{Halt, Input};
use evershard_plugins::recording::{Replay, Step};
use evershard_protocol::proto::{
    recording,
    recording::{Frame, FromGateway, Start, Tick, frame, input},
};
use evershard_space::GameSpec;
use prost::Message;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Target, damage,
    harness::{self, GAMES},
    playthrough::{self, Playthrough},
    steps::{self, step},
};

/// The steps make up the file.
pub const RECORDING: Target = Target {
    check,
    seeds,
    damage: damage::script,
};

/// A frame, which is given its length and checksum. Any other step is bytes of the file.
const FRAME: u8 = 0;
const BYTES: u8 = 1;
const HEADER_BYTES: usize = 12;
const RELEASED: &[u8] = include_bytes!("../../tests/fixtures/v1/harbor.recording");

fn check(input: &[u8]) -> bool {
    let mut file = Vec::new();
    for (kind, bytes) in steps::read(input) {
        if kind == FRAME {
            file.extend((bytes.len() as u32).to_le_bytes());
            file.extend((xxh3_64(bytes) as u32).to_le_bytes());
        }
        file.extend(bytes);
    }
    let Ok(mut replay) = Replay::open(&GAMES[0], &file[..]) else {
        return false;
    };
    while let Ok(step) = replay.step() {
        let Step::Ticked { halt, .. } = step else {
            return replay.state()["tick"] == replay.tick();
        };
        assert!(!matches!(halt, Some(Halt::Panicked(_))), "{halt:?}");
    }
    false
}

fn seeds() -> Vec<Vec<u8>> {
    let (header, mut rest) = RELEASED.split_at(HEADER_BYTES);
    let released = std::iter::from_fn(|| {
        let length = u32::from_le_bytes(*rest.split_off(..8)?.first_chunk()?);
        Some(rest.split_off(..length as usize)?.to_vec())
    });
    let played = playthrough::all().into_iter().filter(|play| play.game == 0);
    let recordings = played.map(frames_of).chain([released.collect()]);
    let as_steps = |frames: Vec<Vec<u8>>| {
        let frames = frames.iter().map(|frame| step(FRAME, frame));
        steps::join(&Vec::from_iter(
            [step(BYTES, header)].into_iter().chain(frames),
        ))
    };
    recordings.map(as_steps).collect()
}

/// Without hashes, which a replay only compares.
fn frames_of(play: Playthrough) -> Vec<Vec<u8>> {
    let start = frame::Kind::Start(Start {
        loaded: Some(harness::loaded()),
        seed: harness::SEED,
        tick_hz: GameSpec::TICK_HZ,
        ..Start::default()
    });
    let recorded = |input| recording::Input {
        kind: Some(match input {
            Input::Session(gateway, event) => input::Kind::Session(FromGateway {
                gateway: gateway.0,
                event: Some(event),
            }),
            Input::Committed(answer) => input::Kind::Committed(answer),
            other => unreachable!("the harness does not send {other:?}"),
        }),
    };
    let ticks = play.harness.inboxes.into_iter().map(|inbox| {
        frame::Kind::Tick(Tick {
            inbox: inbox.into_iter().map(recorded).collect(),
            ..Tick::default()
        })
    });
    let kinds = [start].into_iter().chain(ticks);
    kinds
        .map(|kind| Frame { kind: Some(kind) }.encode_to_vec())
        .collect()
}
