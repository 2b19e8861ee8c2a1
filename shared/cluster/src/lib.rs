//! Nodes, the links between them, and the directory in which they find each other.

pub mod calls;
pub mod directory;
pub mod discovery;
pub mod link;
pub mod node;
pub mod paging;
pub mod single_flight;
pub mod settings;
