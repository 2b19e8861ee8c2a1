//! Evershard's coordinator roles. [`dbmgr`] keeps the store, and [`appmgr`] places worlds on
//! spaces. Neither holds state that matters, so any number of each can run.

pub mod appmgr;
pub mod dbmgr;
