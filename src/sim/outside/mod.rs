//! All that lies between and beneath the roles: the network, the directory and the store. Each
//! wraps the one that the roles use in memory, and does to it what the present faults say.

pub mod directory;
pub mod links;
pub mod sockets;
pub mod store;
pub mod weather;
pub mod wiretap;
