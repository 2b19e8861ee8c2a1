//! The whole product, as players and operators meet it.
//!
//! Most tests run every role on one thread, with real QUIC over sockets in memory and with paused
//! time: see [`scenario`]. Those under [`commands`] run the real binary.

#[path = "../support/mod.rs"]
mod support;

#[path = "../../demo/game/mod.rs"]
mod game;

mod commands;
mod scenario;

mod authority;
mod bad_links;
mod beyond;
mod determinism;
mod fencing;
mod ghosts;
mod hosting;
mod hot_plugins;
mod inspection;
mod large_worlds;
mod lobby;
mod lockstep;
mod logins;
mod openapi;
mod recordings;
mod travel;
