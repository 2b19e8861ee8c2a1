//! Matches, and the seats of matches and of groups. A seat is taken by a character that the world
//! holds, or reserved for one that is on its way. Both are decided under the world's lock.

use std::time::Duration;

use evershard_protocol::{
    ids::{CharacterId, WorldId},
    proto::{
        services::{MatchInfo, MatchList},
        store::{
            FindMatches, MatchTerms, ReserveGroupSeats, ReserveSeat, SeatReserved,
            reserve_seat::Target,
        },
    },
    services::match_instance,
};

use crate::{Result, Tables, records::*};

/// Longer than starting a world and a teleport can take together.
pub const RESERVATION: Duration = Duration::from_secs(30);
const MAX_LISTED: usize = 50;

/// Who has a seat in some locked worlds.
#[derive(Default)]
pub struct Seats {
    seated: ByWorld<CharacterIds>,
    arrived: ByCharacter<WorldId>,
}

impl Seats {
    /// Reads the seats of those of the worlds that are matches or have reservations. The others
    /// count their characters themselves.
    pub async fn read(tx: &mut dyn Tables, worlds: &[&WorldRecord], now: Duration) -> Result<Self> {
        let ids = |are_matches: bool| -> WorldIds {
            let worlds = worlds.iter().filter(|it| it.terms.is_some() == are_matches);
            worlds.map(|world| world.id).collect()
        };
        let mut counted = tx.with_reservations(&ids(false), now.as_secs()).await?;
        counted.extend(ids(true));
        Ok(Self {
            seated: tx.seated(&counted, now.as_secs()).await?,
            arrived: ByCharacter::new(),
        })
    }

    /// Returns false if the world has no seat for the character.
    pub fn take(&mut self, world: &WorldRecord, character: CharacterId, capacity: u32) -> bool {
        let seats = match &world.terms {
            Some(terms) => terms.seats,
            None if self.seated.contains_key(&world.id) => capacity,
            None => return true,
        };
        let has_seat = self.has_room(world.id, &[character], seats);
        if has_seat {
            self.seated.entry(world.id).or_default().insert(character);
            self.arrived.insert(character, world.id);
        }
        has_seat
    }

    pub fn vacate(&mut self, world: WorldId, character: CharacterId) {
        if let Some(seated) = self.seated.get_mut(&world) {
            seated.remove(&character);
        }
    }

    /// Ends the reservations of those who have arrived.
    pub async fn save(&self, tx: &mut dyn Tables) -> Result<()> {
        tx.delete_reservations(&self.arrived).await
    }

    fn has_room(&self, world: WorldId, characters: &[CharacterId], seats: u32) -> bool {
        let seated = self.seated.get(&world);
        let is_new = |id: &&CharacterId| seated.is_none_or(|seated| !seated.contains(id));
        let new = characters.iter().filter(is_new).count();
        new == 0 || new + seated.map_or(0, CharacterIds::len) <= seats as usize
    }

    fn open_seats(&self, world: &WorldRecord) -> u32 {
        let seats = world.terms.as_ref().map_or(0, |terms| terms.seats);
        seats.saturating_sub(self.seated.get(&world.id).map_or(0, CharacterIds::len) as u32)
    }
}

pub async fn find(tx: &mut dyn Tables, search: FindMatches, now: Duration) -> Result<MatchList> {
    let mut worlds = Vec::new();
    for map in &search.maps {
        worlds.extend(tx.open_worlds(WorldFilter::OfMap(map)).await?.into_values());
    }
    let suits = |terms: &MatchTerms| {
        let has = |(name, value)| terms.attributes.get(name) == Some(value);
        terms.listed && search.attributes.iter().all(has)
    };
    let is_wanted = |world: &&WorldRecord| world.terms.as_ref().is_some_and(suits);
    let wanted: Vec<_> = worlds.iter().filter(is_wanted).collect();
    let seats = Seats::read(tx, &wanted, now).await?;
    let matches = wanted.into_iter().filter_map(|world| {
        let (terms, open_seats) = (world.terms.clone()?, seats.open_seats(world));
        (open_seats >= search.open_seats).then(|| MatchInfo {
            world: world.id.0,
            map: world.key.map.clone(),
            code: String::new(),
            listed: true,
            seats: terms.seats,
            open_seats,
            attributes: terms.attributes,
        })
    });
    let mut matches: Vec<_> = matches.collect();
    matches.sort_by_key(|it| (it.open_seats == 0, it.open_seats, it.world));
    matches.truncate(MAX_LISTED);
    Ok(MatchList {
        matches,
        ..Default::default()
    })
}

pub async fn reserve(
    tx: &mut dyn Tables,
    request: ReserveSeat,
    now: Duration,
) -> Result<SeatReserved> {
    let (id, needs_listing) = match &request.target {
        Some(Target::World(world)) => (Some(WorldId(*world)), true),
        Some(Target::Code(code)) => {
            let instance = match_instance(code);
            let found = tx.open_worlds(WorldFilter::OfInstance(&instance)).await?;
            (found.into_keys().next(), false)
        }
        None => (None, false),
    };
    let world = match id {
        Some(id) => tx.lock_world(id).await?,
        None => None,
    };
    // Without its code, a private match looks as if it did not exist.
    let is_within_reach = |world: &WorldRecord| {
        let terms = world.terms.as_ref();
        terms.is_some_and(|terms| terms.listed || !needs_listing)
            && world.open
            && request.maps.contains(&world.key.map)
    };
    let Some(world) = world.filter(is_within_reach) else {
        return Ok(SeatReserved::default());
    };
    let seats = world.terms.map_or(0, |terms| terms.seats);
    reserve_all(tx, world.id, &[CharacterId(request.character)], seats, now).await
}

pub async fn reserve_for_group(
    tx: &mut dyn Tables,
    request: ReserveGroupSeats,
    now: Duration,
) -> Result<SeatReserved> {
    let world = tx.lock_world(WorldId(request.world)).await?;
    let Some(world) = world.filter(|world| world.open) else {
        return Ok(SeatReserved::default());
    };
    // In order, so that two groups with the same members cannot deadlock.
    let group = request.characters.into_iter().map(CharacterId).collect();
    let group = Vec::from_iter(tx.ownership(&group).await?.into_keys());
    reserve_all(tx, world.id, &group, request.capacity, now).await
}

async fn reserve_all(
    tx: &mut dyn Tables,
    world: WorldId,
    characters: &[CharacterId],
    seats: u32,
    now: Duration,
) -> Result<SeatReserved> {
    let taken = Seats {
        seated: tx.seated(&[world].into(), now.as_secs()).await?,
        ..Seats::default()
    };
    let full = !taken.has_room(world, characters, seats);
    if !full {
        let until = (now + RESERVATION).as_secs();
        for &character in characters {
            tx.put_reservation(character, world, until).await?;
        }
    }
    Ok(SeatReserved {
        world: world.0,
        full,
    })
}
