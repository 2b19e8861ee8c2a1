//! One real client, whose view is compared with the world after every tick.

use anyhow::{Context, ensure};
use bevy_ecs::prelude::{Entity, Has, In, Query, World};
use evershard_protocol::{proto::relay::Batch, wire::Viewer};

use crate::{Path, Point, Position, ReplicationSettings, StableId, StableIds, WorldInfo};

const SESSION: u64 = 1;
/// The first view has arrived by then.
const SETTLED_TICK: u64 = 20;
/// How far two walkers part between two checks of range.
const RANGE_SLACK: f32 = 2.0;
/// The most that a pose may be off: when it is sent each tick, and when it follows a shared path.
const TOLERANCE: [f32; 2] = [0.02, 0.05];

pub(super) struct ViewChecker {
    viewer: Viewer,
    share_paths: bool,
}

impl ViewChecker {
    pub fn new(share_paths: bool) -> Self {
        Self {
            viewer: Viewer::default(),
            share_paths,
        }
    }

    pub fn receive(&mut self, batch: &Batch) -> anyhow::Result<()> {
        for (_, lane, bytes) in batch.deliveries().filter(|(to, ..)| *to == SESSION) {
            match lane {
                Batch::DATAGRAM => self.viewer.handle_datagram(bytes)?,
                _ => self.viewer.handle_frame(bytes)?,
            }
        }
        while self.viewer.poll_event().is_some() {}
        Ok(())
    }

    pub fn check(&self, world: &mut World) -> anyhow::Result<()> {
        let tick = world.resource::<WorldInfo>().tick();
        if tick < SETTLED_TICK || world.query::<&Position>().iter(world).len() == 0 {
            return Ok(());
        }
        let view = self.viewer.view().context("the client has no view")?;
        let centre = view.me().and_then(|me| me.pose());
        let centre = centre.context("the client does not see itself")?.point();
        let settings = world.resource::<ReplicationSettings>();
        let (near, far) = (
            settings.view_radius,
            settings.view_radius + settings.view_margin,
        );
        let mut seen_count = 0;
        for (id, position, walks) in
            world.run_system_cached_with(truth, (centre, far + RANGE_SLACK))?
        {
            let distance = position.point().distance(centre);
            let Some(seen) = view.entity(id.into()) else {
                ensure!(
                    distance > near - RANGE_SLACK,
                    "tick {tick}: {id:?} is missing"
                );
                continue;
            };
            seen_count += 1;
            let error = (seen.pose()).map(|pose| pose.point().distance(position.point()));
            let is_fresh = seen.motion().is_some_and(|motion| motion.tick + 1 >= tick);
            ensure!(
                error.is_some_and(|error| error <= TOLERANCE[usize::from(self.share_paths)])
                    && (is_fresh || !walks || self.share_paths),
                "tick {tick}: {id:?} is off by {error:?}"
            );
        }
        ensure!(
            seen_count == view.entities().count(),
            "tick {tick}: something is seen that is gone or too far"
        );
        Ok(())
    }
}

fn truth(
    In((centre, radius)): In<(Point, f32)>,
    all: Query<(Entity, &Position, Has<Path>)>,
    mut ids: StableIds,
) -> Vec<(StableId, Position, bool)> {
    let near = (all.iter()).filter(|(_, position, _)| position.point().distance(centre) < radius);
    let named = |(entity, &position, walks)| (ids.of(entity), position, walks);
    near.map(named).collect()
}
