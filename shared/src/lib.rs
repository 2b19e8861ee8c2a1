//! What Evershard's roles and clients agree on.

pub mod calls;
pub mod directory;
pub mod discovery;
pub mod http_client;
pub mod ids;
pub mod impairment;
pub mod link;
pub mod names;
pub mod node;
pub mod paging;
pub mod proto;
pub mod quic;
#[cfg(test)]
mod released;
pub mod services;

pub mod assets;
mod literal;
pub mod lockstep;
mod requests;
pub mod terrain;
pub mod wire;
