//! How an actor's tick differs from a map's.

use std::{ops::Range, time::Duration};

use super::hosted::{HostedWorld, Lifecycle};
use crate::{
    Input, Outbox, SaveSchedule, WorldInfo,
    actor::{ActorState, StoredState},
    commits::Commits,
    info::hooks,
    stable_id::{Identified, StableId, find_entity},
};

impl HostedWorld {
    /// Ends an actor's load.
    pub(super) fn start_actor(&mut self, has_sections: bool) {
        let found = find_entity(&self.world, StableId::ACTOR.id);
        let entity = found.unwrap_or_else(|| self.world.spawn(Identified(StableId::ACTOR)).id());
        self.world.resource_mut::<WorldInfo>().actor_entity = Some(entity);
        let mut actor = self.world.resource_mut::<ActorState>();
        actor.is_nudged = true;
        if has_sections {
            actor.stored = StoredState::Written;
        }
    }

    /// Whether an inbox concerns commits only. An actor's plugins do not run for those, or one that
    /// changes something in every tick would commit without end.
    pub(super) fn is_about_commits(inbox: &[Input]) -> bool {
        let mut inputs = inbox
            .iter()
            .filter(|it| !matches!(it, Input::Time(_)))
            .peekable();
        inputs.peek().is_some() && inputs.all(|it| matches!(it, Input::Committed(_) | Input::Nudge))
    }

    /// Whether the world is an actor whose plugins have nothing to do.
    pub(super) fn is_resting(&self) -> bool {
        let Some(actor) = self.world.get_resource::<ActorState>() else {
            return false;
        };
        let is_due = (actor.next_tick()).is_some_and(|it| it <= self.info().clock.peek());
        !is_due && !self.has_work()
    }

    /// Whether it has something to do now, which no input will bring about.
    pub(super) fn has_work(&self) -> bool {
        let world = &self.world;
        let wants_commit = world.resource::<SaveSchedule>().wanted
            || self.lifecycle != Lifecycle::Open
            || hooks(world).any(|it| it.wants_commit(world));
        self.has_new_plugins() || (wants_commit && !world.resource::<Commits>().is_in_flight())
    }

    /// What an actor's tick is to cover of `Time`, which follows the wall clock.
    pub(super) fn begin_actor_tick(&mut self) -> Option<Range<Duration>> {
        let now = self.info().clock.peek();
        let mut actor = self.world.get_resource_mut::<ActorState>()?;
        (actor.awake_for, actor.wake_at) = (None, None);
        let span = self.actor_time.get_or_insert(now..now);
        let before = std::mem::replace(&mut span.end, now);
        Some(Duration::from_millis(before - span.start)..Duration::from_millis(now - span.start))
    }

    pub(super) fn finish_actor_tick(&mut self, outbox: &mut Outbox) {
        let Some(actor) = self.world.get_resource::<ActorState>() else {
            return;
        };
        let asked = actor.next_tick();
        if (outbox.commit.iter().flat_map(|it| &it.actor)).any(|it| it.deletes) {
            self.lifecycle = Lifecycle::Frozen;
        }
        let info = self.info();
        // However soon it asks for them, its own ticks are no closer together than a map's.
        let soonest = info.clock.peek() + info.game.step().as_millis() as u64;
        let next_tick = self.has_work().then_some(soonest).or(asked);
        outbox.next_tick = (next_tick.map(|it| it.max(soonest))).filter(|_| !self.is_frozen());
        let is_committed = !self.world.resource::<Commits>().is_in_flight();
        let mut actor = self.world.resource_mut::<ActorState>();
        if is_committed {
            actor.confirm();
        }
        outbox.output = actor.take_output();
    }
}
