//! Evershard's gateway roles, the only ones that clients talk to.
//!
//! [`login`] checks who a player is and hands out a token. [`game`] redeems the token, finds the
//! player's world and relays to it. Neither reads a game's own messages.

mod error;
pub mod game;
pub mod login;
mod metrics;
mod port;
#[cfg(test)]
mod tests;
mod token;

pub use error::StartError;
