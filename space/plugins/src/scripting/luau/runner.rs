//! A script's tick: finds what has happened, and calls its handlers.

mod actors;
mod messages;
mod vetoes;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use bevy_ecs::message::MessageCursor;
use bevy_time::Time;
use bytes::Bytes;
use mlua::{Function, IntoLuaMulti, Lua, MultiValue, Result};
use parking_lot::Mutex;
use prost_reflect::MessageDescriptor;

use super::{
    api::Hook,
    messages::Converter,
    meter::{Meter, STEPS_PER_TICK, place},
    transaction::Transaction,
    vm::Vm,
};
use crate::prelude::*;

const MAX_WAITING_EVENTS: usize = 16_384;
/// Calls that wait count as their payloads and [`CALL_OVERHEAD`] each.
const MAX_WAITING_CALL_BYTES: usize = 1 << 20;
const CALL_OVERHEAD: usize = 256;

/// What can wait for the next tick's steps.
enum Event {
    Start,
    Join(f64, &'static str),
    Arrive(f64, bool),
    /// With whether it crosses a border.
    Leave(f64, bool),
    Call(MessageDescriptor, RawCall),
    /// With what makes its arguments.
    Other(
        Hook,
        Box<dyn FnOnce(&Lua, &Meter) -> Result<MultiValue> + Send>,
    ),
}

impl Event {
    fn hook(&self) -> Hook {
        match self {
            Self::Start => Hook::Start,
            Self::Join(..) => Hook::Join,
            Self::Arrive(..) => Hook::Arrive,
            Self::Leave(..) => Hook::Leave,
            Self::Call(rpc, _) => Hook::Call(rpc.name().to_owned()),
            Self::Other(hook, _) => hook.clone(),
        }
    }

    fn call_bytes(&self) -> usize {
        match self {
            Self::Call(_, call) => CALL_OVERHEAD + call.payload.len(),
            _ => 0,
        }
    }

    fn arguments(self, lua: &Lua, meter: &Meter) -> Result<MultiValue> {
        match self {
            Self::Start => ().into_lua_multi(lua),
            Self::Join(id, cause) => (id, cause).into_lua_multi(lua),
            Self::Arrive(id, reached) => (id, reached).into_lua_multi(lua),
            Self::Leave(id, crosses) => (id, crosses).into_lua_multi(lua),
            Self::Other(_, arguments) => arguments(lua, meter),
            Self::Call(rpc, call) => {
                *Transaction::of(lua).call() = Some(call.origin);
                let fields = Converter { lua, meter }.decode(&rpc, &call.payload)?;
                (call.origin.character.0 as f64, fields).into_lua_multi(lua)
            }
        }
    }
}

pub(super) struct Runner {
    vm: Vm,
    started: bool,
    /// In this tick.
    steps: u64,
    /// Those of its vetoes and its answers to questions, which a busy tick must not leave without any.
    veto_steps: u64,
    waiting: VecDeque<Event>,
    /// Messages to entities. It has a lock of its own, since the script may send one as it runs.
    inbox: Arc<Mutex<Vec<(MessageDescriptor, Entity, Bytes)>>>,
    walks: MessageCursor<WalkEnded>,
}

/// Gives the world back, even if a plugin's observer panics.
struct Loan<'a> {
    runner: &'a mut Runner,
    home: &'a mut World,
}

impl Loan<'_> {
    fn swap(&mut self) {
        std::mem::swap(&mut self.runner.vm.tx().world, self.home);
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.swap();
    }
}

impl Runner {
    pub fn new(vm: Vm) -> Self {
        Self {
            vm,
            started: false,
            steps: 0,
            veto_steps: 0,
            waiting: VecDeque::new(),
            inbox: Arc::default(),
            walks: MessageCursor::default(),
        }
    }

    pub fn tick(&mut self, world: &mut World) {
        self.with_world(world, Self::run_handlers);
    }

    /// Whether it needs another tick for events that had no steps left.
    pub fn is_behind(&self) -> bool {
        !self.waiting.is_empty() || !self.inbox.lock().is_empty()
    }

    /// The API's functions outlive any borrow, so the world moves into the VM for the while.
    fn with_world<T>(&mut self, world: &mut World, work: impl FnOnce(&mut Self) -> T) -> T {
        let mut loan = Loan {
            runner: self,
            home: world,
        };
        loan.swap();
        work(loan.runner)
    }

    fn run_handlers(&mut self) {
        let step = self.begin_tick();
        let arrivals = self.arrivals();
        self.dispatch(arrivals);
        self.fire_timers(step);
        self.handle_alarms();
        self.handle_letters();
        let news = self.answers_and_news();
        self.dispatch(news);
        let messages = self.messages();
        self.dispatch(messages);
        self.handle_calls();
        self.call_in_time(&Hook::Tick, |lua, _| step.as_secs_f64().into_lua_multi(lua));
        let departures = departures(&self.vm.tx().world);
        self.dispatch(departures);
    }

    fn begin_tick(&mut self) -> Duration {
        (self.steps, self.veto_steps) = (0, 0);
        let tx = &mut *self.vm.tx();
        tx.log.begin_tick(tx.world.resource());
        if tx.follow_plugins() {
            for (name, handler) in self.vm.handlers.of_calls() {
                if tx.rpcs.get(name).is_none_or(|rpc| rpc.calls.is_none()) {
                    let place = place(&self.vm.file, handler.info().line_defined);
                    let failure = format!("{place}: no plugin of this world accepts `{name}`");
                    tx.log.fail(&failure);
                }
            }
        }
        tx.world.resource::<Time>().delta()
    }

    fn arrivals(&mut self) -> Vec<Event> {
        let world = &mut self.vm.tx().world;
        let mut events = Vec::new();
        let joined = world.resource::<Messages<Joined>>();
        let joined: Vec<Joined> = joined.iter_current_update_messages().copied().collect();
        if !std::mem::replace(&mut self.started, true) {
            events.push(Event::Start);
            for (entity, character) in world.query::<(Entity, &Character)>().iter(world) {
                if !joined.iter().any(|new| new.entity == entity) {
                    events.push(Event::Join(character.id().0 as f64, "present"));
                }
            }
        }
        let id = |entity| Some(world.resource::<IdRegistry>().id_of(entity)?.id as f64);
        for Joined { entity, cause } in joined {
            let cause = match cause {
                JoinCause::FirstEntry => "first",
                JoinCause::Reloaded => "present",
                JoinCause::Crossed => "crossed",
                _ => "entered",
            };
            events.extend(id(entity).map(|id| Event::Join(id, cause)));
        }
        for walk in self.walks.read(world.resource()) {
            events.extend(id(walk.entity).map(|id| Event::Arrive(id, walk.result.is_ok())));
        }
        events
    }

    fn dispatch(&mut self, mut events: Vec<Event>) {
        events.retain(|event| self.vm.handlers.get(&event.hook()).is_some());
        self.waiting.extend(events);
        while self.steps < STEPS_PER_TICK
            && let Some(event) = self.waiting.pop_front()
        {
            self.call_in_time(&event.hook(), |lua, meter| event.arguments(lua, meter));
        }
        if let Some(lost) = self.waiting.get(MAX_WAITING_EVENTS) {
            self.report_skipped(&lost.hook());
            self.waiting.truncate(MAX_WAITING_EVENTS);
        }
    }

    fn fire_timers(&mut self, step: Duration) {
        let (state, mut fired) = (self.vm.tx().state.clone(), Vec::new());
        (state.lock().timers_between_calls()).advance(step, |name| fired.push(name.to_owned()));
        for name in fired {
            if self.steps < STEPS_PER_TICK {
                self.call_in_time(&Hook::Timer(name.clone()), |lua, _| {
                    name.into_lua_multi(lua)
                });
            } else {
                // It waits in the saved state, so that not even a reload loses it.
                state.lock().timers_between_calls().make_due(name);
            }
        }
    }

    fn handle_calls(&mut self) {
        let handlers = self.vm.handlers.clone();
        let mut waiting_bytes: usize = self.waiting.iter().map(Event::call_bytes).sum();
        for (name, _) in handlers.of_calls() {
            let Some(rpc) = self.vm.tx().rpcs.get(name).cloned() else {
                continue;
            };
            let calls = rpc
                .calls
                .map(|calls| calls(&self.vm.tx().world, &rpc.descriptor));
            let hook = Hook::Call(name.to_owned());
            for call in calls.into_iter().flatten() {
                let is_full = waiting_bytes >= MAX_WAITING_CALL_BYTES
                    || self.waiting.len() >= MAX_WAITING_EVENTS;
                if is_full && self.steps >= STEPS_PER_TICK {
                    let why = "the world is busy; try again".into();
                    (self.vm.tx().world.resource_mut::<Outgoing>()).refuse(call.origin, why);
                    self.report_skipped(&hook);
                    continue;
                }
                let id = call.id;
                let event = Event::Call(rpc.descriptor.clone(), call);
                // Nothing waits while there are steps left, so the order holds.
                if self.steps < STEPS_PER_TICK {
                    let is_handled =
                        self.call_in_time(&hook, |lua, meter| event.arguments(lua, meter));
                    let world = &mut self.vm.tx().world;
                    world
                        .resource_mut::<handlers::Deliveries>()
                        .note(id, is_handled);
                } else {
                    waiting_bytes += event.call_bytes();
                    self.waiting.push_back(event);
                }
            }
        }
    }

    /// Calls the hook's handler, if it has one and the tick has steps left. Returns whether that
    /// succeeded.
    fn call_in_time(
        &mut self,
        hook: &Hook,
        arguments: impl FnOnce(&Lua, &Meter) -> Result<MultiValue>,
    ) -> bool {
        let Some(handler) = self.vm.handlers.get(hook) else {
            return false;
        };
        if self.steps >= STEPS_PER_TICK {
            self.report_skipped(hook);
            return false;
        }
        let ending = self.vm.call(handler, arguments);
        self.steps += ending.steps;
        let tx: &mut Transaction = &mut self.vm.tx();
        let Some(failure) = ending.failure else {
            tx.apply();
            return true;
        };
        tx.discard();
        tx.log.fail(&failure);
        if *hook == Hook::Start {
            tx.log.fail_to_start(&failure);
        }
        false
    }

    fn report_skipped(&self, hook: &Hook) {
        let handler = self.vm.handlers.get(hook);
        let line = handler.and_then(|handler: &Function| handler.info().line_defined);
        self.vm.tx().log.fail(&format!(
            "{}: skipped, as the script has used a tick's {STEPS_PER_TICK} steps",
            place(&self.vm.file, line)
        ));
    }
}

fn departures(world: &World) -> Vec<Event> {
    let leaving = world.resource::<Messages<Leaving>>();
    (leaving.iter_current_update_messages())
        .filter_map(|it| Some((world.get::<Character>(it.entity)?.id(), it.cause)))
        .map(|(id, cause)| Event::Leave(id.0 as f64, cause == LeaveCause::Crossed))
        .collect()
}
