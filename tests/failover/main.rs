//! Spaces that die, freeze, hang and are replaced, and what operators do, with real clients.
//! Every role runs on one thread, and on paused time unless a test needs real tick threads.

#[path = "../../demo/game/mod.rs"]
mod game;

mod cluster;
mod cord;

mod closing;
mod deploys;
mod entering;
mod hangs;
mod moderation;
mod placement;
mod rollouts;
mod takeovers;
