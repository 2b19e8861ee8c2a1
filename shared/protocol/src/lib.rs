//! What Evershard's roles and clients agree on. Nothing here does I/O.

pub mod accounts;
pub mod actors;
mod batch;
pub mod calls;
pub mod ids;
pub mod lockstep;
pub mod names;
pub mod pages;
pub mod proto;
mod random;
pub mod rate;
pub mod regions;
#[cfg(test)]
mod released;
mod requests;
pub mod services;
pub mod sources;
pub mod terrain;
pub mod typed_name;
pub mod wire;

pub use random::Random;
