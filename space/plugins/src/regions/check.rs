//! Refuses a `region_size` that cannot work.

use std::time::Duration;

use evershard_protocol::proto::store::PluginRules;

use crate::prelude::*;

/// Refuses a map whose regions are smaller than the view that its plugins set as they start.
pub fn check(game: &GameSpec) -> Result<(), Rejection> {
    for row in game.maps.list().iter() {
        let Some(size) = row.region_size else {
            continue;
        };
        let scratch = scratch_world(game, &row.name, PluginRules::default());
        let mut scratch = scratch.map_err(Rejection::new)?;
        // A plugin's panic is reported when a real world has it.
        let _ = scratch.tick(Vec::new(), &|| Duration::ZERO);
        let settings = scratch.world().get_resource::<ReplicationSettings>();
        let view = settings.map_or(0.0, |it| it.view_radius + it.view_margin.max(0.0));
        if (size as f32) < view {
            return Err(Rejection(format!(
                "worlds.csv, map {}, column region_size: a region of {size} is smaller than the \
                 view, which reaches {view}",
                row.name
            )));
        }
    }
    Ok(())
}
