//! Files that are cut short, damaged, newer, or made to do harm.

use evershard_protocol::proto::{
    recording,
    recording::{Frame, Start, Tick, frame},
};
use prost::Message;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

fn bodies(bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut reader = FrameReader::new(bytes).unwrap();
    let kinds = std::iter::from_fn(|| reader.next().unwrap());
    kinds.map(body_of).collect()
}

fn body_of(kind: frame::Kind) -> Vec<u8> {
    Frame { kind: Some(kind) }.encode_to_vec()
}

/// With the right checksums, whatever the bodies are.
fn file_of(bodies: &[Vec<u8>]) -> Vec<u8> {
    (header().into_iter())
        .chain(bodies.iter().flat_map(|body| enclose(body)))
        .collect()
}

#[track_caller]
fn assert_refused(bytes: &[u8], cause: &str) {
    let error = replay(&plain_game(), bytes).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn a_file_replays_every_whole_tick_wherever_it_is_cut() {
    let bytes = record(&plain_game(), 4);
    let bodies = bodies(&bytes);
    assert_refused(
        &bytes[..file_of(&bodies[..1]).len() - 1],
        "cut short before its first tick",
    );
    for ticks in 0..=4 {
        let [from, to] = [1, 2].map(|more| file_of(&bodies[..ticks + more]).len());
        // Between frames, within the length, before the body, and within it.
        for cut in [from, from + 2, from + 8, to - 1] {
            let verdict = replay(&plain_game(), &bytes[..cut]).unwrap();
            assert_eq!(verdict, Verdict::Truncated(ticks as u64), "cut at {cut}");
        }
    }
}

#[test]
fn a_world_that_is_larger_than_a_frame_is_recorded_and_replayed() {
    use evershard_protocol::proto::store::{EntitySections, Section};

    let sections = vec![Section {
        name: "of a plugin that is away".into(),
        version: 1,
        data: vec![7; 2 << 20].into(),
    }];
    let ids = 100..=100 + (MAX_FRAME_BYTES >> 21) as u64;
    let entities = ids.map(|entity| EntitySections {
        entity,
        sections: sections.clone(),
    });
    let mut live = Live::start_with(&plain_game(), NO_LIMIT, entities.collect());
    let bytes = live.run(2).stop();
    assert!(bytes.len() > MAX_FRAME_BYTES);
    let verdict = replay(&plain_game(), &bytes).unwrap();
    assert_eq!(verdict, Verdict::Ended(2, "stopped".into()));
}

#[test]
fn another_version_or_another_file_is_refused_as_such() {
    let mut newer = record(&plain_game(), 1);
    newer[8..12].copy_from_slice(&(VERSION + 1).to_le_bytes());
    assert_refused(&newer, &format!("has format version {}", VERSION + 1));
    assert_refused(b"name,kind\nharbor,public\n", "not a recording");
    assert_refused(b"", "not a recording");
}

#[test]
fn a_flipped_bit_is_damage_and_not_a_divergence() {
    let mut bytes = record(&plain_game(), 4);
    let third_tick = file_of(&bodies(&bytes)[..3]).len();
    bytes[third_tick + 20] ^= 1;
    assert_refused(&bytes, &format!("damaged at byte {third_tick}"));
}

#[test]
fn frames_that_would_exhaust_memory_or_divide_by_zero_are_refused() {
    assert_refused(
        &[header(), vec![0xff; 8]].concat(),
        "claims 4294967295 bytes",
    );

    let flood = frame::Kind::Tick(Tick {
        inbox: vec![recording::Input::default(); MAX_FRAME_MESSAGES + 1],
        ..Tick::default()
    });
    assert_refused(&file_of(&[body_of(flood)]), "over 1048576 messages");

    let timeless = frame::Kind::Start(Start::default());
    assert_refused(&file_of(&[body_of(timeless)]), "the tick rate is 0");
}

#[test]
fn no_mutation_of_a_recording_panics_its_reader() {
    let game = plain_game();
    let original = bodies(&record(&game, 3));
    let (mut refused, mut replayed) = (0, 0);
    for seed in 0..400 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let mut bodies = original.clone();
        for _ in 0..random.random_range(1..4) {
            let [one, other] = [(); 2].map(|()| random.random_range(0..bodies.len()));
            match random.random_range(0..8) {
                0 => bodies.swap(one, other),
                1 => bodies.insert(one, bodies[other].clone()),
                _ => mutate(&mut bodies[one], random),
            }
        }
        // Mostly beneath the checksums, which would otherwise catch everything.
        let mut bytes = file_of(&bodies);
        if seed % 8 == 0 {
            mutate(&mut bytes, random);
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let mut replay = Replay::open(&game, &bytes[..])?;
            while let Step::Ticked { .. } = replay.step()? {
                replay.state();
            }
            Ok::<_, ReplayError>(())
        }));
        match outcome.unwrap_or_else(|_| panic!("seed {seed} panicked")) {
            Ok(()) => replayed += 1,
            Err(_) => refused += 1,
        }
    }
    assert!(
        refused > 20 && replayed > 20,
        "{refused} refused, {replayed} replayed"
    );
}

fn mutate(bytes: &mut Vec<u8>, random: &mut ChaCha8Rng) {
    let at = random.random_range(0..=bytes.len());
    match (random.random_range(0..8), bytes.get_mut(at)) {
        (0, _) => bytes.truncate(at),
        (1, _) | (_, None) => drop(bytes.splice(at..at, [0xff; 9])),
        (2, Some(byte)) => *byte = 0,
        (3, Some(byte)) => *byte = random.random(),
        (_, Some(byte)) => *byte ^= 1 << random.random_range(0..8),
    }
}
