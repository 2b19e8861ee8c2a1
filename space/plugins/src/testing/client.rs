//! A test's client, which decodes real packets.

use std::{cell::OnceCell, time::Duration};

use bytes::Bytes;
use evershard_protocol::{
    lockstep::Inbox,
    proto::{
        game::CloseReason,
        node::Grant,
        relay::{Attach, SessionEvent, session_event::Kind},
        store::Section,
    },
    wire::{Event, Transmit, Viewer},
};
use evershard_transport::impairment::Impairment;

use super::network::Direction;
use crate::prelude::*;

/// Where a test's player stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PlayerStatus {
    /// It has a connection to this world.
    Connected,
    /// The test has cut its connection.
    Disconnected,
    /// It has left for the map of this name. `TestWorld::join` brings it back.
    Teleported(String),
    /// The world has closed its connection, with this reason and message.
    Closed(CloseReason, String),
}

pub(crate) struct TestClient {
    pub name: String,
    pub grant: Grant,
    pub attempt: u32,
    pub view: u32,
    /// Its index is in the low half, so that a session leads back to it.
    pub session: u64,
    pub status: PlayerStatus,
    /// What its status becomes once the frames on the way have arrived.
    pub dismissal: Option<PlayerStatus>,
    pub destination: Option<String>,
    /// The id of the world that it is attached to, or was last.
    pub world: u64,
    pub viewer: Viewer,
    pub awaits_view: bool,
    /// Whether no world has taken it since it left a region for another.
    pub is_crossing: bool,
    pub reads: bool,
    pub up: Direction,
    pub down: Direction,
    pub events: Vec<Event>,
    pub lockstep: Inbox,
    pub received: Vec<u8>,
    /// Its character's sections and summary, read from the store once between two commits.
    pub saved: OnceCell<(Vec<Section>, Bytes)>,
}

impl TestClient {
    pub fn new(name: &str, index: u64, seed: u64) -> Self {
        let account = index + 1;
        let direction = |it: u64| {
            Direction::new(
                Impairment::default(),
                seed ^ (account * 2 + it).rotate_left(32),
            )
        };
        Self {
            name: name.to_owned(),
            grant: Grant {
                account,
                ..Grant::default()
            },
            attempt: 0,
            view: 0,
            session: index,
            status: PlayerStatus::Disconnected,
            dismissal: None,
            destination: None,
            world: 0,
            viewer: Viewer::default(),
            awaits_view: false,
            is_crossing: false,
            reads: true,
            up: direction(0),
            down: direction(1),
            events: Vec::new(),
            lockstep: Inbox::default(),
            received: Vec::new(),
            saved: OnceCell::new(),
        }
    }

    pub fn event(&self, kind: Kind) -> Input {
        let (world, session, kind) = (0, self.session, Some(kind));
        Input::Session(
            GatewayId(1),
            SessionEvent {
                world,
                session,
                kind,
            },
        )
    }

    pub fn attach(&mut self) -> Input {
        (self.view, self.awaits_view) = (self.view + 1, !self.is_crossing || self.awaits_view);
        self.event(Kind::Attach(Attach {
            grant: Some(self.grant),
            attempt: self.attempt,
            view: self.view,
            to_holder: false,
            crossing: self.is_crossing,
        }))
    }

    pub fn is_entering(&self) -> bool {
        self.awaits_view && self.reads && self.status == PlayerStatus::Connected
    }

    pub fn hang_up(&mut self) {
        self.viewer.handle_disconnect();
        self.is_crossing = false;
        self.up.clear();
        self.down.clear();
        (self.status, self.dismissal) = (PlayerStatus::Disconnected, None);
    }

    pub fn connect(&mut self) -> Input {
        self.hang_up();
        (self.session, self.view, self.status) =
            (self.session + (1 << 32), 0, PlayerStatus::Connected);
        self.attach()
    }

    pub fn transmit(&mut self, now: Duration, inbox: &mut Vec<Input>) {
        self.viewer.acknowledge();
        while let Some(transmit) = self.viewer.poll_transmit() {
            self.up.push(now, transmit);
        }
        while let Some(transmit) = self.up.pop(now) {
            inbox.push(self.event(match transmit {
                Transmit::Frame(_, bytes) => Kind::Frame(bytes),
                Transmit::Datagram(bytes) => Kind::Datagram(bytes),
            }));
        }
    }

    pub fn receive(&mut self, now: Duration) {
        while let Some(transmit) = self.down.pop(now) {
            let decoded = match transmit {
                Transmit::Frame(_, bytes) => self.viewer.handle_frame(bytes),
                Transmit::Datagram(bytes) => self.viewer.handle_datagram(bytes),
            };
            decoded.unwrap_or_else(|error| panic!("{error}"));
        }
        if let Some(status) = self.dismissal.take_if(|_| !self.down.has_frames()) {
            self.viewer.handle_close();
            self.status = status;
        }
        while let Some(event) = self.viewer.poll_event() {
            self.awaits_view &= !matches!(event, Event::Entered { .. });
            self.lockstep.offer(&event);
            self.events.push(event);
        }
    }
}
