//! One role to a process, on Redis and QUIC links.

pub(crate) mod appmgr;
pub(crate) mod dbmgr;
pub(crate) mod game;
mod gateway;
pub(crate) mod login;
mod process;
pub(crate) mod space;
