//! What gameplay sees of a map in regions, and what the features that serve one have in common.
//! Only a region has these resources.

mod borders;
mod built_ins;
mod ghosts;
mod messages;
mod subscriptions;

pub(crate) use borders::{Anchored, Borders, Envelope, HeardUpTo, Neighbour, Newcomer};
pub(crate) use built_ins::BuiltIns;
pub use ghosts::{Ghost, Ghosts};
pub(crate) use ghosts::{GhostComponent, GhostTable};
pub use messages::{EntityMessage, RegionAppExt};
pub(crate) use messages::{accept_envelopes, deliver_envelope, post_envelope};
pub(crate) use subscriptions::SubscriptionType;
