//! What every world has, whatever plugins it runs: characters, positions, ids, timers, travel.

pub(crate) mod arrival;
pub(crate) mod cells;
pub(crate) mod character;
pub(crate) mod control;
mod info;
pub(crate) mod jobs;
mod nearby;
pub(crate) mod portals;
mod position;
pub(crate) mod questions;
mod random;
pub(crate) mod stable_id;
pub(crate) mod stay;
mod timers;
pub(crate) mod travel;

pub use arrival::{TeleportEnded, TeleportError};
use bevy_app::{App, Plugin};
pub use character::{
    Character, CharacterAppExt, Creation, Disconnected, JoinCause, Joined, LeaveCause, Leaving,
    Name, Online, Owner, Resumed, Summary,
};
pub use control::{PluginChanged, PluginScope, WorldControl};
pub use info::WorldInfo;
pub use jobs::{JobAppExt, JobDone, JobId, Jobs};
pub use nearby::Nearby;
pub use position::{Facing, Position, Speed};
pub use random::WorldRandom;
pub use stable_id::{StableId, StableIds};
pub use timers::{TimerFired, Timers, WorldTimers};
pub use travel::{Destination, Party};

pub(crate) struct BasicsPlugin;

impl Plugin for BasicsPlugin {
    fn build(&self, app: &mut App) {
        for add in [
            crate::replication::add_always,
            crate::movement::add_always,
            character::add,
            control::add,
            stable_id::add,
            position::add,
            random::add,
            timers::add,
            nearby::add,
            jobs::add,
            questions::add,
            travel::add,
            portals::add,
            stay::add,
        ] {
            add(app);
        }
    }
}
