//! Keeps a party in one copy of a public map.

use std::collections::BTreeSet;

use evershard_cluster::calls::CallError;
use evershard_protocol::proto::{node::MapVersion, social_state::ReadProfiles, store::WorldRow};

use super::placement::Placement;

impl Placement {
    /// The copies that a traveller is to pass over for its companions' sake: all but the one that
    /// they are in or on their way to, or if there is none, those with no room for them all.
    pub async fn copies_to_avoid(
        &self,
        map: &MapVersion,
        companions: Vec<u64>,
        full: &BTreeSet<u64>,
    ) -> Result<Vec<u64>, CallError> {
        let (ids, names) = (companions, Vec::new());
        let profiles = self
            .caller
            .call(&ReadProfiles { ids, names })
            .await?
            .profiles;
        let places = profiles.iter().map(|it| it.world.max(it.destination));
        let places = Vec::from_iter(places.filter(|&it| it != 0));
        let mut copies = self.rows(&map.name, 0).await?;
        let has_room =
            |copy: &WorldRow, seats: u32| copy.held + seats.min(map.capacity) <= map.capacity;
        let open = copies
            .iter()
            .filter(|it| has_room(it, 1) && !full.contains(&it.id));
        let counts = open.map(|copy| (places.iter().filter(|&&it| it == copy.id).count(), copy.id));
        match counts.max().filter(|&(count, _)| count > 0) {
            Some((_, theirs)) => copies.retain(|it| it.id != theirs),
            None => copies.retain(|it| !has_room(it, 1 + places.len() as u32)),
        }
        Ok(copies.iter().map(|it| it.id).collect())
    }
}
