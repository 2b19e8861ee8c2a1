use std::collections::VecDeque;

use bytes::Bytes;
use prost::Message;

use super::{
    BULK_LANE, CallId, CallRefused, Event, MAIN_LANE, View, WireError,
    calls::{Calls, Outgoing},
    lanes::FrameReorderer,
    packet::{Header, UNNUMBERED},
    terrains::Terrains,
};
use crate::{
    ids::NetId,
    proto::world::{Ack, Entered, FromWorld, Problem, Rpc, ToWorld, problem},
};

/// How many packets may wait for the frames that they overtook. One that is pushed out goes
/// unacknowledged, so the world sends its contents again.
const EARLY_PACKETS: usize = 32;
const RECENT_PACKETS: u64 = 32;

/// Bytes for the world.
#[derive(Clone, Debug, PartialEq)]
pub enum Transmit {
    /// The `world` bytes of a frame on this lane.
    Frame(u8, Bytes),
    /// A datagram.
    Datagram(Bytes),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum LogOut {
    #[default]
    No,
    Wanted,
    Sent,
}

/// The client's side of the world protocol, across teleports, reloads and resumes.
#[derive(Default)]
pub struct Viewer {
    view: Option<View>,
    /// Whether `view` is still fed. A stale one stays, so that there is something to draw.
    attached: bool,
    /// Whether it waits for the next region to go on with `view`.
    crossing: bool,
    crossings: u64,
    terrains: Terrains,
    lanes: FrameReorderer,
    early: VecDeque<Bytes>,
    calls: Calls,
    received: Ack,
    settled: u64,
    ack_owed: bool,
    ack_now: bool,
    log_out: LogOut,
    logout_veto: Option<String>,
    holding: bool,
    report_motion: bool,
    events: VecDeque<Event>,
}

impl Viewer {
    /// Turns [`Event::Moved`] on or off. It is off at first, since it is by far the most frequent.
    pub fn report_motion(&mut self, report: bool) {
        self.report_motion = report;
    }

    /// The current view, or the last one while there is none.
    pub fn view(&self) -> Option<&View> {
        self.view.as_ref()
    }

    /// How often the view has gone on in another region.
    pub fn crossings(&self) -> u64 {
        self.crossings
    }

    /// Whether the client is in a world just now.
    pub fn is_attached(&self) -> bool {
        self.attached || self.crossing
    }

    /// Takes the `world` bytes of a frame.
    pub fn handle_frame(&mut self, bytes: Bytes) -> Result<(), WireError> {
        for frame in self.terrains.admit(FromWorld::decode(bytes)?)? {
            self.lanes.push(frame)?;
        }
        while let Some(frame) = self.lanes.next_ready() {
            self.apply_frame(frame)?;
            // Before the next frame, which may be a call that counts on this state.
            for packet in std::mem::take(&mut self.early) {
                self.handle_datagram(packet)?;
            }
        }
        if let Some((terrain, view)) = self.terrains.take_change().zip(self.view.as_mut()) {
            view.set_terrain(terrain);
            self.events.push_back(Event::TerrainChanged);
        }
        Ok(())
    }

    /// Takes a state packet.
    pub fn handle_datagram(&mut self, packet: Bytes) -> Result<(), WireError> {
        let mut body = &packet[..];
        let mut header = Header::decode(&mut body)?;
        let views_ahead = header.view.wrapping_sub(self.lanes.view() as u8) as i8;
        let current = self
            .view
            .as_mut()
            .filter(|_| self.attached && views_ahead == 0);
        let complete = header.frames <= self.lanes.applied()[usize::from(MAIN_LANE)];
        match current {
            Some(view) => {
                // What it says of entities already in view need not wait for a lost spawn.
                header.tick = view.own_tick(header.tick);
                view.advance_to(header.tick);
                view.apply(body, header.tick, self.report_motion, &mut self.events)?;
                self.settled = self.settled.max(header.settled);
            }
            None if views_ahead > 0 => {}
            None => return Ok(()),
        }
        if header.number == UNNUMBERED {
            return Ok(());
        }
        if views_ahead > 0 || !complete {
            if self.early.len() == EARLY_PACKETS {
                self.early.pop_front();
            }
            self.early.push_back(packet);
        } else if self.record(header.number) {
            self.deliver(header.rpcs, header.tick);
        }
        Ok(())
    }

    /// The connection is gone. Calls that were not sent yet wait for the next one.
    pub fn handle_disconnect(&mut self) {
        self.end_view();
        self.terrains.handle_disconnect();
        self.lanes = FrameReorderer::default();
        self.early.clear();
    }

    /// The connection is gone for good: every open call gets its outcome.
    pub fn handle_close(&mut self) {
        self.handle_disconnect();
        self.calls.refuse_unsent(&mut self.events);
    }

    /// Calls an RPC, by its full or short name. A reliable one ends in an [`Event::Outcome`].
    /// `seen_tick` is the tick that the player is looking at.
    pub fn call(
        &mut self,
        name: &str,
        payload: Bytes,
        seen_tick: u64,
    ) -> Result<CallId, CallRefused> {
        if self.log_out != LogOut::No {
            return Err(CallRefused("the client is logging out".into()));
        }
        let view = self.view.as_ref().filter(|_| !self.crossing);
        (self.calls).queue(name, payload, view.map_or(0, |it| it.world_tick(seen_tick)))
    }

    /// The calls that are not sent or not answered yet, oldest first.
    pub fn open_calls(&self) -> impl Iterator<Item = CallId> {
        self.calls.ids()
    }

    /// Whether the view does not reflect this call yet.
    pub fn is_ahead_of_view(&self, call: CallId) -> bool {
        self.calls.is_ahead_of(call, self.settled)
    }

    /// While set, calls and a logout wait to be sent, so that the connection can be replaced
    /// with nothing in flight.
    pub fn hold_calls(&mut self, hold: bool) {
        self.holding = hold;
    }

    /// Whether a call or a logout was sent and is not answered yet.
    pub fn has_calls_in_flight(&self) -> bool {
        self.calls.any_sent() || self.log_out == LogOut::Sent
    }

    /// Asks to log out, as soon as every call has its outcome.
    pub fn log_out(&mut self) {
        if self.log_out == LogOut::No {
            (self.log_out, self.logout_veto) = (LogOut::Wanted, None);
        }
    }

    /// The game's reason, if it has vetoed the latest logout.
    pub fn logout_veto(&self) -> Option<&str> {
        self.logout_veto.as_deref()
    }

    /// Acknowledges what has arrived, if anything has.
    pub fn acknowledge(&mut self) {
        self.ack_now = self.ack_owed;
    }

    /// Whether one of the latest state packets is missing.
    pub fn is_losing_packets(&self) -> bool {
        u64::from(self.received.earlier.trailing_ones()) < self.received.packet.min(RECENT_PACKETS)
    }

    /// The next thing to tell the application.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// The next thing to send. Poll it before events, since it can refuse calls.
    pub fn poll_transmit(&mut self) -> Option<Transmit> {
        let fed = self.view.as_ref().filter(|_| self.attached);
        if let Some(request) = self.terrains.take_request(fed) {
            return Some(Transmit::Frame(MAIN_LANE, request.encode_to_vec().into()));
        }
        let schema = self.view.as_ref().filter(|_| self.attached)?.schema();
        let mut message = ToWorld {
            view: self.lanes.view(),
            ..ToWorld::default()
        };
        let lane = if !self.holding
            && let Some(Outgoing { channel, call }) =
                self.calls.next_outgoing(schema, &mut self.events)
        {
            message.calls.push(call);
            channel
        } else if !self.holding && self.log_out == LogOut::Wanted && self.calls.is_empty() {
            (self.log_out, message.log_out) = (LogOut::Sent, true);
            Some(MAIN_LANE)
        } else if self.ack_now {
            None
        } else {
            return None;
        };
        if std::mem::take(&mut self.ack_owed) {
            let applied = self.lanes.applied();
            message.ack = Some(Ack {
                frames: applied[usize::from(MAIN_LANE)],
                bulk_frames: applied[usize::from(BULK_LANE)],
                ..self.received
            });
        }
        self.ack_now = false;
        let bytes = message.encode_to_vec().into();
        Some(match lane {
            Some(lane) => Transmit::Frame(lane, bytes),
            None => Transmit::Datagram(bytes),
        })
    }

    fn apply_frame(&mut self, mut frame: FromWorld) -> Result<(), WireError> {
        if let Some(Entered {
            world,
            former_tick: Some(former_tick),
            ..
        }) = frame.entered
        {
            let view = self.view.as_mut().filter(|_| self.crossing);
            let view = view.ok_or_else(|| WireError("a view goes on from none".into()))?;
            let schema = frame.schema.take().unwrap_or_default();
            view.cross(world, (former_tick, frame.tick), schema, &mut self.events);
            (self.attached, self.crossing) = (true, false);
            self.crossings += 1;
        } else if let Some(entered) = frame.entered {
            self.end_view();
            let terrain = self.terrains.of(&entered)?;
            let view = self.view.insert(View::new(entered, terrain, frame.tick));
            self.attached = true;
            self.events.push_back(Event::Entered {
                world: view.world(),
                map: view.map().to_owned(),
            });
            if let Some(why) = view.teleport_failure().filter(|_| view.follows_teleport()) {
                self.events.push_back(Event::Problem(Problem {
                    kind: problem::Kind::Teleport.into(),
                    message: why.to_owned(),
                }));
            }
        }
        let Some(view) = &mut self.view else {
            return Err(WireError("a frame came before any view".into()));
        };
        let tick = view.own_tick(frame.tick);
        self.ack_owed = true;
        view.advance_to(tick);
        if let Some(schema) = frame.schema {
            view.set_schema(schema, tick, &mut self.events);
        }
        for table in frame.tables {
            let name = table.name.clone();
            if view.tables.insert(table) {
                self.events.push_back(Event::TableChanged { name });
            }
        }
        for slot in frame.despawns {
            let despawned = |entity| Event::Despawned { entity, tick };
            self.events.extend(view.despawn(slot).map(despawned));
        }
        for spawn in frame.spawns {
            let spawned = |entity| Event::Spawned { entity, tick };
            self.events.extend(view.spawn(spawn, tick)?.map(spawned));
        }
        if !frame.state.is_empty() {
            view.apply(&frame.state, tick, self.report_motion, &mut self.events)?;
        }
        for patch in &frame.patches {
            view.patch(patch, tick, &mut self.events)?;
        }
        if frame.caught_up {
            view.drop_kept(tick, &mut self.events)?;
        }
        self.deliver(frame.rpcs, tick);
        for outcome in frame.outcomes {
            self.events.extend(self.calls.settle(outcome));
        }
        for problem in frame.problems {
            if problem.kind() == problem::Kind::Logout {
                (self.log_out, self.logout_veto) = (LogOut::No, Some(problem.message.clone()));
            }
            self.events.push_back(Event::Problem(problem));
        }
        if frame.left {
            self.calls.take_back(frame.moving, &mut self.events);
            self.end_view();
            self.crossing = frame.crossing;
            self.events.extend((!frame.crossing).then_some(Event::Left));
        }
        Ok(())
    }

    /// RPCs that the schema does not list are skipped.
    fn deliver(&mut self, rpcs: Vec<Rpc>, tick: u64) {
        self.events.extend(rpcs.into_iter().filter_map(|rpc| {
            Some(Event::Rpc {
                name: self.view.as_ref()?.schema().rpc(rpc.rpc)?.name.clone(),
                payload: rpc.payload,
                entity: NetId::from_field(rpc.entity),
                tick,
            })
        }));
    }

    fn end_view(&mut self) {
        self.calls.end_view(&mut self.events);
        (self.attached, self.crossing, self.received, self.settled) = Default::default();
        if self.log_out == LogOut::Sent {
            self.log_out = LogOut::Wanted;
        }
    }

    /// Notes a packet for the next acknowledgement. Returns whether it is the newest yet.
    fn record(&mut self, number: u64) -> bool {
        self.ack_owed = true;
        let Ack {
            packet, earlier, ..
        } = &mut self.received;
        let shifted = |bits: u64, by: u64| bits.unbounded_shl(by.min(64) as u32);
        let newest = number > *packet;
        if newest {
            let gap = number - *packet;
            (*packet, *earlier) = (number, shifted(*earlier, gap) | shifted(1, gap - 1));
        } else if number < *packet {
            *earlier |= shifted(1, *packet - number - 1);
        }
        newest
    }
}
