//! The real binary, on real sockets and SQLite.

mod accounts;
mod assets;
mod backups;
mod ctl;
mod dev;
mod edited_maps;
mod help;
mod https;
mod limits;
mod new;
mod play;
mod process;
mod released;
mod replay;
mod restarts;
#[cfg(feature = "scripting")]
mod scripts;
#[cfg(target_os = "linux")]
mod successors;
mod tables;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{self, Server, Terminal, credits, position};

/// `dev` on a fresh data folder.
fn start_dev() -> (TempDir, Server) {
    let data = TempDir::new().unwrap();
    let server = Server::start(&mut support::dev(data.path()));
    (data, server)
}

/// `dev` on a fresh data folder, as the last command of a shell script.
#[cfg(target_os = "linux")]
fn start_dev_in_shell(script: &str) -> (TempDir, Server) {
    let data = TempDir::new().unwrap();
    let (plain, mut shell) = (
        support::dev(data.path()),
        std::process::Command::new("bash"),
    );
    shell.args(["-c", script]).env_clear().current_dir(&data);
    let server = Server::start(shell.arg(plain.get_program()).args(plain.get_args()));
    (data, server)
}

/// Kills `dev`, and starts it again on the same data.
fn restart(mut server: Server, data: &TempDir, flags: &[&str]) -> Server {
    server.process.kill();
    Server::start(support::dev(data.path()).args(flags))
}

/// What a player sees on logging in.
fn state_at_login(server: &Server, name: &str) -> Value {
    let is_there = |state: &Value| credits(state, name).and(position(state, name)).is_some();
    Terminal::join(&server.url, name).state_when("the own character", is_there)
}

/// Each row's value for a key.
#[track_caller]
fn column(rows: &Value, key: &str) -> Vec<Value> {
    let rows = rows.as_array().expect("a listing is an array");
    rows.iter().map(|row| row[key].clone()).collect()
}
