//! A game that its players host: the real hosts, successors and clients, on the simulated network.

mod history;
mod lan;
mod nemesis;
mod player;
mod store;

pub(super) use self::{lan::Lan, nemesis::run};
