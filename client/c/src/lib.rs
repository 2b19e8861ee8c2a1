//! The Evershard client behind a C interface. `cbindgen.toml` has the rules that every function
//! follows, and puts them at the top of the header.
//!
//! A `Session` stands behind each handle. Its connection runs on the library's thread, and a poll
//! copies what has happened into a `Mirror`, so that nothing changes while a frame is drawn.
#![allow(unsafe_code, reason = "this is the boundary to C")]
#![allow(
    clippy::missing_safety_doc,
    reason = "the header states the rules once"
)]

mod accounts;
mod api;
mod boundary;
mod buffers;
mod connection;
mod failure;
mod mirror;
mod report;
mod requests;
mod session;
mod simulation;
mod types;
#[cfg(feature = "_vectors")]
mod vectors;
