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

pub mod driver;
pub mod meter;
mod pings;
mod queue;
mod state;
mod url;

pub use state::WebSocketState;
pub use url::{BadWebSocketUrl, WebSocketUrl};

/// The first byte of a message that holds a datagram.
pub const DATAGRAM: u8 = super::LANES;
/// About what QUIC takes on a good path, so that what works here works there.
const MAX_DATAGRAM: usize = 1400;
const CLOSE_CODES: u16 = 4000;
