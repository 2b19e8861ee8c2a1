//! Which world of a map a player is given, and opening one if there is none.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use evershard_cluster::calls::Failure;
use evershard_protocol::{
    ids::WorldId,
    proto::{
        node::MapVersion,
        placement::{FindWorld, Placed, placed},
        store::{ListWorlds, MatchTerms, OpenWorld, WorldRow},
    },
};

use super::{
    fitness::{Needs, NoSpace},
    placement::{Outcome, PlaceError, Placement, unavailable},
    versions::Occasion,
};

const MAX_PARTY_BYTES: usize = 256;
/// How a space begins the party of a character that has none.
const ALONE: &str = "alone:";

impl Placement {
    pub async fn answer_find(self: Arc<Self>, request: FindWorld) -> Result<Placed, Failure> {
        let map = match self.map(&request.map).await {
            // It was a public map when the player was last there.
            Ok(map) if map.dungeon && request.party.is_empty() => {
                return Ok(self.reply(Err(PlaceError::NoSuchMap(request.map))));
            }
            Ok(map) => map,
            Err(error) => return Ok(self.reply(Err(error))),
        };
        let (party, full) = match map.dungeon {
            true => (request.party, BTreeSet::new()),
            false => (String::new(), request.full.into_iter().collect()),
        };
        if party.len() > MAX_PARTY_BYTES {
            let why = format!("a party's name is at most {MAX_PARTY_BYTES} bytes");
            return Err(Failure(why));
        }
        if map.dungeon && request.account != 0 {
            let (recent, why) = match party.starts_with(ALONE) {
                true => (
                    &self.own_dungeons,
                    "you have entered too many dungeons; wait a few seconds",
                ),
                false => (
                    &self.party_dungeons,
                    "you have joined too many parties; wait a few seconds",
                ),
            };
            if !recent.count(request.account, (map.name.clone(), party.clone())) {
                return Ok(self.reply(Err(PlaceError::NoSeat(why))));
            }
        }
        let key = (map.name.clone(), party.clone(), full.clone());
        let work = self.clone().find(map, party, full);
        Ok(match self.finding.join(key, work).await? {
            // The caller asked for a map, and may ask again.
            Err(error @ (PlaceError::Closed | PlaceError::Homeless(_))) => {
                self.reply(Err(unavailable(&error.to_string())))
            }
            outcome @ Err(PlaceError::Broken(_)) => Placed {
                result: placed::Result::Broken.into(),
                ..self.reply(outcome)
            },
            outcome => self.reply(outcome),
        })
    }

    /// The map of this name, or for an empty name the start map.
    pub async fn map(&self, name: &str) -> Result<MapVersion, PlaceError> {
        let listed = || match name {
            "" => self.maps.start(),
            name => self.maps.get(name),
        };
        if let Some(map) = listed() {
            return Ok(map);
        }
        let spaces = self.spaces.leases().await;
        self.maps.update(&spaces);
        listed().ok_or_else(|| match spaces.is_empty() {
            true => NoSpace::NoneRunning.into(),
            false if self.spaces.has_refilled() => PlaceError::NoSuchMap(name.to_owned()),
            false => unavailable("the spaces are not all known yet"),
        })
    }

    async fn find(self: Arc<Self>, map: MapVersion, party: String, full: BTreeSet<u64>) -> Outcome {
        // The world that is picked can close before it runs. The next pick is then a new one.
        for _ in 0..3 {
            let world = match map.dungeon {
                true => self.open(&map, party.clone(), None).await?,
                false => self.pick_copy(&map, &full).await?,
            };
            match self.located(world).await {
                Err(PlaceError::Closed) => {}
                outcome => return outcome,
            }
        }
        Err(PlaceError::Closed)
    }

    async fn pick_copy(
        &self,
        map: &MapVersion,
        full: &BTreeSet<u64>,
    ) -> Result<WorldId, PlaceError> {
        let list = ListWorlds {
            map: map.name.clone(),
            world: 0,
        };
        let rows = self.caller.call(&list).await?.worlds.into_iter();
        let copies = rows.filter_map(|row| Some((row.instance.parse().ok()?, row)));
        let copies: BTreeMap<usize, _> = copies.collect();
        let has_room = |row: &&WorldRow| row.held < map.capacity && !full.contains(&row.id);
        if let Some(row) = copies.values().find(has_room) {
            return Ok(WorldId(row.id));
        }
        let unused = (0..copies.len()).find(|copy| !copies.contains_key(copy));
        let copy = unused.unwrap_or(copies.len());
        self.open(map, copy.to_string(), None).await
    }

    pub async fn open(
        &self,
        map: &MapVersion,
        instance: String,
        terms: Option<MatchTerms>,
    ) -> Result<WorldId, PlaceError> {
        if let Some(why) = self.broken.refusal(&map.name, &instance) {
            return Err(PlaceError::Broken(why));
        }
        let needs = Needs::read(&self.caller, &map.name, map.dungeon, 0).await?;
        let version = self.version_choice(&map.name, 0, Occasion::Start);
        let space = self
            .spaces
            .choose(&needs, &version, &BTreeSet::new())
            .await?;
        let open = OpenWorld {
            map: map.name.clone(),
            dungeon: map.dungeon,
            instance,
            terms,
            space: space.0,
            map_hash: self.spaces.map_hash(space, &map.name),
        };
        let row = self.caller.call(&open).await?.world;
        Ok(WorldId(row.ok_or(PlaceError::Closed)?.id))
    }
}
