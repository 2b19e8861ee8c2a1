//! Teleports: by gameplay, by a client's call, or by walking into a portal.

mod arrival;
mod calls;
mod footprint;
mod portals;
mod stay;
mod teleport;

pub(crate) use arrival::{Arrived, Teleported, Travelling};
pub use arrival::{TeleportEnded, TeleportError};
use bevy_app::App;
pub(crate) use calls::{TeleportCall, accept_teleports};
pub(crate) use footprint::Footprint;
pub(crate) use stay::arrive;
pub(crate) use teleport::{Companions, Teleport, search};
pub use teleport::{Destination, Party};

pub(super) fn add(app: &mut App) {
    evershard_kernel::add_on_demand::<TeleportEnded>(app);
    portals::add(app);
    calls::add(app);
    stay::add(app);
}
