//! Which maps there are. The spaces' leases decide, since spaces run them. This appmgr's own assets
//! may be older or newer, and only tell it what to expect.

use std::{collections::BTreeMap, time::Duration};

use evershard_assets::MapList;
use evershard_protocol::proto::node::{Lease, MapVersion};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::map_versions::most_common;

pub struct MapIndex {
    /// In the order of `worlds.csv`.
    own: Vec<MapVersion>,
    /// Where each name is in `own`.
    places: BTreeMap<String, usize>,
    /// How long a map is still listed once no running space has it.
    timeout: Duration,
    listed: Mutex<BTreeMap<String, Listed>>,
}

struct Listed {
    version: MapVersion,
    /// Whether some space has the map.
    is_offered: bool,
    /// When that last changed, or last could not be told.
    since: Instant,
}

impl MapIndex {
    pub fn new(own: &MapList, timeout: Duration) -> Self {
        let index = Self {
            own: own.versions().collect(),
            places: own.iter().map(|row| row.name.clone()).zip(0..).collect(),
            timeout,
            listed: Mutex::default(),
        };
        index.update(&[]);
        index
    }

    /// `spaces` are all that are not known to be dead.
    pub fn update(&self, spaces: &[Lease]) {
        let mut offered = BTreeMap::<_, Vec<_>>::new();
        for version in spaces.iter().flat_map(|space| self.offered_by(space)) {
            offered.entry(&version.name).or_default().push(version);
        }
        let (mut listed, now) = (self.listed.lock(), Instant::now());
        let unoffered = |version: &MapVersion| Listed {
            version: version.clone(),
            is_offered: false,
            since: now,
        };
        let expected = self.own.iter().filter(|_| spaces.is_empty());
        for version in expected.chain(offered.values().map(|versions| versions[0])) {
            (listed.entry(version.name.clone())).or_insert_with(|| unoffered(version));
        }
        listed.retain(|name, map| {
            let versions = offered.get(name).map_or(&[][..], Vec::as_slice);
            let hashes = versions.iter().map(|version| version.hash);
            let hash = most_common(hashes, self.own_hash(name));
            let common = versions.iter().find(|version| Some(version.hash) == hash);
            if map.is_offered != common.is_some() || spaces.is_empty() {
                (map.is_offered, map.since) = (common.is_some(), now);
            }
            if let Some(common) = common {
                map.version.clone_from(common);
            }
            map.is_offered || map.since.elapsed() < self.timeout
        });
    }

    /// The map, as most spaces have it.
    pub fn get(&self, name: &str) -> Option<MapVersion> {
        Some(self.listed.lock().get(name)?.version.clone())
    }

    /// Where new characters begin.
    pub fn start(&self) -> Option<MapVersion> {
        let listed = self.listed.lock();
        let starts = listed.values().filter(|map| map.version.start);
        // Spaces that disagree about the start can leave none marked.
        let own = || listed.get(&self.own.iter().find(|map| map.start)?.name);
        let start = starts.max_by_key(|map| map.is_offered).or_else(own);
        start.map(|map| map.version.clone())
    }

    /// Every map, with this appmgr's own first and in their order.
    pub fn all(&self) -> Vec<MapVersion> {
        let listed = self.listed.lock();
        let mut all: Vec<_> = listed.values().map(|map| map.version.clone()).collect();
        all.sort_by_key(|map| self.places.get(&map.name).copied().unwrap_or(usize::MAX));
        all
    }

    /// For how long some space has had the map, without a break.
    pub fn offered_for(&self, name: &str) -> Option<Duration> {
        let listed = self.listed.lock();
        let map = listed.get(name)?;
        map.is_offered.then(|| map.since.elapsed())
    }

    /// The hash of the map in this appmgr's assets, or 0.
    pub fn own_hash(&self, name: &str) -> u64 {
        let place = self.places.get(name);
        place.map_or(0, |&place| self.own[place].hash)
    }

    fn offered_by<'a>(&'a self, space: &'a Lease) -> &'a [MapVersion] {
        // A space that is known only from a world's route is assumed to have our own maps.
        (space.offer.as_ref()).map_or(&self.own, |offer| &offer.versions)
    }
}
