//! Which region of a map a traveller is given, and finding a region for its neighbour.

use std::{collections::BTreeSet, sync::Arc};

use evershard_protocol::{
    ids::WorldId,
    proto::{
        node::MapVersion,
        placement::FindWorld,
        store::{FindPlace, ListWorlds, WorldRow},
    },
    regions::{Region, RegionGrid},
    terrain::Point,
};

use super::placement::{Outcome, PlaceError, Placement, unavailable};

impl Placement {
    pub async fn find_region(self: &Arc<Self>, map: MapVersion, request: &FindWorld) -> Outcome {
        let other_size = || unavailable("the spaces disagree about the map's region_size");
        let grid = map.regions.ok_or_else(other_size)?;
        let region = match request.region {
            Some(region) => Some(region).filter(|it| it.size == grid.size),
            None => self.region_of(request.character, &map.name, grid).await?,
        };
        let instance = region.ok_or_else(other_size)?.instance();
        let row = self.row_of(&map.name, &instance).await?;
        let newcomers = request.group.len().max(usize::from(request.character != 0)) as u32;
        if newcomers > 0
            && row
                .as_ref()
                .is_some_and(|it| it.held + newcomers > map.capacity)
        {
            return Err(PlaceError::NoSeat("that part of the map is full"));
        }
        let found = match row {
            Some(row) => self.located(WorldId(row.id)).await,
            None => Err(PlaceError::Closed),
        };
        if request.if_open || !matches!(found, Err(PlaceError::Closed)) {
            return found;
        }
        let (key, placement) = (
            (map.name.clone(), instance.clone(), BTreeSet::new()),
            self.clone(),
        );
        let work = async move {
            placement
                .located(placement.open(&map, instance, None).await?)
                .await
        };
        let found = self.finding.join(key, work).await;
        found.unwrap_or_else(|_| Err(unavailable("appmgr is stopping")))
    }

    /// That of the character's saved place, or else of the spawn.
    async fn region_of(
        &self,
        character: u64,
        map: &str,
        grid: RegionGrid,
    ) -> Result<Option<Region>, PlaceError> {
        let map = map.to_owned();
        let place = self.caller.call(&FindPlace { character, map }).await?.place;
        let saved = place.map(|it| grid.region_at(Point::new(it.x, it.z)));
        Ok(saved.or(grid.spawn))
    }

    async fn row_of(&self, map: &str, instance: &str) -> Result<Option<WorldRow>, PlaceError> {
        let list = ListWorlds {
            map: map.to_owned(),
            instance: instance.to_owned(),
            world: 0,
        };
        Ok(self.caller.call(&list).await?.worlds.pop())
    }
}
