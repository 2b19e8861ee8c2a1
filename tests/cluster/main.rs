//! A cluster of real processes, on real Redis and PostgreSQL.
#![cfg(target_os = "linux")]

mod agones;
mod commands;
mod faults;
mod fleet;
mod forwarder;
mod gateways;
mod guilds;
mod harness;
mod identity;
mod interruptions;
mod load;
mod misconfiguration;
mod nginx;
mod operating;
mod outages;
mod public_access;
mod regions;
#[path = "../support/mod.rs"]
mod support;
mod trading;
mod without_udp;
