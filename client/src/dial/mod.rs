//! Finding gateways, and connecting to them.

mod dialer;
mod discovery;
mod fallback;
mod race;
mod socket;

pub(crate) use dialer::{Dialled, GatewayDialer};
pub use discovery::Discovery;
pub(crate) use discovery::HttpDiscovery;
pub(crate) use fallback::Fallback;
