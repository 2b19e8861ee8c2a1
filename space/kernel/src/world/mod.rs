//! One epoch of one world: who is in it, which plugins it runs, and what a tick does.

mod actor_ticks;
mod approach;
mod blaming;
mod departure;
mod entry;
mod handover;
mod hosted;
mod inbox;
mod occupant;
mod pause;
mod plugin_set;
mod seats;
mod sleep;
mod trial;

pub use departure::{Departure, Departures};
pub use hosted::{HostedWorld, LoadError, Monitor};
pub use plugin_set::PluginHealth;
pub use sleep::SleepingActor;
pub use trial::{scratch_copy, scratch_world, try_plugin_change, with_rule};
