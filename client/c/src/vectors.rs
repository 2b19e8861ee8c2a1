//! Feeds a client the wire vectors, so that whatever stands on this library can be tested with them.

use std::{any::Any, ffi::c_char, iter, mem::MaybeUninit};

use bytes::Bytes;
use evershard_client::{CallId, CallRefused, Event, Stats, View};
use evershard_protocol::wire::{Transmit, Viewer};
use serde_json::{Value, json};

use crate::{
    boundary::{required, text, with_session},
    connection::{Connection, Snapshot},
    failure::{Failure, Result},
    types::{Client, Status, Text},
};

#[derive(Default)]
struct Scripted {
    viewer: Viewer,
    seen_tick: u64,
    calls: Vec<CallId>,
}

impl Connection for Scripted {
    fn call(&mut self, name: &str, payload: Bytes) -> std::result::Result<CallId, CallRefused> {
        let call = self.viewer.call(name, payload, self.seen_tick)?;
        Ok(*self.calls.push_mut(call))
    }

    fn read(&self, read: &mut dyn FnMut(&View)) {
        self.viewer.view().into_iter().for_each(read);
    }

    fn take_snapshot(&mut self, read: &mut dyn FnMut(Snapshot)) {
        let events = iter::from_fn(|| self.viewer.poll_event().map(Event::World)).collect();
        let Some(view) = self.viewer.view() else {
            return;
        };
        read(Snapshot {
            view,
            events,
            open_calls: self.viewer.open_calls().collect(),
            server_tick: view.tick() as f64,
            shown_tick: view.tick() as f64,
            predicted: None,
            stats: Stats::default(),
        });
    }
}

impl Scripted {
    fn act(&mut self, action: &str, argument: &str) -> Result<Value> {
        let bytes = || Bytes::from(hex::decode(argument.replace(' ', "")).expect("it is hex"));
        let malformed = |error| Failure::new(Status::Refused, error);
        match action {
            "frame" => self.viewer.handle_frame(bytes()).map_err(malformed)?,
            "datagram" => self.viewer.handle_datagram(bytes()).map_err(malformed)?,
            "acknowledge" => self.viewer.acknowledge(),
            "log_out" => self.viewer.log_out(),
            "disconnect" => self.viewer.handle_disconnect(),
            "close" => self.viewer.handle_close(),
            "seen_tick" => self.seen_tick = argument.parse().expect("it is a number"),
            "losing" => return Ok(self.viewer.is_losing_packets().into()),
            "ahead" => {
                let calls = self.calls.iter().zip(1..);
                let ahead = calls.filter(|(call, _)| self.viewer.is_ahead_of_view(**call));
                return Ok(ahead.map(|(_, number): (_, u32)| number).collect());
            }
            "sent" => {
                let sent = iter::from_fn(|| self.viewer.poll_transmit()).map(|sent| match sent {
                    Transmit::Frame(lane, bytes) => (Some(lane), bytes),
                    Transmit::Datagram(bytes) => (None, bytes),
                });
                let to_json = |(lane, bytes)| json!({ "lane": lane, "bytes": hex::encode(bytes) });
                return Ok(sent.map(to_json).collect());
            }
            _ => {
                return Err(Failure::new(
                    Status::BadArgument,
                    format!("a step has no {action}"),
                ));
            }
        }
        Ok(Value::Null)
    }
}

/// Does or observes what a key of a step in `tests/vectors` names, and answers in JSON.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evershard_vectors_step(
    client: Client,
    action: *const c_char,
    argument: *const c_char,
    answer: Option<&mut MaybeUninit<Text>>,
) -> Status {
    with_session(client, |session| {
        let connection = (session.connection).get_or_insert_with(|| Box::new(Scripted::default()));
        let scripted = (&mut **connection as &mut dyn Any).downcast_mut::<Scripted>();
        let (action, argument) = unsafe { (text(action, "action")?, text(argument, "argument")?) };
        let value = scripted
            .expect("it has no connection")
            .act(action, argument)?;
        required(answer, "answer")?.write(session.buffers.text(&value.to_string()));
        Ok(())
    })
}
