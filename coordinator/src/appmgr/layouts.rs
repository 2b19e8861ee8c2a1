//! Brings the regions that a map's state is stored in into line with its `region_size`.
//!
//! Any space can run a world of any size. So the stored layout stays until all spaces agree on
//! another, and a rolling update changes it once, at its end.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use evershard_cluster::single_flight::SharedResult;
use evershard_protocol::{
    ids::NodeId,
    proto::{
        layout::{BeginLayoutChange, ContinueLayoutChange, ReadLayout},
        node::MapVersion,
        placement::HandOver,
        store::WorldRow,
    },
    regions::RegionGrid,
};
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::placement::{PlaceError, Placement, unavailable};

/// How long worlds have for their last commits, before they are closed without.
const SAVE_TIMEOUT: Duration = Duration::from_secs(5);
const SAVE_RETRY: Duration = Duration::from_millis(100);
/// How long a traveller waits for a change, before being told to try again.
const WAIT: Duration = Duration::from_secs(3);

impl Placement {
    /// The map with the regions that its state is stored in.
    pub async fn as_stored(self: &Arc<Self>, map: MapVersion) -> Result<MapVersion, PlaceError> {
        if map.dungeon {
            return Ok(map);
        }
        let read = ReadLayout {
            map: map.name.clone(),
        };
        let layout = self.caller.call(&read).await?;
        self.spaces.read_leases().await;
        let is_wanted = |wanted| RegionGrid::same_squares(layout.regions, wanted);
        let regions = if layout.change.is_none()
            && self.spaces.agreed_regions(&map.name).is_none_or(is_wanted)
        {
            layout.regions
        } else {
            let changed = timeout(WAIT, self.change_layout(&map.name)).await;
            let changed = changed.ok().and_then(Result::ok);
            changed.ok_or_else(|| unavailable("the map's region_size is being changed"))??
        };
        // The spawn may have moved since the layout was stored.
        Ok(match RegionGrid::same_squares(regions, map.regions) {
            true => map,
            false => MapVersion { regions, ..map },
        })
    }

    /// Starts a change if an open world has another size than all spaces want.
    pub fn check_layouts<'a>(self: &Arc<Self>, rows: impl Iterator<Item = &'a WorldRow>) {
        let public = rows.filter(|row| !row.dungeon);
        let sizes = public.map(|row| (&row.map, row.region().map(|it| it.size)));
        for (map, size) in BTreeSet::from_iter(sizes) {
            let wanted = self.spaces.agreed_regions(map);
            if wanted.is_some_and(|grid| grid.map(|it| it.size) != size) {
                drop(self.change_layout(map));
            }
        }
    }

    /// The work goes on whether or not anyone waits for it.
    fn change_layout(
        self: &Arc<Self>,
        map: &str,
    ) -> SharedResult<Result<Option<RegionGrid>, PlaceError>> {
        let (placement, map) = (self.clone(), map.to_owned());
        self.changing_layouts.join(map.clone(), async move {
            let changed = placement.run_change(&map).await;
            changed.inspect_err(|error| warn!(map, %error, "a change of region_size has to wait"))
        })
    }

    async fn run_change(&self, map: &str) -> Result<Option<RegionGrid>, PlaceError> {
        let name = || map.to_owned();
        let mut layout = match self.spaces.agreed_regions(map) {
            Some(regions) => {
                let map = name();
                self.caller
                    .call(&BeginLayoutChange { map, regions })
                    .await?
            }
            None => self.caller.call(&ReadLayout { map: name() }).await?,
        };
        let Some(change) = &layout.change else {
            return Ok(layout.regions);
        };
        let [from, to] = [change.former, layout.regions].map(|it| it.map_or(0, |grid| grid.size));
        info!(map, from, to, "moving a map's state to another region_size");
        let saved = timeout(SAVE_TIMEOUT, self.save_and_close(map)).await;
        saved.unwrap_or(Ok(()))?;
        while layout.change.is_some() {
            layout = (self.caller.call(&ContinueLayoutChange { map: name() })).await?;
        }
        info!(map, "a map's state is in its new regions");
        Ok(layout.regions)
    }

    /// Returns once no world of the former layout is open on a live space.
    async fn save_and_close(&self, map: &str) -> Result<(), PlaceError> {
        let read = ReadLayout { map: map.into() };
        loop {
            let (mut calls, rows) = (Vec::new(), self.rows(map, 0).await?);
            // Read after the rows, which would otherwise be new ones if another appmgr has finished.
            if self.caller.call(&read).await?.change.is_none() {
                return Ok(());
            }
            for row in rows.into_iter().filter(|it| !it.dungeon) {
                let close = HandOver {
                    world: row.id,
                    epoch: row.epoch,
                    ..HandOver::default()
                };
                let space = self.spaces.lease(NodeId(row.space)).await;
                calls.extend(
                    space.map(|it| async move { self.caller.call_at(&it.address, &close).await }),
                );
            }
            if join_all(calls).await.iter().all(Result::is_ok) {
                return Ok(());
            }
            sleep(SAVE_RETRY).await;
        }
    }
}
