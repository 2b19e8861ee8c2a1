//! Host migration: a player's host keeps copies of its store with its successors, and one of them
//! goes on when it is gone. `docs/architecture.md` gives the rules.
//!
//! A host runs a [`Leader`] and a successor a [`Candidate`], each behind a [`Port`]. Sockets, time
//! and the store are handed in, so the simulation runs the same code.

mod build;
mod caller;
mod candidate;
mod leader;
mod logged_store;
mod messages;
mod port;
mod ranks;
mod stream;
mod takeover;

pub(crate) use self::{
    build::Build,
    caller::PeerCaller,
    candidate::{Candidate, Loader},
    leader::{Dump, Leader},
    logged_store::LoggedStore,
    messages::{Peer, Peers, Roster, SharedSettings},
    port::Port,
    takeover::Takeover,
};
