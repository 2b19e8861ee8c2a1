//! The client against a fake server: `session` with no I/O at all, and the others over real QUIC
//! in memory, with paused time.

#[cfg(feature = "bevy")]
mod mirroring;
mod playing;
mod resuming;
mod server;
mod session;
#[cfg(feature = "bots")]
mod tools;
mod world;

use std::time::Duration;

use crate::{Client, Event};

async fn soon<T>(work: impl Future<Output = T>) -> T {
    let done = tokio::time::timeout(Duration::from_secs(120), work).await;
    done.expect("it did not happen in time")
}

/// Reads events up to and including `wanted`.
async fn expect_event(client: &Client, wanted: Event) {
    while soon(client.next_event()).await.expect("it has closed") != wanted {}
}
