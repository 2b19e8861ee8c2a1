//! A cluster of real processes, on real Redis and PostgreSQL.
#![cfg(target_os = "linux")]

mod commands;
mod forwarder;
mod front_door;
mod gateways;
mod harness;
#[path = "../support/mod.rs"]
mod support;
