//! Calls that somebody awaits.

use std::collections::BTreeMap;

use tokio::sync::oneshot::Sender;

use crate::{CallId, CallOutcome, EnterError, View, WorldEvent, session::Teleport};

/// Hands answers to those who await them, in place of an event.
#[derive(Default)]
pub(super) struct Answers {
    pub requests: BTreeMap<CallId, Sender<CallOutcome>>,
    pub teleport: Option<(Teleport, Sender<Result<(), EnterError>>)>,
}

impl Answers {
    /// Returns whether the event has reached its reader, and is not to be queued.
    pub fn deliver(&mut self, event: &WorldEvent, view: Option<&View>) -> bool {
        if let WorldEvent::Outcome { call, outcome, .. } = event
            && let Some(request) = self.requests.remove(call)
        {
            return request.send(outcome.clone()).is_ok();
        }
        let (Some((teleport, _)), Some(view)) = (&mut self.teleport, view) else {
            return false;
        };
        let is_owned = teleport.owns(event);
        match teleport.handle_event(event, view) {
            Some(result) => self.end_teleport(result) && is_owned,
            None => is_owned,
        }
    }

    /// Returns whether anyone was still waiting for it.
    pub fn end_teleport(&mut self, result: Result<(), EnterError>) -> bool {
        (self.teleport.take()).is_some_and(|(_, done)| done.send(result).is_ok())
    }
}
