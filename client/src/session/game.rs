//! One character's time in the game, across connections and worlds.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use evershard_protocol::{
    proto::{
        game::{from_game, hello::Proof, to_game},
        login::Gateway,
    },
    wire::{Transmit, Viewer},
};
use evershard_transport::Inbound;

use super::{
    ConnectionAction, Event, Move, Stats,
    clock::TickClock,
    frames::{self, Received},
    prediction::Prediction,
    resume::{Resumer, is_worth_resuming},
};
use crate::{
    CallId, CallOutcome, CallRefused, CloseReason, Closed, Pose, Random, WireError, WorldEvent,
};

/// [`GameSession::handle_tick`] is to be called at least this often.
pub(crate) const TICK_INTERVAL: Duration = Duration::from_millis(100);
/// The least time between acknowledgements, each of which costs the gateway a packet each way.
const ACK_INTERVAL: Duration = Duration::from_millis(175);
/// The same while packets are lost, since the world resends only once it hears of a loss.
const LOSSY_ACK_INTERVAL: Duration = Duration::from_millis(75);
/// A world sends a state packet every second, and a gateway answers a ping when one is missing.
const GATEWAY_TIMEOUT: Duration = Duration::from_secs(2);
/// While the gateway still answers, the world is more likely overloaded than lost, and many
/// clients resuming would make that worse.
const WORLD_TIMEOUT: Duration = Duration::from_secs(6);
/// How many unanswered moves are timed.
const TIMED_MOVES: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct SessionSettings {
    pub resume: bool,
    pub predict: bool,
    pub report_motion: bool,
}

impl Default for SessionSettings {
    fn default() -> Self {
        Self {
            resume: true,
            predict: true,
            report_motion: false,
        }
    }
}

pub(crate) enum Output {
    /// To send on the current connection, on this lane.
    Frame(u8, Bytes),
    /// To send on the current connection.
    Datagram(Bytes),
    /// For the application. After [`Event::Closed`], the connection is to be closed.
    Event(Event),
    /// A move took this long to show in a state packet.
    MoveShown(Duration),
}

pub(crate) struct GameSession {
    pub viewer: Viewer,
    /// The driver keeps the round trip up to date, and adds each connection's traffic.
    pub stats: Stats,
    /// Why it has ended for good.
    pub closed: Option<Closed>,
    settings: SessionSettings,
    outputs: VecDeque<Output>,
    resumer: Resumer,
    /// Why there is no current connection.
    lost: Option<Closed>,
    /// Whether the gateway has said that the world's silence is to be expected.
    is_waiting: bool,
    /// When the last message came.
    world_heard: Duration,
    /// When the transport's count of received bytes last changed, and that count.
    gateway_heard: (Duration, u64),
    acknowledged: Duration,
    clock: TickClock,
    prediction: Option<Prediction>,
    timed_moves: VecDeque<(CallId, Duration)>,
}

impl GameSession {
    /// Starts at time zero, on a fresh connection to `gateway`.
    pub fn new(settings: SessionSettings, gateway: Gateway, token: Bytes, random: Random) -> Self {
        let mut viewer = Viewer::default();
        viewer.report_motion(settings.report_motion);
        Self {
            viewer,
            stats: Stats::default(),
            closed: None,
            settings,
            outputs: [Output::Frame(0, frames::hello(Proof::Token(token), 0))].into(),
            resumer: Resumer::new(gateway, random),
            lost: None,
            is_waiting: false,
            world_heard: Duration::ZERO,
            gateway_heard: (Duration::ZERO, 0),
            acknowledged: Duration::ZERO,
            clock: TickClock::new(Duration::ZERO, 0, 1, Duration::ZERO),
            prediction: None,
            timed_moves: VecDeque::new(),
        }
    }

    /// Takes a message of the current connection, or its end.
    pub fn handle_inbound(&mut self, now: Duration, inbound: Result<Inbound, Closed>) {
        match inbound.and_then(frames::decode) {
            Ok(Some(received)) => self.handle_received(now, received),
            Ok(None) => {}
            Err(closed) => self.handle_loss(now, closed),
        }
        self.advance_resume(now);
    }

    /// The same for the next connection, which is read only while [`Self::awaits_welcome`].
    pub fn handle_next_inbound(&mut self, now: Duration, inbound: Result<Inbound, Closed>) {
        match inbound.and_then(frames::decode) {
            Ok(Some(first)) => self.resumer.handle_answer(now, first),
            Ok(None) => {}
            Err(closed) if is_worth_resuming(closed.reason) => self.resumer.redial(true),
            Err(closed) => self.close(now, closed),
        }
        self.advance_resume(now);
    }

    /// Takes the gateway that [`ConnectionAction::Dial`] has reached, if it reached one.
    pub fn handle_dialled(&mut self, now: Duration, reached: Option<Gateway>) {
        self.resumer.handle_dialled(now, reached);
        self.advance_resume(now);
    }

    /// Lets time pass. `bytes_received` is the transport's count, which also rises with
    /// keep-alives.
    pub fn handle_tick(&mut self, now: Duration, bytes_received: u64) {
        if bytes_received != self.gateway_heard.1 {
            self.gateway_heard = (now, bytes_received);
        }
        // As a rule a state packet prompts the acknowledgement. This is for when none has come.
        if now >= self.acknowledged + ACK_INTERVAL + LOSSY_ACK_INTERVAL
            || now >= self.world_heard + LOSSY_ACK_INTERVAL
        {
            self.viewer.acknowledge();
        }
        let is_silent = now >= self.gateway_heard.0 + GATEWAY_TIMEOUT
            || now >= self.world_heard + WORLD_TIMEOUT;
        if is_silent && self.viewer.is_attached() && !self.is_waiting && self.can_resume() {
            self.start_resuming(now, false);
        }
        self.advance_resume(now);
        // While there is a connection, it is for the server to say when the time is up.
        if let Some(lost) = &self.lost
            && self.resumer.grace_end.is_some_and(|end| now >= end)
        {
            self.close(now, lost.clone());
        }
    }

    /// Calls an RPC by its full or short name.
    pub fn call(
        &mut self,
        now: Duration,
        name: &str,
        payload: Bytes,
    ) -> Result<CallId, CallRefused> {
        if let Some(closed) = &self.closed {
            return Err(CallRefused(format!("the connection has ended: {closed}")));
        }
        // A call that has to wait for the next view must not name a tick of this one.
        let view = self.viewer.view().filter(|_| self.viewer.is_attached());
        let seen_tick = view.map_or(0, |it| it.tick().min(self.shown_tick(now).round() as u64));
        self.viewer.call(name, payload, seen_tick)
    }

    /// Notes that `call` is a move, so that it is predicted and timed.
    pub fn expect_move(&mut self, now: Duration, call: CallId, command: Move) {
        if !self.viewer.is_attached() {
            return;
        }
        if let Some(prediction) = self.prediction.as_mut().filter(|_| self.settings.predict) {
            prediction.handle_move(self.clock.acting_tick(now), call, command);
        }
        if self.timed_moves.len() < TIMED_MOVES {
            self.timed_moves.push_back((call, now));
        }
    }

    /// Ends the session for good, unless it has ended already.
    pub fn close(&mut self, now: Duration, closed: Closed) {
        if self.closed.is_none() {
            self.viewer.handle_close();
            self.emit(now, Event::Closed(closed.clone()));
            self.closed = Some(closed);
        }
    }

    /// Poll this first, since it decides which connection the output is for. Only the `handle_*`
    /// methods give rise to actions.
    pub fn poll_action(&mut self) -> Option<ConnectionAction> {
        self.resumer.actions.pop_front()
    }

    pub fn poll_output(&mut self, now: Duration) -> Option<Output> {
        self.viewer.hold_calls(self.resumer.holds_calls);
        match self.viewer.poll_transmit() {
            Some(Transmit::Datagram(bytes)) => Some(Output::Datagram(bytes)),
            Some(Transmit::Frame(lane, bytes)) => Some(Output::Frame(
                lane,
                frames::encode(to_game::Kind::World(bytes)),
            )),
            None => {
                self.collect_events(now);
                self.outputs.pop_front()
            }
        }
    }

    pub fn awaits_welcome(&self) -> bool {
        self.resumer.awaits_welcome()
    }

    pub fn server_tick(&self, now: Duration) -> f64 {
        self.clock.server_tick(now)
    }

    pub fn shown_tick(&self, now: Duration) -> f64 {
        self.clock.shown_tick(now)
    }

    pub fn predicted_pose(&self, now: Duration) -> Option<Pose> {
        let prediction = self.prediction.as_ref()?;
        Some(prediction.pose(now, self.clock.acting_tick(now)))
    }

    fn handle_received(&mut self, now: Duration, received: Received) {
        self.world_heard = now;
        if self.resumer.cancel() {
            self.emit(now, Event::Resumed);
        }
        let applied = match received {
            Received::StatePacket(packet) => self.handle_state_packet(now, packet),
            Received::Frame(kind) => self.handle_frame(now, kind),
        };
        if let Err(error) = applied {
            self.close(now, Closed::violation(error.to_string()));
        }
    }

    fn handle_frame(&mut self, now: Duration, kind: from_game::Kind) -> Result<(), WireError> {
        use from_game::Kind::*;
        match kind {
            World(frame) => {
                let crossings = self.viewer.crossings();
                self.viewer.handle_frame(frame)?;
                // No `Entered` ends the wait for a region.
                if self.viewer.crossings() != crossings && std::mem::take(&mut self.is_waiting) {
                    self.emit(now, Event::Resumed);
                }
                self.collect_events(now);
                self.update_prediction(now);
            }
            Welcome(welcome) => {
                if let Some(url) = self.resumer.handle_welcome(welcome) {
                    self.emit(now, Event::HostChanged { url });
                }
            }
            Waiting(waiting) => {
                self.is_waiting = true;
                let message = waiting.message;
                self.emit(now, Event::Waiting { message });
            }
            Announcement(it) => self.emit(now, Event::Announcement { text: it.text }),
            Relocate(relocate) if self.settings.resume => self.resumer.relocate(relocate.games),
            Relocate(_) | Pong(_) => {}
        }
        Ok(())
    }

    fn handle_state_packet(&mut self, now: Duration, packet: Bytes) -> Result<(), WireError> {
        self.viewer.handle_datagram(packet)?;
        self.stats.state_packets += 1;
        if let Some(view) = self.viewer.view() {
            (self.clock).handle_tick(now, view.tick(), self.stats.round_trip);
        }
        self.update_prediction(now);
        let is_shown = |(call, _): &mut (CallId, _)| !self.viewer.is_ahead_of_view(*call);
        while let Some((_, made)) = self.timed_moves.pop_front_if(is_shown) {
            self.outputs.push_back(Output::MoveShown(now - made));
        }
        let interval = match self.viewer.is_losing_packets() {
            true => LOSSY_ACK_INTERVAL,
            false => ACK_INTERVAL,
        };
        // Now rather than on a timer, so that it shares a packet with QUIC's own acknowledgement.
        if now >= self.acknowledged + interval {
            self.viewer.acknowledge();
            self.acknowledged = now;
        }
        Ok(())
    }

    fn handle_loss(&mut self, now: Duration, mut closed: Closed) {
        // A client is also displaced by its own next connection. If somebody else displaced it,
        // the server will refuse that connection.
        if closed.reason == CloseReason::Displaced && self.resumer.has_superseded_current() {
            closed = Closed::new(CloseReason::Lost, "the connection was lost while resuming");
        }
        let has_entered = self.viewer.view().is_some();
        let may_resume =
            has_entered || self.resumer.is_trying() || closed.reason == CloseReason::ShuttingDown;
        if !(may_resume && self.can_resume() && is_worth_resuming(closed.reason)) {
            return self.close(now, closed);
        }
        (self.resumer.actions).push_back(ConnectionAction::Disconnect);
        self.viewer.handle_disconnect();
        self.start_resuming(now, closed.reason == CloseReason::Lost);
        self.lost = Some(closed);
    }

    fn can_resume(&self) -> bool {
        self.settings.resume && self.resumer.has_ticket()
    }

    fn start_resuming(&mut self, now: Duration, timed_out: bool) {
        if self.resumer.start(now, timed_out) {
            self.emit(now, Event::Resuming);
        }
    }

    fn advance_resume(&mut self, now: Duration) {
        if self.closed.is_none()
            && let Some(first) = self.resumer.advance(now, self.viewer.has_calls_in_flight())
        {
            self.viewer.handle_disconnect();
            (self.lost, self.gateway_heard.0) = (None, now);
            self.stats.resumes += 1;
            self.emit(now, Event::Resumed);
            self.handle_received(now, first);
        }
    }

    /// Queues one of the session's own events, after those that the viewer has.
    fn emit(&mut self, now: Duration, event: Event) {
        self.collect_events(now);
        self.outputs.push_back(Output::Event(event));
    }

    fn collect_events(&mut self, now: Duration) {
        while let Some(event) = self.viewer.poll_event() {
            match &event {
                WorldEvent::Entered { .. } => self.begin_view(now),
                WorldEvent::Outcome {
                    call,
                    outcome: CallOutcome::Refused(_),
                    ..
                } => self.forget_move(now, *call),
                _ => {}
            }
            self.outputs.push_back(Output::Event(Event::World(event)));
        }
    }

    fn begin_view(&mut self, now: Duration) {
        let view = self.viewer.view().expect("it has just entered");
        self.clock = TickClock::new(now, view.tick(), view.tick_hz(), self.stats.round_trip);
        (self.prediction, self.is_waiting) = (None, false);
        self.timed_moves.clear();
        // The character is in a world, so its grace period has not begun.
        if !self.resumer.is_trying() {
            self.resumer.grace_end = None;
        }
    }

    fn forget_move(&mut self, now: Duration, refused: CallId) {
        self.timed_moves.retain(|&(call, _)| call != refused);
        if let Some(prediction) = &mut self.prediction {
            prediction.handle_refusal(now, self.clock.acting_tick(now), refused);
        }
    }

    fn update_prediction(&mut self, now: Duration) {
        let viewer = &self.viewer;
        let Some(view) = viewer.view() else { return };
        let Some(motion) = view.me().and_then(|me| me.motion()) else {
            self.prediction = None;
            return;
        };
        let prediction = self.prediction.get_or_insert_with(|| {
            let speed = view.speed() / view.tick_hz().max(1) as f32;
            Prediction::new(view.terrain().clone(), speed, motion.clone())
        });
        let tick = self.clock.acting_tick(now);
        prediction.handle_motion(now, tick, motion, |call| viewer.is_ahead_of_view(call));
        prediction.handle_terrain(now, tick, view.terrain());
    }
}
