//! What every world has, whatever plugins it runs: the components, messages and system parameters
//! that gameplay and features are written with. The features that act on them are elsewhere.

pub mod actors;
mod alarms;
mod built_in_types;
mod character;
mod clock;
mod control;
pub(crate) mod descriptors;
mod feature;
mod followers;
mod hooks;
mod jobs;
pub mod mail;
mod message_types;
mod random;
mod regions;
pub(crate) mod registry;
mod replicated;
mod roles;
mod rpc;
pub(crate) mod scratch;
mod sections;
pub mod social;
mod spatial;
mod tables;
mod timers;
mod travel;
mod vetoes;

pub use alarms::{AlarmAppExt, AlarmFired, Alarms, WorldAlarms};
pub(crate) use alarms::{accepts_alarm, alarms_of, fired_alarms};
pub use character::{Name, Owner, Summary};
pub use clock::{WallClock, WallTime};
pub use control::{PluginChanged, PluginScope, WorldControl};
pub use feature::Feature;
pub(crate) use followers::{FOLLOWER_VERSION, leader_of, put_with_leader, read_follower};
pub use followers::{Followers, Follows};
pub(crate) use hooks::register;
pub use jobs::*;
#[doc(hidden)]
pub use message_types::message_types;
pub use random::WorldRandom;
pub use regions::*;
pub use replicated::*;
pub use roles::Roles;
pub use rpc::*;
pub use sections::*;
pub use spatial::*;
pub use tables::*;
pub use timers::{TimerFired, Timers, WorldTimers};
pub use travel::*;
pub use vetoes::VetoAppExt;
pub(crate) use vetoes::{Attempt, UNDECIDED, Vetoes, add_veto};
