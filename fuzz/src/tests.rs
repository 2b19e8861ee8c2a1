//! Each target on its seeds, whole and damaged.

use std::panic::catch_unwind;

use super::*;

fn withstands(target: &Target, cases: u64) {
    let seeds = (target.seeds)();
    assert!(seeds.iter().any(|seed| (target.check)(seed)));
    let (mut accepted, mut refused) = (0, 0);
    for case in 0..cases {
        let random = &mut fastrand::Rng::with_seed(case);
        let mut input = seeds[case as usize % seeds.len()].clone();
        for _ in 0..random.u8(1..4) {
            (target.damage)(&mut input, random);
        }
        match catch_unwind(|| (target.check)(&input)) {
            Ok(true) => accepted += 1,
            Ok(false) => refused += 1,
            Err(_) => panic!("case {case} fails: {}", input.escape_ascii()),
        }
    }
    assert!(
        accepted > 0 && refused > 0,
        "{accepted} accepted, {refused} refused"
    );
}

#[test]
fn frames() {
    withstands(&FRAMES, 400);
}

#[test]
fn ldtk() {
    withstands(&LDTK, 200);
}

#[test]
fn level() {
    assert!((LEVEL.seeds)().iter().all(|seed| (LEVEL.check)(seed)));
    withstands(&LEVEL, 60);
}

#[test]
fn mesh() {
    withstands(&MESH, 400);
}

#[test]
fn lockstep() {
    withstands(&LOCKSTEP, 400);
}

#[test]
fn names() {
    withstands(&NAMES, 400);
}

#[test]
fn recording() {
    withstands(&RECORDING, 40);
}

#[test]
fn tickets() {
    withstands(&TICKETS, 400);
}

#[test]
fn tiled_json() {
    withstands(&TILED_JSON, 200);
}

#[test]
fn tiled_xml() {
    withstands(&TILED_XML, 200);
}

#[test]
fn view() {
    withstands(&VIEW, 400);
}

#[test]
fn world() {
    withstands(&WORLD, 40);
}

#[test]
fn worlds_csv() {
    withstands(&WORLDS_CSV, 200);
}
