//! Getting a player a seat in a match that runs.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use evershard_shared::{
    assets::MapKind,
    calls::Failure,
    ids::WorldId,
    proto::{
        placement::{FindSeat, Placed},
        store::reserve_seat::Target,
    },
    services::match_instance,
};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::placement::{Outcome, PlaceError, Placement};

const MAX_NEW_MATCHES: usize = 3;
const NEW_MATCH_WINDOW: Duration = Duration::from_secs(15);

/// When each account opened its recent matches, by their codes, so that a retry counts once. A
/// world cannot keep this count: opening a match takes the player out of it.
#[derive(Default)]
pub struct NewMatches(Mutex<BTreeMap<(u64, String), Instant>>);

impl NewMatches {
    /// Returns false if the account has opened too many.
    fn count(&self, account: u64, code: &str) -> bool {
        let (mut opened, key) = (self.0.lock(), (account, code.to_owned()));
        opened.retain(|_, at| at.elapsed() < NEW_MATCH_WINDOW);
        let others = opened.keys().filter(|it| it.0 == account && **it != key);
        let is_allowed = others.count() < MAX_NEW_MATCHES;
        if is_allowed {
            opened.entry(key).or_insert_with(Instant::now);
        }
        is_allowed
    }
}

impl Placement {
    pub async fn answer_find_seat(self: Arc<Self>, request: FindSeat) -> Result<Placed, Failure> {
        Ok(self.reply(self.find_seat(request).await))
    }

    async fn find_seat(self: &Arc<Self>, request: FindSeat) -> Outcome {
        let seat = request.seat.unwrap_or_default();
        if let (Some(terms), Some(Target::Code(code)), [name]) =
            (request.create, &seat.target, &seat.maps[..])
        {
            let map = self.maps.get(name).filter(|it| it.kind == MapKind::Dungeon);
            let map = map.ok_or_else(|| PlaceError::NoSuchMap(name.clone()))?;
            if !self.new_matches.count(request.account, code) {
                let why = "you have opened too many matches; wait a few seconds";
                return Err(PlaceError::NoSeat(why));
            }
            self.open(map, match_instance(code), Some(terms)).await?;
        }
        let reserved = self.caller.call(&seat).await?;
        match WorldId::from_field(reserved.world) {
            None => Err(PlaceError::NoSeat("there is no such match")),
            Some(_) if reserved.full => Err(PlaceError::NoSeat("it is full")),
            Some(world) => self.located(world).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_account_opens_so_many_matches_in_a_window_and_a_retry_is_free() {
        let new = NewMatches::default();
        let allowed = ["A", "A", "B", "C", "D", "C"].map(|code| new.count(1, code));
        assert_eq!(allowed, [true, true, true, true, false, true]);
        assert!(new.count(2, "E"));
        tokio::time::advance(NEW_MATCH_WINDOW).await;
        assert!(new.count(1, "D"));
    }
}
