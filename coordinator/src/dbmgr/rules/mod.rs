//! What each call means, whatever the store. Each function runs within one transaction.

pub mod accounts;
pub mod commits;
pub mod players;
pub mod plugins;
mod roster;
pub mod worlds;
