//! What the host does with the things that systems asked for during a tick.

use std::collections::btree_map::Entry;

use evershard_protocol::{
    ids::{CharacterId, WorldId},
    proto::{game::CloseReason, node::Done, relay::dismissed::Next, store::Release},
};
use prost::Message;

use super::{HostedWorld, Request, links::Links, seats::Departure};
use crate::{
    basics::{
        LeaveCause, StableId, TeleportError, WorldControl, arrival, control::Order, jobs,
        questions::Questions, stable_id::IdRegistry, travel::Travelling,
    },
    services::channels::Airwaves,
};

impl HostedWorld {
    /// Whoever is sent away here leaves at the end of the next tick, so plugins hear of it first.
    pub(super) fn take_requests(&mut self) -> Vec<Request> {
        let jobs = jobs::take_started(&mut self.world).into_iter();
        let mut requests: Vec<_> = jobs.map(Request::Job).collect();
        let mut questions = self.world.resource_mut::<Questions>();
        requests.extend((questions.asked.drain(..)).map(|(id, it)| Request::Question(id, it)));
        (self.world.resource_mut::<Airwaves>()).take_requests(&mut requests);
        for order in self.world.resource_mut::<WorldControl>().take_orders() {
            match order {
                Order::Leave {
                    character,
                    quest,
                    arrival,
                } => {
                    // A search from the character's last stay here may still be out.
                    if let Entry::Vacant(entry) = self.teleports.entry(character) {
                        entry.insert(arrival);
                        requests.push(Request::FindWorld(character, quest));
                    }
                }
                Order::Kick { character, reason } => {
                    let (seats, mut scene) = self.scene();
                    seats.depart(
                        &mut scene,
                        character,
                        Departure::closing(LeaveCause::Kicked, CloseReason::Kicked, &reason),
                    );
                }
                Order::ChangePlugin(change) => requests.push(Request::ChangePlugin(change)),
            }
        }
        let evictions = std::mem::take(&mut self.world.resource_mut::<Links>().evictions);
        for (character, close) in evictions {
            let (seats, mut scene) = self.scene();
            seats.drop_link(&mut scene, character, Some(Next::Close(close)));
        }
        requests
    }

    pub(super) fn finish_teleport(
        &mut self,
        character: CharacterId,
        found: Result<WorldId, String>,
    ) {
        let Some(mut arrival) = self.teleports.remove(&character) else {
            return;
        };
        let (seats, mut scene) = self.scene();
        match found {
            Ok(destination) => {
                arrival.world = destination.0;
                let release = Release {
                    destination: destination.0,
                    arrival: arrival.encode_to_vec().into(),
                    ..Release::default()
                };
                let departure = Departure {
                    cause: LeaveCause::Teleported,
                    next: Next::Reroute(Done {}),
                    release,
                };
                seats.depart(&mut scene, character, departure);
            }
            Err(why) => {
                let id = StableId { id: character.0 };
                if let Some(entity) = scene.world.resource::<IdRegistry>().entity(id) {
                    scene.world.entity_mut(entity).remove::<Travelling>();
                    arrival::fail(
                        scene.world,
                        entity,
                        arrival.map,
                        TeleportError::Refused(why),
                    );
                }
            }
        }
    }
}
