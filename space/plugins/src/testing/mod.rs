//! A world for tests: the real kernel, plugins and commit rules, with no socket, thread or clock.

mod actors;
mod building;
mod client;
mod clock;
mod network;
#[cfg(test)]
mod noise;
mod players;
mod plugins;
mod store;
mod ticking;
mod world;
mod worlds;

pub use client::PlayerStatus;
pub use players::Player;
pub use world::TestWorld;
