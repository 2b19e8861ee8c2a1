//! The whole product, as players and operators meet it.
//!
//! Most tests run every role on the simulation's network, on one thread and on virtual time: see
//! [`scenario`]. Those under [`commands`] run the real binary.

#[path = "../support/mod.rs"]
mod support;

#[path = "../../demo/game/mod.rs"]
mod game;

mod commands;
mod scenario;

mod accounts;
mod actors;
mod authority;
mod bad_connections;
mod balancing;
mod determinism;
mod failover;
mod fencing;
mod gameplay;
mod hosting;
mod hot_plugins;
mod inspection;
mod large_worlds;
mod layouts;
mod leftovers;
mod lobby;
mod lockstep;
mod logins;
mod openapi;
mod recordings;
mod services;
mod simulation;
mod social;
mod storeys;
mod travel;
