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

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{self, Server};

/// `dev` on a fresh data folder.
fn start_dev() -> (TempDir, Server) {
    let data = TempDir::new().unwrap();
    let server = Server::start(&mut support::dev(data.path()));
    (data, server)
}

/// Where a named character is in a `state` event.
fn position(state: &Value, name: &str) -> Option<(f64, f64)> {
    let position = support::component(state, name, "Position");
    position["x"].as_f64().zip(position["z"].as_f64())
}

/// Each row's value for a key.
#[track_caller]
fn column(rows: &Value, key: &str) -> Vec<Value> {
    let rows = rows.as_array().expect("a listing is an array");
    rows.iter().map(|row| row[key].clone()).collect()
}
