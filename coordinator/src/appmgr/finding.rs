//! Which world of a map, or which match, a player is given, and opening one if there is none.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use evershard_cluster::calls::Failure;
use evershard_protocol::{
    ids::WorldId,
    proto::{
        node::MapVersion,
        placement::{FindSeat, FindWorld, Placed, placed},
        store::{MatchTerms, OpenWorld, ReserveGroupSeats, WorldRow, reserve_seat::Target},
    },
    services::match_instance,
};

use super::{
    map_versions::PlacementCause,
    placement::{Outcome, PlaceError, Placement, unavailable},
    requirements::Requirements,
};

const MAX_PARTY_BYTES: usize = 256;
/// How many copies of a public map are tried for a group.
const MAX_GROUP_TRIES: usize = 64;
/// The prefix of the party name that a space makes up for a character with no party.
const ALONE: &str = "alone:";

impl Placement {
    pub async fn answer_find(self: Arc<Self>, request: FindWorld) -> Result<Placed, Failure> {
        let map = async { self.as_stored(self.map(&request.map).await?).await };
        let map = match map.await {
            // It was a public map when the player was last there.
            Ok(map) if map.dungeon && request.party.is_empty() => {
                return Ok(self.reply(Err(PlaceError::NoSuchMap(request.map))));
            }
            Ok(map) => map,
            Err(error) => return Ok(self.reply(Err(error))),
        };
        if map.regions.is_some() && request.region.is_none() && request.character == 0 {
            return Ok(Placed {
                result: placed::Result::WhichRegion.into(),
                ..Placed::default()
            });
        }
        if map.regions.is_some() || request.region.is_some() {
            let outcome = self.find_region(map, &request).await;
            return Ok(match request.if_open {
                true => self.reply_to_neighbour(outcome),
                false => self.reply_to_traveller(outcome),
            });
        }
        let (party, mut full) = match map.dungeon {
            true => (request.party, BTreeSet::new()),
            false => (String::new(), request.full.into_iter().collect()),
        };
        if !map.dungeon && !request.companions.is_empty() {
            match self.copies_to_avoid(&map, request.companions, &full).await {
                Ok(copies) => full.extend(copies),
                Err(error) => return Ok(self.reply(Err(error.into()))),
            }
        }
        if party.len() > MAX_PARTY_BYTES {
            let why = format!("a party's name is at most {MAX_PARTY_BYTES} bytes");
            return Err(Failure(why));
        }
        if map.dungeon && request.account != 0 {
            let (recent, what) = match party.starts_with(ALONE) {
                true => (&self.own_dungeons, "entered too many dungeons"),
                false => (&self.party_dungeons, "joined too many parties"),
            };
            if !recent.count(request.account, (map.name.clone(), party.clone())) {
                return Ok(self.reply(Err(PlaceError::TooMany(what))));
            }
        }
        Ok(self.reply_to_traveller(self.find_room(map, party, full, request.group).await?))
    }

    fn reply_to_traveller(&self, outcome: Outcome) -> Placed {
        match outcome {
            // The caller asked for a map, and may ask again.
            Err(error @ (PlaceError::Closed | PlaceError::Homeless(_))) => {
                self.reply(Err(unavailable(&error.to_string())))
            }
            outcome @ Err(PlaceError::Broken(_)) => Placed {
                result: placed::Result::Broken.into(),
                ..self.reply(outcome)
            },
            outcome => self.reply(outcome),
        }
    }

    /// That a region is closed is an answer, and counts as no refusal.
    fn reply_to_neighbour(&self, outcome: Outcome) -> Placed {
        match outcome {
            Err(PlaceError::Closed) => Placed {
                result: placed::Result::Closed.into(),
                ..Placed::default()
            },
            outcome => self.reply(outcome),
        }
    }

    /// Finds a world, and if there is a group, reserves seats in it for all its members.
    async fn find_room(
        self: &Arc<Self>,
        map: MapVersion,
        party: String,
        mut full: BTreeSet<u64>,
        group: Vec<u64>,
    ) -> Result<Outcome, Failure> {
        for _ in 0..MAX_GROUP_TRIES {
            let key = (map.name.clone(), party.clone(), full.clone());
            let work = self.clone().find(map.clone(), party.clone(), full.clone());
            let route = match self.finding.join(key, work).await? {
                Ok(route) if !group.is_empty() => route,
                outcome => return Ok(outcome),
            };
            let reserve = ReserveGroupSeats {
                world: route.world,
                characters: group.clone(),
                capacity: map.capacity,
            };
            match self.caller.call(&reserve).await {
                Err(error) => return Ok(Err(error.into())),
                Ok(reserved) if reserved.world == 0 => return Ok(Err(PlaceError::Closed)),
                Ok(reserved) if !reserved.full => return Ok(Ok(route)),
                Ok(_) if map.dungeon || group.len() > map.capacity as usize => break,
                Ok(_) => full.insert(route.world),
            };
        }
        Ok(Err(PlaceError::NoSeat(
            "it has no room for the whole group",
        )))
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
        let rows = self.rows(&map.name, 0).await?.into_iter();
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
        let needs = Requirements::read(&self.caller, &map.name, map.dungeon, 0).await?;
        let version = self.version_choice(&map.name, 0, PlacementCause::Start);
        let avoid = BTreeSet::new();
        let space = self.spaces.choose(&needs, &version, &avoid).await?;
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

    pub async fn answer_find_seat(self: Arc<Self>, request: FindSeat) -> Result<Placed, Failure> {
        Ok(self.reply(self.find_seat(request).await))
    }

    async fn find_seat(self: &Arc<Self>, request: FindSeat) -> Outcome {
        let seat = request.seat.unwrap_or_default();
        if let (Some(terms), Some(Target::Code(code)), [name]) =
            (request.create, &seat.target, &seat.maps[..])
        {
            let map = self.map(name).await?;
            if !map.dungeon {
                return Err(PlaceError::NoSuchMap(name.clone()));
            }
            if !self.new_matches.count(request.account, code.clone()) {
                return Err(PlaceError::TooMany("opened too many matches"));
            }
            self.open(&map, match_instance(code), Some(terms)).await?;
        }
        let reserved = self.caller.call(&seat).await?;
        match WorldId::from_field(reserved.world) {
            None => Err(PlaceError::NoSeat("there is no such match")),
            Some(_) if reserved.full => Err(PlaceError::NoSeat("it is full")),
            Some(world) if !self.joined_matches.count(request.account, world) => {
                Err(PlaceError::TooMany("joined too many matches"))
            }
            Some(world) => self.located(world).await,
        }
    }
}
