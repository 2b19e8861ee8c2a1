//! `dev` as a process: its stderr, its signals and its limits.
#![cfg(target_os = "linux")]

use std::{fs, process::Command};

use rustix::process::Signal;

use super::start_dev_in_shell;
use crate::support::{Terminal, run, wait_until};

#[test]
fn with_a_stderr_that_is_full_closed_or_never_read_play_is_saved_and_lost_lines_are_counted() {
    let stuck = r#"mkfifo pipe; exec 2<>pipe; dd if=/dev/zero of=pipe oflag=nonblock 2>&-"#;
    for (setup, drops_lines) in [
        ("exec 2>/dev/full", true),
        ("exec 2> >(exit); wait $!", true),
        (stuck, false),
    ] {
        let (_data, server) = start_dev_in_shell(&format!(r#"{setup}; exec "$0" "$@""#));
        let [mut ada, _bob] = ["ada", "bob"].map(|name| Terminal::join(&server.url, name));
        ada.pay("bob");
        let metrics = server.get("/metrics").1;
        let count = metrics.split("\nevershard_log_dropped_lines_total ").nth(1);
        assert_eq!(!count.unwrap().starts_with('0'), drops_lines, "{setup}");
        server.process.signal(Signal::TERM);
        assert!(server.process.finish().status.success(), "{setup}");
    }
}

#[test]
fn sighup_stops_a_server_as_sigterm_does_except_under_nohup() {
    let (_data, server) = start_dev_in_shell(r#"exec env --default-signal=HUP "$0" "$@""#);
    let _ada = Terminal::join(&server.url, "ada");
    server.process.signal(Signal::HUP);
    server.process.signal(Signal::HUP);
    let stopped = server.process.finish();
    assert!(stopped.status.success() && stopped.stderr.contains("everything is saved"));

    let (_data, server) = start_dev_in_shell(r#"exec nohup "$0" "$@""#);
    server.process.signal(Signal::HUP);
    Terminal::join(&server.url, "ada").quit();
    assert_eq!(server.get("/readyz").0, 200);
}

#[test]
fn on_a_full_disk_dev_is_not_ready_and_its_stop_names_what_is_unsaved() {
    // A full disk sends no signal.
    let (_data, server) = start_dev_in_shell(r#"trap '' XFSZ; exec "$0" "$@""#);
    let _ada = Terminal::join(&server.url, "ada");
    server.process.limit_file_size(Some(0));
    wait_until("503", || server.get("/readyz").0 == 503);

    server.process.signal(Signal::TERM);

    let stopped = server.process.finish();
    stopped.assert_failed_with("not saved, so they will start from their last commits: world 1");
    assert!(!stopped.stderr.contains("everything is saved"));
}

#[test]
fn the_limit_on_open_files_is_raised_to_the_hard_one() {
    let script = r#"ulimit -n 2000; ulimit -Sn 256; echo $$ >pid; exec "$0" "$@""#;
    let (data, _server) = start_dev_in_shell(script);
    let pid = fs::read_to_string(data.path().join("pid")).unwrap();
    let limits = fs::read_to_string(format!("/proc/{}/limits", pid.trim())).unwrap();
    let line = limits.lines().find(|line| line.contains("open files"));
    let words: Vec<_> = line.unwrap().split_whitespace().collect();
    assert_eq!(words[3..5], ["2000", "2000"]);
}

/// It compiles only the one file, since a build of the whole crate with another strategy takes minutes.
#[test]
fn a_build_that_aborts_on_panic_is_refused_by_name() {
    let (file, folder) = ("src/panic_strategy.rs", tempfile::tempdir().unwrap());
    assert!(include_str!("../../../src/lib.rs").contains("\nmod panic_strategy;"));
    let mut rustc = Command::new("rustc");
    rustc.args([file, "--crate-type=lib", "-Cpanic=abort", "--out-dir"]);
    run(rustc.arg(folder.path())).assert_failed_with(r#"cannot be built with `panic = "abort"`"#);
}
