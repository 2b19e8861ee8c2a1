//! Calls that somebody awaits.

use std::collections::BTreeMap;

use evershard_protocol::ids::WorldId;
use tokio::sync::oneshot;

use crate::{CallId, CallOutcome, CallRefused, Closed, ProblemKind, View, WorldEvent};

/// Why [`Client::request`](crate::Client::request) has no reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    /// The call was not applied, for this reason.
    #[error("{0}")]
    Refused(String),
    /// The world or the connection went before it answered. The call ran at most once.
    #[error("the world went before it answered")]
    Unknown,
    /// The call was applied, but the game did not reply.
    #[error("the game did not reply")]
    NoReply,
    /// The reply is not of the type that was asked for.
    #[error("{0}")]
    WrongType(String),
}

/// Why [`Client::enter`](crate::Client::enter) did not lead to the map.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EnterError {
    /// The world said no, for this reason.
    #[error("{0}")]
    Refused(String),
    /// The character is in this map, and not in the world that was asked for.
    #[error("the map was full or gone, and the character is in {0}")]
    Elsewhere(String),
    /// A later `enter` took this one's place.
    #[error("another map was asked for meanwhile")]
    Superseded,
    /// The connection has ended.
    #[error(transparent)]
    Closed(#[from] Closed),
}

impl From<CallRefused> for RequestError {
    fn from(refused: CallRefused) -> Self {
        Self::Refused(refused.0)
    }
}

impl From<CallRefused> for EnterError {
    fn from(refused: CallRefused) -> Self {
        Self::Refused(refused.0)
    }
}

/// Hands answers to those who await them, in place of an event.
#[derive(Default)]
pub(super) struct Answers {
    requests: BTreeMap<CallId, oneshot::Sender<CallOutcome>>,
    teleport: Option<Teleport>,
    /// That of the last view.
    world: Option<WorldId>,
}

struct Teleport {
    /// `None` once it has its outcome. Until then a fresh view is not its doing.
    call: Option<CallId>,
    /// Where it leads, if the client knows.
    map: Option<String>,
    done: oneshot::Sender<Result<(), EnterError>>,
}

impl Answers {
    pub fn await_outcome(&mut self, call: CallId) -> oneshot::Receiver<CallOutcome> {
        let (sender, receiver) = oneshot::channel();
        self.requests.insert(call, sender);
        receiver
    }

    pub fn await_teleport(
        &mut self,
        call: CallId,
        map: Option<&str>,
    ) -> oneshot::Receiver<Result<(), EnterError>> {
        let (done, receiver) = oneshot::channel();
        let (call, map) = (Some(call), map.map(str::to_owned));
        self.teleport = Some(Teleport { call, map, done });
        receiver
    }

    /// Returns whether the event has reached its reader, and is not to be queued.
    pub fn deliver(&mut self, event: &WorldEvent, view: Option<&View>) -> bool {
        let last_world = self.world;
        if let WorldEvent::Entered { world, .. } = event {
            self.world = Some(*world);
        }
        if let WorldEvent::Outcome { call, outcome, .. } = event
            && let Some(request) = self.requests.remove(call)
        {
            return request.send(outcome.clone()).is_ok();
        }
        let Some(teleport) = &mut self.teleport else {
            return false;
        };
        match event {
            WorldEvent::Outcome { call, outcome, .. } if teleport.call == Some(*call) => {
                teleport.call = None;
                match outcome {
                    CallOutcome::Refused(reason) => self.refuse_teleport(reason),
                    _ => true,
                }
            }
            WorldEvent::Problem(problem) if problem.kind() == ProblemKind::Teleport => {
                self.refuse_teleport(&problem.message)
            }
            WorldEvent::Entered { map, world } if teleport.call.is_none() => {
                // A reload of the world that it is leaving gives a fresh view too.
                let has_left =
                    last_world != Some(*world) || view.is_some_and(View::follows_teleport);
                let is_there = view.and_then(View::teleport_failure).is_none()
                    && teleport.map.as_ref().is_none_or(|it| it == map);
                let arrived = (has_left && is_there).then_some(());
                self.end_teleport(arrived.ok_or_else(|| EnterError::Elsewhere(map.clone())));
                false
            }
            _ => false,
        }
    }

    pub fn handle_close(&mut self, closed: &Closed) {
        self.end_teleport(Err(closed.clone().into()));
    }

    fn refuse_teleport(&mut self, reason: &str) -> bool {
        self.end_teleport(Err(EnterError::Refused(reason.to_owned())))
    }

    fn end_teleport(&mut self, result: Result<(), EnterError>) -> bool {
        (self.teleport.take()).is_some_and(|teleport| teleport.done.send(result).is_ok())
    }
}
