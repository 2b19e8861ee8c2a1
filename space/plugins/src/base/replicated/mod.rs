//! What a game says about who sees what. The `replication` plugin acts on it.

mod audience;
mod changes;
mod extension;
mod hitscan;
mod rewind;
mod rules;
mod settings;

pub use audience::*;
use bevy_app::App;
pub(crate) use changes::{ComponentChange, ComponentType};
use evershard_kernel::Phase;
pub use extension::ReplicationAppExt;
pub use hitscan::Hitscan;
pub use rewind::Rewind;
pub use rules::ComponentRules;
pub use settings::*;

pub(super) fn add(app: &mut App) {
    app.init_resource::<ReplicationSettings>()
        .add_systems(Phase::Replicate, rewind::remember);
}
