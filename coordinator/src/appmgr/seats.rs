//! Getting a player a seat in a match that runs.

use std::sync::Arc;

use evershard_cluster::calls::Failure;
use evershard_protocol::{
    ids::WorldId,
    proto::{
        placement::{FindSeat, Placed},
        store::reserve_seat::Target,
    },
    services::match_instance,
};

use super::placement::{Outcome, PlaceError, Placement};

impl Placement {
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
                let why = "you have opened too many matches; wait a few seconds";
                return Err(PlaceError::NoSeat(why));
            }
            self.open(&map, match_instance(code), Some(terms)).await?;
        }
        let reserved = self.caller.call(&seat).await?;
        match WorldId::from_field(reserved.world) {
            None => Err(PlaceError::NoSeat("there is no such match")),
            Some(_) if reserved.full => Err(PlaceError::NoSeat("it is full")),
            Some(world) if !self.joined_matches.count(request.account, world) => Err(
                PlaceError::NoSeat("you have joined too many matches; wait a few seconds"),
            ),
            Some(world) => self.located(world).await,
        }
    }
}
