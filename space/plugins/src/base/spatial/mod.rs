//! Where entities are, where they are going, what is in their way, and which are near a point.

mod blocks;
mod boxes;
mod cells;
mod motion;
mod nearby;
mod position;
mod saved;
mod sight;

use bevy_app::App;
pub use blocks::Blocks;
pub(crate) use boxes::{Blocker, Boxes};
pub(crate) use cells::{Cells, squared_distance};
pub use motion::*;
pub use nearby::Nearby;
pub use position::*;
pub use sight::{Hit, Hitbox, Sight};
pub(crate) use sight::{Segment, cast, nearest, point, vector};

pub(super) fn add(app: &mut App) {
    evershard_kernel::add_on_demand::<WalkEnded>(app);
    blocks::add(app);
    saved::add(app);
    nearby::add(app);
}
