//! The world proxies, the queue to each space, and the relay's other output.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use bytes::Bytes;
use evershard_protocol::{
    ids::{Epoch, SessionId, WorldId},
    proto::{
        game::from_game,
        node::{Grant, Route},
        relay::{Batch, SessionEvent, session_event::Kind},
    },
};
use evershard_transport::Closed;

use super::SearchHistory;

/// A `ToSpace` takes no more events once it has this many bytes.
const FRAME_BYTES: usize = 256 << 10;
/// With this many bytes waiting for a link, datagrams are dropped.
const CONGESTED_BYTES: usize = 4 << 20;
/// With this many, the link is given up, which detaches its sessions. Dropping a single event
/// would leave a gap in a client's calls, or a session that the world never lets go.
const MAX_QUEUED_BYTES: usize = 32 << 20;
/// The number of `ToSpace.events`.
const EVENTS_FIELD: u32 = 1;

/// Where a space takes links.
pub type SpaceAddress = Arc<str>;

/// Something for the driver to do.
#[derive(Debug, PartialEq)]
pub enum Output {
    /// Send a client a frame, on this lane.
    Frame(SessionId, u8, from_game::Kind),
    /// Send a client a datagram. The bytes are a slice of a whole batch.
    Datagram(SessionId, Bytes),
    /// Call `handle_bandwidth` with what a client's connection can carry now.
    Measure(SessionId),
    /// Close a client's connection after its frames. The relay has forgotten the session.
    Close(SessionId, Closed),
    /// Find a session's world, and call `handle_found`.
    Find(SessionId, Grant, SearchHistory),
    /// Make a link to a space, and call `handle_link_down` when it ends.
    Dial(SpaceAddress),
    /// `poll_frame` has something for this space again.
    Flush(SpaceAddress),
    /// The space does not read. End its link.
    Overflow(SpaceAddress),
}

/// One world's sessions on this gateway. It exists while there are any.
pub struct WorldProxy {
    /// The highest that this gateway has heard of.
    pub epoch: Epoch,
    pub space: SpaceAddress,
    pub sessions: BTreeSet<SessionId>,
}

/// The encoded events that wait for a link, also while it is being dialled.
#[derive(Default)]
struct SpaceQueue {
    frames: VecDeque<Vec<u8>>,
    bytes: usize,
}

#[derive(Default)]
pub struct Routing {
    pub proxies: BTreeMap<WorldId, WorldProxy>,
    pub outputs: VecDeque<Output>,
    /// One for each link. A link stays until it breaks.
    queues: BTreeMap<SpaceAddress, SpaceQueue>,
}

impl Routing {
    /// Adds a session to a world's proxy. If there is none, one is made from `route`.
    pub fn join(&mut self, route: &Route, session: SessionId) {
        let proxy = self.proxies.entry(WorldId(route.world));
        let proxy = proxy.or_insert_with(|| WorldProxy {
            epoch: Epoch(route.epoch),
            space: route.address.as_str().into(),
            sessions: BTreeSet::new(),
        });
        proxy.sessions.insert(session);
        self.queues.entry(proxy.space.clone()).or_insert_with(|| {
            self.outputs.push_back(Output::Dial(proxy.space.clone()));
            SpaceQueue::default()
        });
    }

    pub fn leave(&mut self, world: WorldId, session: SessionId) {
        let proxy = self.proxies.get_mut(&world).expect("it has a session");
        proxy.sessions.remove(&session);
        if proxy.sessions.is_empty() {
            self.proxies.remove(&world);
        }
    }

    /// Queues an event for a world that the session has joined.
    pub fn send(&mut self, world: WorldId, session: SessionId, kind: Kind) {
        let space = &self.proxies[&world].space;
        let limit = match kind {
            Kind::Datagram(_) => CONGESTED_BYTES,
            _ => MAX_QUEUED_BYTES,
        };
        let Some(queue) = self.queues.get_mut(space).filter(|it| it.bytes < limit) else {
            return;
        };
        if queue.frames.is_empty() {
            self.outputs.push_back(Output::Flush(space.clone()));
        }
        let frame = match queue.frames.back_mut() {
            Some(last) if last.len() < FRAME_BYTES => last,
            _ => queue.frames.push_back_mut(Vec::new()),
        };
        let event = SessionEvent {
            world: world.0,
            session: session.0,
            kind: Some(kind),
        };
        let before = frame.len();
        prost::encoding::message::encode(EVENTS_FIELD, &event, frame);
        queue.bytes += frame.len() - before;
        if queue.bytes >= MAX_QUEUED_BYTES {
            self.outputs.push_back(Output::Overflow(space.clone()));
        }
    }

    /// Passes one delivery of a batch to its client.
    pub fn deliver(&mut self, session: SessionId, lane: u32, bytes: Bytes) {
        self.outputs.push_back(if lane == Batch::DATAGRAM {
            Output::Datagram(session, bytes)
        } else {
            let lane = lane.try_into().unwrap_or(u8::MAX);
            Output::Frame(session, lane, from_game::Kind::World(bytes))
        });
    }

    /// Sends a client one of the gateway's own frames.
    pub fn tell(&mut self, session: SessionId, kind: from_game::Kind) {
        self.outputs.push_back(Output::Frame(session, 0, kind));
    }

    pub fn poll_frame(&mut self, space: &SpaceAddress) -> Option<Bytes> {
        // A queue that has overflowed stays full, so that nothing follows a dropped event.
        let queue = (self.queues.get_mut(space)).filter(|it| it.bytes < MAX_QUEUED_BYTES)?;
        let frame = queue.frames.pop_front()?;
        queue.bytes -= frame.len();
        Some(frame.into())
    }

    /// Drops a space's queue, and returns the worlds that run there.
    pub fn remove_space(&mut self, space: &SpaceAddress) -> Vec<WorldId> {
        self.queues.remove(space);
        let there = self.proxies.iter().filter(|(_, it)| it.space == *space);
        there.map(|(&world, _)| world).collect()
    }

    pub fn queued_bytes(&self) -> usize {
        self.queues.values().map(|queue| queue.bytes).sum()
    }
}
