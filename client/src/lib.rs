//! The Rust client and load bots for Evershard servers.
//!
//! A [`Connector`] finds a server and logs in. A [`Client`] is one character in a world: it shows
//! what that character sees, takes its moves and calls, and resumes when its connection drops.
//!
//! ```no_run
//! use evershard_client::{Account, Connector, Point};
//!
//! # async fn play() -> Result<(), Box<dyn std::error::Error>> {
//! let connector = Connector::new("http://127.0.0.1:7450")?;
//! let account = Account::named("ada", "correct horse").register_if_missing();
//! let client = connector.play(account, None).await?;
//!
//! let dock = Point::new(12.5, 9.5);
//! client.move_to(dock)?;
//! client
//!     .wait_until(|view| view.me().and_then(|me| me.pose()).is_some_and(|at| at.point() == dock))
//!     .await?;
//! client.enter("belt", "").await?;
//! client.log_out().await?;
//! # Ok(())
//! # }
//! ```
//!
//! [`terminal`] and `bots` are built on the same API. With the feature `bevy`, the module `bevy`
//! mirrors the view into a Bevy `World`.

pub mod authority;
#[cfg(feature = "bevy")]
pub mod bevy;
#[cfg(feature = "bots")]
pub mod bots;
mod client;
mod connector;
mod dial;
mod error;
pub mod lan;
mod login;
mod printable;
mod session;
pub mod social;
pub mod terminal;
#[cfg(test)]
mod tests;

pub use client::{Client, lockstep};
pub use connector::Connector;
#[doc(hidden)]
pub use dial::Discovery;
pub use error::{DiscoveryError, EnterError, LogOutError, LoginError, RequestError, UrlError};
pub use evershard_protocol::{
    Random,
    ids::{AccountId, CharacterId, NetId, WorldId},
    proto::{
        builtin::{Blocks, Name},
        game::CloseReason,
        login::Refusal,
        services::{
            AchievementProgress, Achievements, CreateMatch, JoinMatch, MatchInfo, MatchList,
            SearchMatches, ShowStandings, Standing, Standings,
        },
        world::{Portal, Problem, problem::Kind as ProblemKind},
    },
    terrain::{Grid, NavMesh, Point, Terrain},
    wire::{
        CallId, CallOutcome, CallRefused, EntityView, Event as WorldEvent, Schema, Tables, View,
        WireError,
        motion::{Course, Motion, Pose},
        orientation::PackedOrientation,
    },
};
pub use evershard_transport::{Closed, ConnectError, impairment::Impairment};
pub use login::Login;
pub use session::{Account, Character, Event, GuestKey, Pass, Stats};

/// The web client's modules, for servers to hand to browsers. Not part of the API.
#[cfg(feature = "_web-modules")]
#[doc(hidden)]
pub static WEB_MODULES: include_dir::Dir<'static> =
    include_dir::include_dir!("$CARGO_MANIFEST_DIR/web/src");
