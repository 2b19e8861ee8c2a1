//! Nodes, the links between them, and the directory in which they find each other.

pub mod calls;
pub mod directory;
pub mod discovery;
pub mod latest;
pub mod link;
mod membership;
pub mod node;
pub mod paging;
mod secret;
pub mod settings;
pub mod single_flight;
