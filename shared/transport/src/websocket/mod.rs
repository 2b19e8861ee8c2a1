//! A connection on a WebSocket, for where UDP does not get through.
//!
//! ```text
//! 0..=7, frame    one whole frame of that lane
//! 8, datagram
//! (empty)         a keep-alive, since a page sees no pings
//! ```
//!
//! Messages are binary. A close's code is 4000 + the reason. Each end pings, which a browser
//! answers even for a tab whose timers are throttled.

mod handle;
mod listener;
mod meter;
mod pace;
mod pump;
mod queue;
#[cfg(test)]
mod tests;
mod url;

pub(super) use handle::Handle;
pub use listener::{WebSocketListener, upgrade};
#[cfg(test)]
pub(super) use tests::pair;
pub use url::{BadWebSocketUrl, WebSocketUrl};

/// The first byte of a message that holds a datagram.
const DATAGRAM: u8 = super::LANES;
/// About what QUIC takes on a good path, so that what works here works there.
const MAX_DATAGRAM: usize = 1400;
const CLOSE_CODES: u16 = 4000;
