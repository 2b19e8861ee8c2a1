//! Runs the real binary. A test binary includes it with
//! `#[path = "../support/mod.rs"] mod support;`.
//!
//! Everything here blocks, waits with a deadline, and panics with the process's output.
#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

mod process;
mod server;
mod terminal;

use std::process::Command;

pub use evershard_test_servers::{TIMEOUT, wait_for, wait_until};
pub use process::{Finished, Process};
pub use server::{ADMIN_TOKEN, Server, ctl, dev};
pub use terminal::{PASSWORD, Terminal, client, component, credits, names, position};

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

/// The binary with `--json`, and arguments that spaces separate.
pub fn json_command(arguments: &str) -> Command {
    let mut command = evershard(&["--json"]);
    command.args(arguments.split(' '));
    command
}

/// Runs a command to its end, with no input.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    Process::spawn(command).finish()
}
