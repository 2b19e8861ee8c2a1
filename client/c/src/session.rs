//! What stands behind a handle.

use std::{any::Any, sync::Arc};

use bytes::Bytes;
use evershard_client::{Client, Event, View};
use tokio::sync::Mutex;

use crate::{
    accounts::Accounts,
    buffers::Buffers,
    connection::Connection,
    failure::{Failure, Result},
    mirror::Mirror,
    report::{describe, report_events},
    requests::{self, Requests},
    simulation::Lockstep,
    types::{Frame, Options, Status},
};

pub struct Session {
    /// Its lock is fair, so requests to the login gateway run in order.
    pub accounts: Arc<Mutex<Accounts>>,
    pub requests: Requests,
    pub lockstep: Option<Lockstep>,
    /// It stays once it has closed, so that there is something to draw.
    pub connection: Option<Box<dyn Connection>>,
    pub mirror: Mirror,
    pub buffers: Buffers,
    /// The latest request that leads into a world.
    pub entering: u64,
    /// Until a poll has told of the connection's end.
    is_playing: bool,
}

impl Session {
    pub fn new(urls: &str, options: Options) -> Self {
        Self {
            accounts: Arc::new(Mutex::new(Accounts::new(urls, options))),
            requests: Requests::new(),
            lockstep: None,
            connection: None,
            mirror: Mirror::default(),
            buffers: Buffers::default(),
            entering: 0,
            is_playing: false,
        }
    }

    pub fn check_can_enter(&self) -> Result {
        let busy = "this client is playing or about to; log out first, or make another client";
        match self.is_playing || self.requests.is_open(self.entering) {
            true => Err(Failure::new(Status::WrongState, busy)),
            false => Ok(()),
        }
    }

    pub fn client(&self) -> Result<Arc<Client>> {
        let connection = self.connection.as_deref().map(|it| it as &dyn Any);
        (connection.and_then(|it| it.downcast_ref()).cloned()).ok_or_else(not_playing)
    }

    pub fn call(&mut self, name: &str, payload: Bytes) -> Result<u64> {
        let connection = self.connection.as_mut().ok_or_else(not_playing)?;
        Ok(self.requests.add_call(connection.call(name, payload)?))
    }

    /// Reads the view as it is now, which may be ahead of the last poll.
    pub fn read<T>(&mut self, mut read: impl FnMut(&View, &mut Buffers) -> Result<T>) -> Result<T> {
        let mut result = Err(not_playing());
        if let Some(connection) = &self.connection {
            connection.read(&mut |view| result = read(view, &mut self.buffers));
        }
        result
    }

    pub fn poll(&mut self) -> Frame {
        self.buffers.clear();
        // Before the snapshot, and reported after it, so that the frame shows what they led to.
        let mut ended = self.requests.take_ended();
        let answers = ended
            .iter_mut()
            .filter_map(|(_, result)| result.as_mut().ok());
        for client in answers.filter_map(|answer| answer.client.take()) {
            self.lockstep.iter_mut().for_each(Lockstep::forget_client);
            self.connection = Some(Box::new(Arc::new(client)));
            self.is_playing = true;
        }
        let mut frame = Frame::default();
        if let Some(connection) = &mut self.connection {
            let (mirror, requests, out) = (&mut self.mirror, &mut self.requests, &mut self.buffers);
            connection.take_snapshot(&mut |snapshot| {
                frame = describe(&snapshot, out);
                self.is_playing &= !matches!(snapshot.events.last(), Some(Event::Closed(_)));
                report_events(snapshot, mirror, requests, out);
            });
        }
        let out = &mut self.buffers;
        ended.into_iter().for_each(|it| requests::report(it, out));
        (frame.events, frame.event_count) = (out.events.as_ptr(), out.events.len());
        frame
    }
}

fn not_playing() -> Failure {
    let message = "this client is in no world yet; wait until playing has begun";
    Failure::new(Status::WrongState, message)
}
