//! Runs the manual's Rust snippets. `pages/` has a test for each, and `build.rs` inserts them.
#![cfg(test)]
#![allow(
    dead_code,
    unused_imports,
    unused_variables,
    reason = "a snippet shows only part of a program"
)]

// Declared so that rustfmt finds the files.
#[cfg(false)]
mod pages {
    mod basics;
    mod clients;
    mod maps;
    mod services;
    mod setup;
}
include!(concat!(env!("OUT_DIR"), "/pages.rs"));

#[path = "../../../demo/game/receipts.rs"]
mod receipts;
#[path = "../../../demo/game/wallet.rs"]
mod wallet;

mod protos {
    evershard::protos!();
}

mod manual_protos {
    evershard::protos!("manual");
}
