//! Runs the real binary. A test binary includes it with
//! `#[path = "../support/mod.rs"] mod support;`.
//!
//! Everything here blocks, waits with a deadline, and panics with the process's output.
#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

mod process;
mod server;
mod terminal;

use std::{
    process::Command,
    time::{Duration, Instant},
};

pub use process::{Finished, Process};
pub use server::{ADMIN_TOKEN, Server, dev};
pub use terminal::{PASSWORD, Terminal, component, names};

/// Only a failing test waits this long, so it has room for a very busy machine.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// The binary, out of reach of the developer's own settings.
pub fn evershard(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_evershard"));
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("EVERSHARD_") {
            command.env_remove(name);
        }
    }
    command
        .current_dir(env!("CARGO_TARGET_TMPDIR"))
        .args(arguments);
    command
}

/// Runs a command to its end, with no input.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    Process::spawn(command).finish()
}

/// Tries `probe` until it gives something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < TIMEOUT, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
