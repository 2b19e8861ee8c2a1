//! The clients that are attached to a world, and the batches that go out to them.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use evershard_shared::{
    ids::{CharacterId, SessionId},
    proto::{
        game::CloseReason,
        relay::{Attached, Batch, Close, Dismissed, dismissed::Next},
        world::{Entered, FromWorld, Problem, Rpc, ToWorld, problem},
    },
    wire::{BULK_LANE, LANES, MAIN_LANE},
};
use prost::Message;

use super::GatewayId;

/// One attachment of one client connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub gateway: GatewayId,
    pub session: SessionId,
    pub view: u32,
}

impl Address {
    pub fn connection(&self) -> (GatewayId, SessionId) {
        (self.gateway, self.session)
    }
}

/// A message from a client, and how it travelled.
pub(crate) struct Received {
    pub message: ToWorld,
    pub reliable: bool,
}

/// A client that has a character here.
pub(crate) struct Link {
    pub address: Address,
    /// `None` once the character has left, and the link only waits for its last commit.
    pub entity: Option<Entity>,
    /// This tick's messages.
    pub received: Vec<Received>,
    /// What the connection can carry, in bytes a second, once its gateway has said.
    pub bandwidth: Option<u32>,
    /// Set to have the host end the connection.
    pub eviction: Option<Close>,
    /// Goes out with the first frame.
    entered: Option<Entered>,
    frames_sent: [u64; LANES],
}

impl Link {
    pub fn frames_sent(&self, lane: u8) -> u64 {
        self.frames_sent[usize::from(lane)]
    }

    pub fn evict(&mut self, reason: CloseReason, message: &str) {
        self.eviction = Some(close(reason, message));
    }

    /// Sends a frame. Calls wait at the client for all the state that was sent before them.
    pub fn send_frame(&mut self, batches: &mut Batches, lane: u8, mut frame: FromWorld) {
        if lane != MAIN_LANE {
            self.greet(batches);
        }
        let waits_for = |other: usize| match lane {
            MAIN_LANE => frame.left,
            BULK_LANE => other == usize::from(MAIN_LANE),
            _ => other == usize::from(MAIN_LANE) || other == usize::from(BULK_LANE),
        };
        let mut after: Vec<u64> = (0..LANES)
            .map(|other| {
                if waits_for(other) {
                    self.frames_sent[other]
                } else {
                    0
                }
            })
            .collect();
        after.truncate(
            after
                .iter()
                .rposition(|&count| count > 0)
                .map_or(0, |last| last + 1),
        );
        (frame.view, frame.tick, frame.lane) = (self.address.view, batches.tick, lane.into());
        (frame.after, frame.entered) = (after, self.entered.take());
        self.frames_sent[usize::from(lane)] += 1;
        batches.deliver(self.address, lane.into(), |out| {
            frame.encode(out).expect("a vector grows")
        });
    }

    /// Sends the datagram that `write` appends.
    pub fn send_datagram(&self, batches: &mut Batches, write: impl FnOnce(&mut Vec<u8>)) {
        batches.deliver(self.address, Batch::DATAGRAM, write);
    }

    fn greet(&mut self, batches: &mut Batches) {
        if self.entered.is_some() {
            self.send_frame(batches, MAIN_LANE, FromWorld::default());
        }
    }
}

pub(crate) fn close(reason: CloseReason, message: &str) -> Close {
    Close {
        reason: reason.into(),
        message: message.to_owned(),
    }
}

/// This tick's output, by gateway.
#[derive(Default)]
pub(crate) struct Batches {
    tick: u64,
    by_gateway: BTreeMap<GatewayId, (Batch, Vec<u8>)>,
}

impl Batches {
    fn deliver(&mut self, to: Address, lane: u32, write: impl FnOnce(&mut Vec<u8>)) {
        let (batch, payloads) = self.by_gateway.entry(to.gateway).or_default();
        let start = payloads.len();
        write(payloads);
        batch.sessions.push(to.session.0);
        batch.lanes.push(lane);
        batch.lengths.push((payloads.len() - start) as u32);
    }

    fn batch(&mut self, gateway: GatewayId) -> &mut Batch {
        &mut self.by_gateway.entry(gateway).or_default().0
    }

    /// The world has finished with this attachment.
    pub fn dismiss(&mut self, address: Address, next: Next) {
        let dismissed = Dismissed {
            session: address.session.0,
            view: address.view,
            next: Some(next),
        };
        self.batch(address.gateway).dismissed.push(dismissed);
    }
}

/// A call that waits for the commit of its tick.
pub(crate) struct Durable {
    pub to: CharacterId,
    pub lane: u8,
    pub rpc: Rpc,
}

/// Every attached client.
#[derive(Resource, Default)]
pub(crate) struct Links {
    pub by_character: BTreeMap<CharacterId, Link>,
    pub batches: Batches,
    /// This tick's durable calls.
    pub durable: Vec<Durable>,
    by_connection: BTreeMap<(GatewayId, SessionId), CharacterId>,
}

impl Links {
    pub fn begin_tick(&mut self, tick: u64) {
        self.batches.tick = tick;
    }

    pub fn attach(
        &mut self,
        character: CharacterId,
        entity: Entity,
        address: Address,
        entered: Entered,
    ) {
        let attached = Attached {
            session: address.session.0,
            view: address.view,
        };
        self.batches.batch(address.gateway).attached.push(attached);
        self.by_connection.insert(address.connection(), character);
        let link = Link {
            address,
            entity: Some(entity),
            received: Vec::new(),
            bandwidth: None,
            eviction: None,
            entered: Some(entered),
            frames_sent: [0; LANES],
        };
        self.by_character.insert(character, link);
    }

    pub fn detach(&mut self, character: CharacterId) -> Option<Link> {
        let link = self.by_character.remove(&character)?;
        self.by_connection.remove(&link.address.connection());
        Some(link)
    }

    pub fn character_on(&self, connection: (GatewayId, SessionId)) -> Option<CharacterId> {
        self.by_connection.get(&connection).copied()
    }

    /// Sends a frame, if the character has a client.
    pub fn send_frame(&mut self, to: CharacterId, lane: u8, frame: FromWorld) {
        if let Some(link) = self.by_character.get_mut(&to) {
            link.send_frame(&mut self.batches, lane, frame);
        }
    }

    /// Tells a player that something they asked for has failed.
    pub fn report(&mut self, to: CharacterId, kind: problem::Kind, message: String) {
        let problems = vec![Problem {
            kind: kind.into(),
            message,
        }];
        // Not on the main lane, where it could be the view's first frame, ahead of the schema.
        if self
            .by_character
            .get(&to)
            .is_some_and(|link| link.entered.is_none())
        {
            self.send_frame(
                to,
                MAIN_LANE + 1,
                FromWorld {
                    problems,
                    ..FromWorld::default()
                },
            );
        }
    }

    pub fn finish_tick(&mut self, world: u64, epoch: u64) -> Vec<(GatewayId, Batch)> {
        for link in self.by_character.values_mut() {
            link.received.clear();
            link.greet(&mut self.batches);
        }
        let finish = |(gateway, (batch, payloads)): (GatewayId, (Batch, Vec<u8>))| {
            (
                gateway,
                Batch {
                    world,
                    epoch,
                    payloads: payloads.into(),
                    ..batch
                },
            )
        };
        std::mem::take(&mut self.batches.by_gateway)
            .into_iter()
            .map(finish)
            .collect()
    }
}
