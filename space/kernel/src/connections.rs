//! The clients that are attached to a world.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use bevy_ecs::prelude::*;
use bytes::Bytes;
use evershard_protocol::{
    ids::{CharacterId, SessionId},
    proto::{
        game::CloseReason,
        relay::{Batch, Close},
        world::{Ack, Call, Entered, FromWorld, Problem, Rpc, problem},
    },
    terrain::{Chunks, Point},
    wire::{BULK_LANE, LANES, MAIN_LANE},
};
use prost::{Message, encoding};

use crate::{
    batches::{Address, Batches, GatewayId},
    chunk_requests::ChunkRequests,
    table_resource,
};

#[expect(clippy::disallowed_types, reason = "it is never iterated")]
type BySession = std::collections::HashMap<(GatewayId, SessionId), usize>;

/// So that a crowd that arrives at once does not swamp the links to the gateways.
const MESH_BYTES_PER_TICK: usize = 8 << 20;

/// The calls of one message from a client.
pub struct Received {
    /// The connection's index, and its address in case another has taken its place.
    pub from: (usize, Address),
    pub calls: Vec<Call>,
    pub reliable: bool,
}

/// The start of a view.
pub struct Greeting {
    /// Without its grid and portals.
    pub entered: Entered,
    /// Those fields, encoded once for all.
    pub terrain: Bytes,
}

impl Greeting {
    /// Writes `FromWorld.entered`, and returns the offset at which the terrain belongs.
    fn encode(self, out: &mut Vec<u8>) -> usize {
        const ENTERED: u32 = 5;
        let mut before = self.entered;
        let after = Entered {
            former_tick: before.former_tick.take(),
            speed: std::mem::take(&mut before.speed),
            ..Entered::default()
        };
        let length = before.encoded_len() + self.terrain.len() + after.encoded_len();
        encoding::encode_key(ENTERED, encoding::WireType::LengthDelimited, out);
        encoding::encode_varint(length as u64, out);
        before.encode_raw(out);
        let offset = out.len();
        after.encode_raw(out);
        offset
    }
}

/// A client that has a character here.
pub struct Connection {
    pub character: CharacterId,
    pub address: Address,
    /// `None` once the character has left, and the connection only waits for its last commit.
    pub entity: Option<Entity>,
    /// All that the client has acknowledged since this was last taken.
    pub ack: Option<Ack>,
    /// What the connection can carry, in bytes a second, once its gateway has said.
    pub bandwidth: Option<u32>,
    /// Goes out with the first frame.
    greeting: Option<Box<Greeting>>,
    frames_sent: [u64; LANES],
    has_asked_for_mesh: bool,
    /// Whether its view goes on from the one that it had in another world.
    pub keeps_view: bool,
    chunks: ChunkRequests,
}

impl Connection {
    pub fn frames_sent(&self, lane: u8) -> u64 {
        self.frames_sent[usize::from(lane)]
    }

    /// An acknowledgement repeats the earlier ones, so the furthest is enough.
    pub fn acknowledge(&mut self, ack: Ack) {
        let progress = |ack: &Ack| (ack.packet, ack.earlier, ack.frames, ack.bulk_frames);
        if self
            .ack
            .is_none_or(|known| progress(&known) < progress(&ack))
        {
            self.ack = Some(ack);
        }
    }

    /// Sends a frame, and returns its size without the greeting. Calls wait at the client for all
    /// the state that was sent before them.
    pub fn send_frame(&mut self, batches: &mut Batches, lane: u8, frame: FromWorld) -> usize {
        self.send_with_schema(batches, lane, frame, None)
    }

    /// The same, with encoded fields that other clients get too, such as `FromWorld.schema`. They
    /// are left out of the size.
    pub fn send_with_schema(
        &mut self,
        batches: &mut Batches,
        lane: u8,
        frame: FromWorld,
        schema: Option<&Bytes>,
    ) -> usize {
        if lane != MAIN_LANE {
            self.greet(batches);
        }
        let waits_for = |other: u8| match lane {
            MAIN_LANE => frame.left,
            BULK_LANE => other == MAIN_LANE,
            _ => other == MAIN_LANE || other == BULK_LANE,
        };
        let awaited = |other: u8| u64::from(waits_for(other)) * self.frames_sent(other);
        let last = (0..LANES as u8).rfind(|&other| awaited(other) > 0);
        // The fields before `entered`.
        let head = FromWorld {
            view: self.address.view,
            tick: batches.tick,
            lane: lane.into(),
            after: last.map_or(Vec::new(), |last| (0..=last).map(awaited).collect()),
            ..FromWorld::default()
        };
        self.frames_sent[usize::from(lane)] += 1;
        let (greeting, mut shared, mut greeting_size) = (self.greeting.take(), Vec::new(), 0);
        let size = batches.deliver(self.address, lane.into(), |out| {
            let start = out.len();
            head.encode_raw(out);
            if let Some(greeting) = greeting {
                let (terrain, before) = (greeting.terrain.clone(), out.len());
                shared.push((greeting.encode(out) - start, terrain));
                greeting_size = out.len() - before;
            }
            shared.extend(schema.map(|schema| (out.len() - start, schema.clone())));
            frame.encode_raw(out);
        });
        for (offset, bytes) in shared.iter().filter(|(_, bytes)| !bytes.is_empty()) {
            batches.splice(self.address.gateway, *offset, bytes);
        }
        size - greeting_size
    }

    /// Sends the datagram that `write` appends.
    pub fn send_datagram(&self, batches: &mut Batches, write: impl FnOnce(&mut Vec<u8>)) {
        batches.deliver(self.address, Batch::DATAGRAM, write);
    }

    fn greet(&mut self, batches: &mut Batches) {
        if self.greeting.is_some() {
            self.send_frame(batches, MAIN_LANE, FromWorld::default());
        }
    }
}

pub fn close(reason: CloseReason, message: &str) -> Close {
    Close {
        reason: reason.into(),
        message: message.to_owned(),
    }
}

/// A call that waits for the commit of its tick.
pub struct Durable {
    pub to: CharacterId,
    pub lane: u8,
    pub rpc: Rpc,
}

/// Every attached client.
#[derive(Default)]
pub struct Connections {
    /// A connection keeps its index for as long as it lasts.
    pub all: Vec<Option<Connection>>,
    /// This tick's calls from clients.
    pub received: Vec<Received>,
    pub batches: Batches,
    /// This tick's durable calls.
    pub durable: Vec<Durable>,
    /// The connections that the kernel is to end after this tick.
    pub evictions: Vec<(CharacterId, Close)>,
    by_character: BTreeMap<CharacterId, usize>,
    by_session: BySession,
    free: BTreeSet<usize>,
    attached_this_tick: Vec<usize>,
    /// The connections that wait for the map's mesh, and the field that holds it.
    lack_mesh: VecDeque<(usize, Address)>,
    encoded_mesh: Bytes,
    lack_chunks: VecDeque<(usize, Address)>,
    generation: u64,
}

table_resource!(Connections);

impl Connections {
    pub fn count(&self) -> usize {
        self.by_character.len()
    }

    /// Rises whenever a connection comes or goes, or loses its character.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub(crate) fn attach(
        &mut self,
        character: CharacterId,
        entity: Entity,
        address: Address,
        greeting: Greeting,
    ) {
        self.detach(character);
        self.batches.announce(address);
        let index = self.free.pop_first().unwrap_or(self.all.len());
        self.all.resize_with(self.all.len().max(index + 1), || None);
        self.all[index] = Some(Connection {
            character,
            address,
            entity: Some(entity),
            ack: None,
            bandwidth: None,
            keeps_view: greeting.entered.former_tick.is_some(),
            greeting: Some(Box::new(greeting)),
            frames_sent: [0; LANES],
            has_asked_for_mesh: false,
            chunks: ChunkRequests::default(),
        });
        self.by_character.insert(character, index);
        (self.by_session).insert((address.gateway, address.session), index);
        self.attached_this_tick.push(index);
        self.generation += 1;
    }

    pub(crate) fn detach(&mut self, character: CharacterId) -> Option<Connection> {
        let index = self.by_character.remove(&character)?;
        let connection = self.all[index].take()?;
        let Address {
            gateway, session, ..
        } = connection.address;
        self.by_session.remove(&(gateway, session));
        self.free.insert(index);
        self.generation += 1;
        Some(connection)
    }

    /// The character has left, and its connection stays only for the answer to its last commit.
    pub(crate) fn orphan(&mut self, character: CharacterId) {
        if let Some((connection, _)) = self.of(character) {
            connection.entity = None;
            self.generation += 1;
        }
    }

    /// The connection of a session, with its index.
    pub(crate) fn on(
        &mut self,
        gateway: GatewayId,
        session: SessionId,
    ) -> Option<(usize, &mut Connection)> {
        let index = *self.by_session.get(&(gateway, session))?;
        Some((index, self.all[index].as_mut()?))
    }

    /// Sends a frame, if the character has a client.
    pub fn send_frame(&mut self, to: CharacterId, lane: u8, frame: FromWorld) {
        if let Some((connection, batches)) = self.of(to) {
            connection.send_frame(batches, lane, frame);
        }
    }

    pub(crate) fn send_to_all(&mut self, lane: u8, frame: FromWorld) {
        for connection in self.all.iter_mut().flatten() {
            connection.send_frame(&mut self.batches, lane, frame.clone());
        }
    }

    fn of(&mut self, character: CharacterId) -> Option<(&mut Connection, &mut Batches)> {
        let connection = self.all[*self.by_character.get(&character)?].as_mut()?;
        Some((connection, &mut self.batches))
    }

    /// Tells a player that something they asked for has failed.
    pub fn report(&mut self, to: CharacterId, kind: problem::Kind, message: String) {
        let kind = kind.into();
        // Not on the main lane, where it could be the view's first frame, ahead of the schema.
        if self.of(to).is_some_and(|(it, _)| it.greeting.is_none()) {
            let frame = FromWorld {
                problems: vec![Problem { kind, message }],
                ..FromWorld::default()
            };
            self.send_frame(to, MAIN_LANE + 1, frame);
        }
    }

    /// Sends a connection the map's mesh soon, unless it has asked before.
    pub(crate) fn ask_for_mesh(&mut self, index: usize, mesh: Bytes) {
        if let Some(connection) = &mut self.all[index]
            && !std::mem::replace(&mut connection.has_asked_for_mesh, true)
        {
            self.lack_mesh.push_back((index, connection.address));
        }
        if self.encoded_mesh.is_empty() {
            let frame = FromWorld {
                mesh,
                ..FromWorld::default()
            };
            self.encoded_mesh = frame.encode_to_vec().into();
        }
    }

    /// Tells each client whose view begins in this tick where to fetch its first chunks.
    pub fn locate_newcomers(&mut self, place_of: impl Fn(Entity) -> Option<Point>) {
        for &index in &self.attached_this_tick {
            if let Some(connection) = &mut self.all[index]
                && let Some(greeting) = &mut connection.greeting
                && let Some(at) = connection.entity.and_then(&place_of)
            {
                (greeting.entered.x, greeting.entered.z) = (at.x, at.z);
            }
        }
    }

    /// Sends a connection these chunks soon, in place of those that it waits for. There are some.
    pub(crate) fn ask_for_chunks(&mut self, index: usize, wanted: Vec<u32>) {
        if let Some(connection) = &mut self.all[index] {
            if connection.chunks.is_empty() {
                self.lack_chunks.push_back((index, connection.address));
            }
            connection.chunks.replace(wanted);
        }
    }

    pub(crate) fn send_chunks(&mut self, chunks: &Chunks) {
        let (mut turns, mut sent) = (0..self.lack_chunks.len(), 0);
        while sent < MESH_BYTES_PER_TICK
            && let Some((index, address)) = turns.next().and_then(|_| self.lack_chunks.pop_front())
        {
            let Some(connection) = self.all[index].as_mut().filter(|it| it.address == address)
            else {
                continue;
            };
            let fields = connection.chunks.take(chunks, self.batches.tick);
            sent += fields.iter().map(|it| it.len()).sum::<usize>();
            if !connection.chunks.is_empty() {
                self.lack_chunks.push_back((index, address));
            }
            if !fields.is_empty() {
                let head = FromWorld {
                    view: address.view,
                    ..FromWorld::default()
                };
                self.batches.deliver(address, BULK_LANE.into(), |out| {
                    head.encode_raw(out);
                    fields.iter().for_each(|it| out.extend_from_slice(it));
                });
            }
        }
    }

    fn send_meshes(&mut self) {
        let mut sent = 0;
        while sent < MESH_BYTES_PER_TICK
            && let Some((index, address)) = self.lack_mesh.pop_front()
        {
            if self.all[index]
                .as_ref()
                .is_some_and(|it| it.address == address)
            {
                let head = FromWorld {
                    view: address.view,
                    ..FromWorld::default()
                };
                let write = |out: &mut Vec<u8>| head.encode_raw(out);
                let offset = self.batches.deliver(address, BULK_LANE.into(), write);
                self.batches
                    .splice(address.gateway, offset, &self.encoded_mesh);
                sent += self.encoded_mesh.len();
            }
        }
    }

    pub(crate) fn finish_tick(&mut self, world: u64, epoch: u64) -> Vec<(GatewayId, Batch)> {
        self.send_meshes();
        self.received.clear();
        for index in self.attached_this_tick.drain(..) {
            if let Some(connection) = &mut self.all[index] {
                connection.greet(&mut self.batches);
            }
        }
        self.batches.finish(world, epoch)
    }
}
