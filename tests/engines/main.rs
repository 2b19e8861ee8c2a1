//! The C and C# clients, as `sdk` writes them: built with their own tools, and played on real servers.
#![cfg(target_os = "linux")]

mod c;
mod command;
mod csharp;
mod game;
#[allow(dead_code, reason = "the cluster's tests use the rest")]
#[path = "../cluster/harness.rs"]
mod harness;
mod messages;
mod programs;
#[path = "../support/mod.rs"]
mod support;

mod protos {
    evershard::protos!("engine_protos");
}
