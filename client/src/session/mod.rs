//! The client's logic, without I/O: logging in, resuming, the view, calls and prediction.
//!
//! Nothing here has a task, a channel, a socket or a clock. A driver calls `handle_*` for each
//! thing that happens, with `now` as the time since any fixed moment, and then performs what the
//! `poll_*` methods give. `crate::login` and `crate::client` are the drivers for tokio.

mod account;
mod clock;
mod event;
mod frames;
mod game;
mod login;
mod prediction;
mod resume;
mod stats;
mod teleport;

pub use account::Account;
#[cfg(feature = "bots")]
pub(crate) use account::unique_name;
pub use event::Event;
pub(crate) use game::{GameSession, Output, SessionSettings, TICK_INTERVAL};
pub use login::{Character, GuestKey, Pass};
pub(crate) use login::{LoginReply, LoginSession, PassOrigin};
pub(crate) use prediction::Move;
pub(crate) use resume::{ConnectionAction, Dial};
pub use stats::Stats;
pub(crate) use teleport::Teleport;
