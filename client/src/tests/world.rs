//! A fake world with one character. Calling `Name` is answered with the same `Name`.

use std::time::Duration;

use bytes::Bytes;
use evershard_protocol::{
    proto::{
        Described,
        builtin::{Enter, MoveTo},
        game::{FromGame, Hello, ToGame, Welcome, from_game, to_game},
        world,
        world::{Call, Entered, FromWorld, Outcome, RpcType, Spawn, ToWorld},
    },
    wire::packet::{Body, Header},
};
use evershard_transport::Inbound;
use prost::{Message, Name as _};

use crate::{Course, Motion, Name, Point, Pose, Problem, ProblemKind};

pub const GRACE: Duration = Duration::from_secs(20);
pub const TICK: Duration = Duration::from_millis(50);
pub const START: Point = Point::new(4.5, 4.5);
pub const ME: u64 = 3;
pub const NAME: u32 = 1;
const MOVE_TO: u32 = 2;
const ENTER: u32 = 3;
/// Units a tick.
const SPEED: f32 = 0.25;

#[derive(Default)]
pub struct World {
    /// What it has for the client.
    pub outbox: Vec<Inbound>,
    /// Whether it has stopped ticking.
    pub stalled: bool,
    pub logged_out: bool,
    pub acknowledged: u64,
    pub acknowledgements: u64,
    /// Whether every tenth packet is lost.
    pub lossy: bool,
    /// How far behind the world's tick the last call was looking.
    pub rewind: u64,
    header: Header,
    motion: Motion,
    calls: Vec<Call>,
    wants_out: bool,
}

pub fn name(name: &str) -> Name {
    Name { name: name.into() }
}

impl World {
    /// It starts with the gateway's welcome, which has this ticket.
    pub fn new(ticket: Bytes) -> Self {
        let (mut world, grace_ms) = (Self::default(), GRACE.as_millis() as u32);
        world.tell(from_game::Kind::Welcome(Welcome {
            ticket,
            grace_ms,
            ..Welcome::default()
        }));
        world.enter("harbor");
        world
    }

    pub fn handle(&mut self, inbound: Inbound) {
        let bytes = match inbound {
            Inbound::Datagram(bytes) => bytes,
            Inbound::Frame(frame) => match ToGame::decode(frame).unwrap().kind {
                Some(to_game::Kind::World(bytes)) => bytes,
                _ => panic!("a second hello"),
            },
        };
        let message = ToWorld::decode(bytes).unwrap();
        if message.view == u32::from(self.header.view) {
            self.acknowledged = message.ack.map_or(self.acknowledged, |ack| ack.packet);
            self.acknowledgements += u64::from(message.ack.is_some());
            self.calls.extend(message.calls);
            self.wants_out |= message.log_out;
        }
    }

    pub fn tick(&mut self) {
        if self.stalled {
            return;
        }
        let view = self.header.view;
        for call in std::mem::take(&mut self.calls) {
            if self.header.view == view {
                self.apply(call);
            }
        }
        if self.wants_out {
            self.call("saved");
            self.logged_out = true;
        }
        self.header.tick += 1;
        self.header.number += 1;
        let (mut packet, mut record, mut body) = (Vec::new(), Vec::new(), Body::default());
        self.header.encode(&mut packet);
        Motion::encode(Some(&self.motion), &mut record);
        body.put_motion(0, &record);
        body.drain_into(&mut packet);
        if !(self.lossy && self.header.number.is_multiple_of(10)) {
            self.outbox.push(Inbound::Datagram(packet.into()));
        }
    }

    /// Calls the client with a `Name`.
    pub fn call(&mut self, text: &str) {
        self.send(|frame| {
            frame.rpcs.push(world::Rpc {
                rpc: NAME,
                payload: name(text).encode_to_vec().into(),
                entity: ME,
            });
        });
    }

    pub fn send(&mut self, fill: impl FnOnce(&mut FromWorld)) {
        let mut frame = FromWorld {
            view: self.header.view.into(),
            tick: self.header.tick,
            ..FromWorld::default()
        };
        fill(&mut frame);
        self.header.frames += 1;
        self.tell(from_game::Kind::World(frame.encode_to_vec().into()));
    }

    /// Sends a frame as the gateway.
    pub fn tell(&mut self, kind: from_game::Kind) {
        let frame = FromGame { kind: Some(kind) }.encode_to_vec();
        self.outbox.push(Inbound::Frame(frame.into()));
    }

    fn apply(&mut self, call: Call) {
        self.header.settled = call.number;
        // A call that was held for a new connection saw the tick of the old one's world.
        self.rewind = self.header.tick.saturating_sub(call.seen_tick);
        let mut outcome = Outcome {
            number: call.number,
            ..Outcome::default()
        };
        let mut map = None;
        match call.rpc {
            NAME => outcome.reply = Some(call.payload),
            MOVE_TO => {
                let MoveTo { x, z } = MoveTo::decode(call.payload).unwrap();
                let walked = (self.header.tick - self.motion.tick) as f32;
                self.motion = Motion {
                    tick: self.header.tick,
                    pose: (self.motion).pose_after(walked, &crate::Grid::open_plane().into()),
                    course: Course::Path(vec![Point::new(x, z)]),
                    speed: SPEED,
                };
            }
            _ => map = Some(Enter::decode(call.payload).unwrap().map),
        }
        if map.as_deref() == Some("vault") {
            outcome.refusal = Some("it is locked".into());
        }
        self.send(|frame| frame.outcomes.push(outcome));
        match map.as_deref() {
            None | Some("vault") => {}
            Some("nowhere") => self.send(|frame| {
                let (kind, message) = (ProblemKind::Teleport.into(), "no such map".into());
                frame.problems.push(Problem { kind, message });
            }),
            Some(map) => {
                self.send(|frame| frame.left = true);
                self.enter(if map == "full" { "harbor" } else { map });
            }
        }
    }

    /// The character's position follows in the next state packet.
    fn enter(&mut self, map: &str) {
        self.header = Header {
            view: self.header.view + 1,
            tick: 1000,
            ..Header::default()
        };
        self.motion = Motion {
            pose: Pose::default().moved(START, Point::default()),
            ..Default::default()
        };
        self.send(|frame| {
            frame.entered = Some(Entered {
                world: 7,
                map: map.into(),
                me: ME,
                tick_hz: 20,
                speed: SPEED * 20.0,
                teleported: map != "harbor",
                ..Entered::default()
            });
            frame.schema = Some(schema());
            frame.spawns.push(Spawn { slot: 0, id: ME });
        });
    }
}

fn schema() -> world::Schema {
    let rpc = |id, name, reply| RpcType {
        id,
        name,
        reply,
        accepted: true,
        ..RpcType::default()
    };
    world::Schema {
        descriptors: Name::DESCRIPTORS.into(),
        components: vec![world::ComponentType {
            id: NAME,
            name: Name::full_name(),
            ..Default::default()
        }],
        rpcs: vec![
            rpc(NAME, Name::full_name(), Name::full_name()),
            rpc(MOVE_TO, MoveTo::full_name(), String::new()),
            rpc(ENTER, Enter::full_name(), String::new()),
        ],
    }
}

/// Reads a connection's first frame.
pub fn hello(frame: Bytes) -> Hello {
    match ToGame::decode(frame).unwrap().kind {
        Some(to_game::Kind::Hello(hello)) => hello,
        _ => panic!("the first frame is not a hello"),
    }
}
