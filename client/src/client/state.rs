//! The session and its connection, which the application and the driver's task take turns with.

use std::{
    cell::RefCell,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use bytes::Bytes;
use evershard_protocol::lockstep::Inbox;
use evershard_transport::Connection;
use parking_lot::ReentrantMutex;
use tokio::{sync::Notify, time::Instant};

use super::{answers::Answers, event_queue::EventQueue};
use crate::{
    CallId, CallRefused, Closed, Event, Stats, View,
    session::{GameSession, Output, SessionSettings},
};

pub(crate) type Observer<T> = Arc<dyn Fn(&T) + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Settings {
    pub session: SessionSettings,
    pub event_capacity: usize,
    /// Told how long each move took to show in a state packet.
    pub on_move_shown: Option<Observer<Duration>>,
    /// Shown each event as it is queued.
    pub on_event: Option<Observer<Event>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            session: SessionSettings::default(),
            event_capacity: 1 << 15,
            on_move_shown: None,
            on_event: None,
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

    /// Keeps other threads out, while this one may still read and change the state.
    pub fn hold<T>(&self, work: impl FnOnce() -> T) -> T {
        let _lock = self.state.lock();
        work()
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
            let closed = self.read(|state| state.session.closed.clone());
            match (attempt(), closed) {
                (Some(found), _) => return Ok(found),
                (None, Some(closed)) => return Err(closed),
                (None, None) => changed.await,
            }
        }
    }
}

pub(super) struct State {
    pub session: GameSession,
    pub events: EventQueue,
    pub answers: Answers,
    pub lockstep: Inbox,
    /// The current one, and the switch that cuts its socket off.
    pub connection: Option<(Connection, Arc<AtomicBool>)>,
    settings: Settings,
    start: Instant,
}

impl State {
    pub fn new(session: GameSession, settings: Settings) -> Self {
        Self {
            session,
            events: EventQueue::new(settings.event_capacity),
            answers: Answers::default(),
            lockstep: Inbox::default(),
            connection: None,
            settings,
            start: Instant::now(),
        }
    }

    pub fn now(&self) -> Duration {
        self.start.elapsed()
    }

    pub fn view(&self) -> &View {
        (self.session.viewer.view()).expect("a client is handed out once it has a view")
    }

    pub fn stats(&self) -> Stats {
        match &self.connection {
            Some((connection, _)) => self.session.stats.including(connection.stats()),
            None => self.session.stats,
        }
    }

    /// Replaces the current connection, and keeps the old one's counts.
    pub fn set_connection(&mut self, connection: Option<(Connection, Arc<AtomicBool>)>) {
        self.session.stats = self.stats();
        self.connection = connection;
        self.session.stats.round_trip = self.stats().round_trip;
    }

    pub fn call(&mut self, name: &str, payload: Bytes) -> Result<CallId, CallRefused> {
        self.session.call(self.now(), name, payload)
    }

    pub fn close(&mut self, closed: Closed) {
        self.session.close(self.now(), closed);
    }

    /// Passes the session's output to the connection and to the application.
    pub fn flush(&mut self) {
        if let Some(closed) = self.session.closed.clone() {
            // Before the events, in which its call may end as refused or unknown.
            self.answers.end_teleport(Err(closed.clone().into()));
            if let Some((connection, _)) = &self.connection {
                connection.close(closed);
            }
            self.set_connection(None);
        }
        let now = self.now();
        while let Some(output) = self.session.poll_output(now) {
            // The session has checked the sizes, and the driver hears if the connection has ended.
            match (output, &self.connection) {
                (Output::Frame(lane, frame), Some((to, _))) => _ = to.send_frame(lane, frame),
                (Output::Datagram(datagram), Some((to, _))) => _ = to.send_datagram(datagram),
                (Output::Event(event), _) => self.dispatch(event),
                (Output::MoveShown(after), _)
                    if let Some(report) = &self.settings.on_move_shown =>
                {
                    report(&after);
                }
                _ => {}
            }
        }
    }

    fn dispatch(&mut self, event: Event) {
        if let Event::World(event) = &event
            && (self.answers.deliver(event, self.session.viewer.view())
                || self.lockstep.offer(event))
        {
            return;
        }
        if let Some(report) = &self.settings.on_event {
            report(&event);
        }
        self.events.push(event);
    }
}
