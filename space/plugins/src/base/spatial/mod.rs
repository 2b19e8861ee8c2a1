//! Where entities are, where they are going, and which are near a point.

mod cells;
mod motion;
mod nearby;
mod position;
mod saved;

use bevy_app::App;
pub(crate) use cells::{Cells, squared_distance};
pub use motion::*;
pub use nearby::Nearby;
pub use position::*;

pub(super) fn add(app: &mut App) {
    evershard_kernel::add_on_demand::<WalkEnded>(app);
    saved::add(app);
    nearby::add(app);
}
