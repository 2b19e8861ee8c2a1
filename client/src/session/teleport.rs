//! Follows a request to go to another world, until the character is there or will not be.

use crate::{CallId, CallOutcome, EnterError, ProblemKind, View, WorldEvent, WorldId};

pub(crate) struct Teleport {
    /// `None` once it has its outcome. Until then, a fresh view has some other cause.
    call: Option<CallId>,
    /// Where it leads, if the client knows.
    map: Option<String>,
    /// That of the last view.
    world: WorldId,
}

impl Teleport {
    pub fn new(call: CallId, map: Option<&str>, view: &View) -> Self {
        let (call, map, world) = (Some(call), map.map(str::to_owned), view.world());
        Self { call, map, world }
    }

    /// Whether the event says nothing but how this teleport is going.
    pub fn owns(&self, event: &WorldEvent) -> bool {
        match event {
            WorldEvent::Outcome { call, .. } => self.call == Some(*call),
            WorldEvent::Problem(problem) => problem.kind() == ProblemKind::Teleport,
            _ => false,
        }
    }

    /// Returns the result, if this event ends the teleport.
    pub fn handle_event(
        &mut self,
        event: &WorldEvent,
        view: &View,
    ) -> Option<Result<(), EnterError>> {
        let refused = |reason: &str| Some(Err(EnterError::Refused(reason.to_owned())));
        match event {
            WorldEvent::Outcome { outcome, .. } if self.owns(event) => match outcome {
                CallOutcome::Refused(reason) => return refused(reason),
                _ => self.call = None,
            },
            WorldEvent::Problem(problem) if self.owns(event) => return refused(&problem.message),
            WorldEvent::Entered { world, .. } if self.call.is_some() => self.world = *world,
            WorldEvent::Entered { world, map } => {
                // A reload of the world that it is leaving gives a fresh view too.
                let has_left = self.world != *world || view.follows_teleport();
                let is_there = view.teleport_failure().is_none()
                    && self.map.as_ref().is_none_or(|it| it == map);
                let arrived = (has_left && is_there).then_some(());
                return Some(arrived.ok_or_else(|| EnterError::Elsewhere(map.clone())));
            }
            _ => {}
        }
        None
    }
}
