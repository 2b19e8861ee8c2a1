//! What a space does for actors: it lets them rest, finds them for its worlds, and answers for them.
//!
//! Nothing here runs for each actor at an interval. An idle one has no tick, commit, report or route.

pub mod audit;
pub mod rest;
pub mod routing;
pub mod serving;
mod state;

pub(crate) use state::{ActorHandle, Actors};
