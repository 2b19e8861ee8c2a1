//! Short runs, since a debug build is slow. `evershard sim` does the long ones.

use std::process::Command;

use serde_json::Value;

use super::*;

fn short_run(seed: u64) -> Report {
    let cluster = TestCluster::new(&ships()).bots(3);
    let report = cluster.duration(30 * SECOND).run(seed);
    report.assert_passed();
    assert!(report.faults >= 10, "{report}");
    report
}

#[test]
fn a_handful_of_seeds_pass_and_differ() {
    let reports = [1, 2, 3].map(short_run);
    let has_rebalanced = |report: &Report| report.timeline().contains("rebalance");
    assert!(reports.iter().any(has_rebalanced));
    let [first, second, third] = reports.map(|report| report.trace_hash);
    assert!(first != second && second != third);
}

#[test]
fn the_command_has_the_same_trace_in_another_process() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_evershard"));
    let output = command.args("sim --seed 4 --bots 3 --seconds 30 --json".split(' '));
    let output = output.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let (theirs, ours): (Value, _) = (
        serde_json::from_slice(&output.stdout).unwrap(),
        short_run(4),
    );
    assert_eq!(theirs["seed"], 4);
    assert_eq!(theirs["violations"], serde_json::json!([]));
    assert_eq!(theirs["faults"], ours.faults);
    assert_eq!(theirs["trace_hash"], format!("{:016x}", ours.trace_hash));
}
