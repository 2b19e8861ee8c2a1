//! All that a client knows. The application and the driver take turns with it.

use std::{cell::RefCell, collections::VecDeque, sync::Arc, time::Duration};

use bytes::Bytes;
use evershard_protocol::{
    lockstep::Inbox,
    proto::game::{ToGame, to_game},
    wire::{Transmit, Viewer, WireError},
};
use evershard_transport::Connection;
use parking_lot::ReentrantMutex;
use prost::Message;
use tokio::{sync::Notify, time::Instant};

use super::{
    Event, Stats,
    answers::Answers,
    events::{EventQueue, Watcher},
};
use crate::{
    CallId, CallOutcome, CallRefused, Closed, Pose, View, WorldEvent,
    smoothing::{Clock, Move, Prediction},
    socket::Line,
};

/// How many unanswered moves are timed.
const TIMED_MOVES: usize = 64;

#[derive(Clone)]
pub(crate) struct Settings {
    pub resume: bool,
    pub predict: bool,
    pub report_motion: bool,
    pub event_capacity: usize,
    /// Told how long each move took to show in a state packet.
    pub on_move_shown: Option<Arc<dyn Fn(Duration) + Send + Sync>>,
    pub watcher: Option<Watcher>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            resume: true,
            predict: true,
            report_motion: false,
            event_capacity: 1 << 15,
            on_move_shown: None,
            watcher: None,
        }
    }
}

pub(super) struct SharedState {
    /// Reentrant, so that an application can read more of the client while it reads the view,
    /// and gets a panic instead of a deadlock if it tries to change it.
    state: ReentrantMutex<RefCell<State>>,
    changed: Notify,
}

impl SharedState {
    pub fn new(state: State) -> Arc<Self> {
        Arc::new(Self {
            state: ReentrantMutex::new(RefCell::new(state)),
            changed: Notify::new(),
        })
    }

    pub fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.state.lock().borrow())
    }

    /// Changes the state, sends what follows from that, and wakes those who wait.
    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = self.change_quietly(|state| {
            let result = change(state);
            state.flush();
            result
        });
        self.changed.notify_waiters();
        result
    }

    /// For a change that nobody waits for, such as taking an event.
    pub fn change_quietly<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let lock = self.state.lock();
        let state = lock.try_borrow_mut();
        change(&mut state.expect("a client cannot act from inside a closure that reads its view"))
    }

    /// Tries `attempt` now and after each change, until it succeeds or the connection has ended.
    pub async fn wait_for<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Result<T, Closed> {
        loop {
            let changed = self.changed.notified();
            let closed = self.read(|state| state.closed.clone());
            match (attempt(), closed) {
                (Some(found), _) => return Ok(found),
                (None, Some(closed)) => return Err(closed),
                (None, None) => changed.await,
            }
        }
    }
}

pub(super) struct State {
    pub viewer: Viewer,
    pub events: EventQueue,
    pub answers: Answers,
    pub lockstep: Inbox,
    pub closed: Option<Closed>,
    pub round_trip: Duration,
    settings: Settings,
    link: Option<(Connection, Line)>,
    /// Without the traffic of the present connection.
    stats: Stats,
    origin: Instant,
    clock: Clock,
    prediction: Option<Prediction>,
    timed_moves: VecDeque<(CallId, Duration)>,
}

impl State {
    pub fn new(settings: Settings, connection: Connection, line: Line) -> Self {
        let mut viewer = Viewer::default();
        viewer.report_motion(settings.report_motion);
        Self {
            viewer,
            events: EventQueue::new(settings.event_capacity).watched_by(settings.watcher.clone()),
            answers: Answers::default(),
            lockstep: Inbox::default(),
            closed: None,
            round_trip: connection.stats().rtt,
            settings,
            link: Some((connection, line)),
            stats: Stats::default(),
            origin: Instant::now(),
            clock: Clock::new(Duration::ZERO, 0, 1, Duration::ZERO),
            prediction: None,
            timed_moves: VecDeque::new(),
        }
    }

    pub fn view(&self) -> &View {
        (self.viewer.view()).expect("a client is handed out once it has a view")
    }

    pub fn stats(&self) -> Stats {
        match &self.link {
            Some((connection, _)) => self.stats.including(connection.stats()),
            None => self.stats,
        }
    }

    pub fn server_tick(&self) -> f64 {
        self.clock.server_tick(self.now())
    }

    pub fn shown_tick(&self) -> f64 {
        self.clock.shown_tick(self.now())
    }

    pub fn predicted_pose(&self) -> Option<Pose> {
        let (prediction, now) = (self.prediction.as_ref()?, self.now());
        Some(prediction.pose(now, self.clock.acting_tick(now)))
    }

    pub fn call(&mut self, name: &str, payload: Bytes) -> Result<CallId, CallRefused> {
        if let Some(closed) = &self.closed {
            return Err(CallRefused(format!("the connection has ended: {closed}")));
        }
        // A call that has to wait for the next view must not name a tick of this one.
        let seen_tick = if self.viewer.is_attached() {
            (self.shown_tick().round() as u64).min(self.view().tick())
        } else {
            0
        };
        self.viewer.call(name, payload, seen_tick)
    }

    /// Notes that `call` is a move.
    pub fn expect_move(&mut self, call: CallId, command: Move) {
        if !self.viewer.is_attached() {
            return;
        }
        let now = self.now();
        if let Some(prediction) = self.prediction.as_mut().filter(|_| self.settings.predict) {
            prediction.handle_move(self.clock.acting_tick(now), call, command);
        }
        if self.settings.on_move_shown.is_some() && self.timed_moves.len() < TIMED_MOVES {
            self.timed_moves.push_back((call, now));
        }
    }

    /// Returns whether the frame began a fresh view.
    pub fn handle_frame(&mut self, frame: Bytes) -> Result<bool, WireError> {
        self.viewer.handle_frame(frame)?;
        let entered = self.flush();
        self.follow_view();
        Ok(entered)
    }

    pub fn handle_datagram(&mut self, packet: Bytes) -> Result<(), WireError> {
        self.viewer.handle_datagram(packet)?;
        self.stats.state_packets += 1;
        let now = self.now();
        if let Some(view) = self.viewer.view() {
            self.clock.handle_tick(now, view.tick(), self.round_trip);
        }
        self.follow_view();
        let is_shown = |(call, _): &mut (CallId, _)| !self.viewer.is_ahead_of_view(*call);
        while let Some(report) = &self.settings.on_move_shown
            && let Some((_, made)) = self.timed_moves.pop_front_if(is_shown)
        {
            report(now - made);
        }
        Ok(())
    }

    /// A new connection has been welcomed.
    pub fn handle_resume(&mut self, connection: Connection, line: Line) {
        self.handle_disconnect();
        self.round_trip = connection.stats().rtt;
        self.link = Some((connection, line));
        self.viewer.hold_calls(false);
        self.stats.resumes += 1;
        self.events.push(Event::Resumed);
    }

    pub fn handle_disconnect(&mut self) {
        self.stats = self.stats();
        self.link = None;
        self.viewer.handle_disconnect();
        self.flush();
    }

    /// Ends the connection for good, unless it has ended already.
    pub fn close(&mut self, closed: Closed) {
        if self.closed.is_some() {
            return;
        }
        if let Some((connection, _)) = &self.link {
            connection.close(closed.clone());
        }
        self.answers.handle_close(&closed);
        self.handle_disconnect();
        self.viewer.handle_close();
        self.flush();
        self.events.push(Event::Closed(closed.clone()));
        self.closed = Some(closed);
    }

    pub fn cut_line(&self) {
        if let Some((_, line)) = &self.link {
            line.cut();
        }
    }

    /// Passes on what the viewer has for either side. Returns whether that began a fresh view.
    pub fn flush(&mut self) -> bool {
        while let Some((connection, _)) = &self.link
            && let Some(transmit) = self.viewer.poll_transmit()
        {
            // Sizes are checked by the viewer, and the driver hears if the connection has ended.
            let _ = match transmit {
                Transmit::Datagram(bytes) => connection.send_datagram(bytes),
                Transmit::Frame(lane, bytes) => {
                    let kind = Some(to_game::Kind::World(bytes));
                    connection.send_frame(lane, ToGame { kind }.encode_to_vec().into())
                }
            };
        }
        let mut entered = false;
        while let Some(event) = self.viewer.poll_event() {
            match &event {
                WorldEvent::Entered { .. } => {
                    entered = true;
                    self.begin_view();
                }
                WorldEvent::Outcome {
                    call,
                    outcome: CallOutcome::Refused(_),
                    ..
                } => self.forget_move(*call),
                _ => {}
            }
            if !self.answers.deliver(&event, self.viewer.view()) && !self.lockstep.offer(&event) {
                self.events.push(Event::World(event));
            }
        }
        entered
    }

    fn begin_view(&mut self) {
        let view = self.view();
        self.clock = Clock::new(self.now(), view.tick(), view.tick_hz(), self.round_trip);
        self.prediction = None;
        self.timed_moves.clear();
    }

    fn forget_move(&mut self, refused: CallId) {
        self.timed_moves.retain(|&(call, _)| call != refused);
        let now = self.now();
        if let Some(prediction) = &mut self.prediction {
            prediction.handle_refusal(now, self.clock.acting_tick(now), refused);
        }
    }

    fn follow_view(&mut self) {
        let (now, viewer) = (self.now(), &self.viewer);
        let Some(view) = viewer.view() else { return };
        let Some(motion) = view.me().and_then(|me| me.motion()) else {
            self.prediction = None;
            return;
        };
        let prediction = self.prediction.get_or_insert_with(|| {
            let speed = view.speed() / view.tick_hz().max(1) as f32;
            Prediction::new(view.grid().clone(), speed, motion.clone())
        });
        let tick = self.clock.acting_tick(now);
        prediction.handle_motion(now, tick, motion, |call| viewer.is_ahead_of_view(call));
    }

    fn now(&self) -> Duration {
        self.origin.elapsed()
    }
}
