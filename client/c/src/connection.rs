//! What a session reads its world from: a client or, in tests, the wire vectors.

use std::{any::Any, iter, sync::Arc};

use bytes::Bytes;
use evershard_client::{CallId, CallRefused, Client, Event, Pose, Stats, View};

/// A connection at one moment.
pub struct Snapshot<'a> {
    pub view: &'a View,
    /// Since the last snapshot. The view reflects all of them, and nothing later.
    pub events: Vec<Event>,
    /// The calls that may still get an outcome, in order.
    pub open_calls: Vec<CallId>,
    pub server_tick: f64,
    pub shown_tick: f64,
    pub predicted: Option<Pose>,
    pub stats: Stats,
}

pub trait Connection: Any + Send {
    fn call(&mut self, name: &str, payload: Bytes) -> Result<CallId, CallRefused>;
    fn read(&self, read: &mut dyn FnMut(&View));
    fn take_snapshot(&mut self, read: &mut dyn FnMut(Snapshot));
}

impl Connection for Arc<Client> {
    fn call(&mut self, name: &str, payload: Bytes) -> Result<CallId, CallRefused> {
        self.call_bytes(name, payload)
    }

    fn read(&self, read: &mut dyn FnMut(&View)) {
        self.view(read);
    }

    fn take_snapshot(&mut self, read: &mut dyn FnMut(Snapshot)) {
        self.without_packets(|| {
            let events = iter::from_fn(|| self.try_event()).collect();
            self.view(|view| {
                read(Snapshot {
                    view,
                    events,
                    open_calls: self.open_calls(),
                    server_tick: self.server_tick(),
                    shown_tick: self.shown_tick(),
                    predicted: self.predicted_pose(),
                    stats: self.stats(),
                });
            });
        });
    }
}
