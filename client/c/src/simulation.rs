//! Follows a lockstep match with a simulation that the game has written in C.

use std::{cell::Cell, ffi::CStr};

use evershard_client::{
    Client,
    lockstep::{self, LockstepClient},
};

use crate::{
    buffers::Buffers,
    failure::{Failure, Result},
    types::{Data, Operation, OperationKind, Simulation, Status, Step, StepKind},
};

thread_local! {
    /// The one whose step is being taken, since [`lockstep::Simulation::load`] is given only bytes.
    static STEPPING: Cell<Option<Foreign>> = const { Cell::new(None) };
}

/// Its `load`, `save` and `step` are set.
#[derive(Clone, Copy)]
struct Foreign(Simulation);

// SAFETY: its functions run only on the thread from which the game takes a step.
unsafe impl Send for Foreign {}

pub struct Lockstep {
    simulation: Foreign,
    follower: Option<LockstepClient<Foreign>>,
}

impl Lockstep {
    pub fn new(simulation: Simulation) -> Result<Self> {
        if simulation.load.is_none() || simulation.save.is_none() || simulation.step.is_none() {
            let message = "a simulation needs `load`, `save` and `step`";
            return Err(Failure::new(Status::BadArgument, message));
        }
        Ok(Self {
            simulation: Foreign(simulation),
            follower: None,
        })
    }

    pub fn forget_client(&mut self) {
        self.follower = None;
    }

    pub fn submit(&mut self, client: &Client, input: &[u8]) -> Result<u64> {
        let follower = self.follower.get_or_insert_with(|| client.lockstep());
        (follower.submit(input)).map_err(|refused| Failure::new(Status::Refused, refused))
    }

    pub fn step(&mut self, client: &Client, out: &mut Buffers) -> Step {
        let follower = self.follower.get_or_insert_with(|| client.lockstep());
        STEPPING.set(Some(self.simulation));
        let mut step = follower
            .try_step()
            .map(|it| describe(it, out))
            .unwrap_or_default();
        step.frames_ready = follower.frames_ready();
        (step.seat, step.has_seat) = (follower.seat().unwrap_or(0), follower.seat().is_some());
        step
    }
}

fn describe(taken: lockstep::Step, out: &mut Buffers) -> Step {
    let mut step = Step::default();
    match taken {
        lockstep::Step::Ran { frame, hash } => {
            (step.kind, step.frame, step.hash) = (StepKind::Ran, frame, hash);
        }
        lockstep::Step::Resynced { frame, cause } => {
            (step.kind, step.frame, step.cause) = (StepKind::Resynced, frame, cause.into());
        }
        lockstep::Step::Desync {
            frame,
            odd,
            outvoted,
        } => {
            let odd = out.ids.push_mut(odd.iter().map(|it| it.0).collect());
            (step.odd, step.odd_count) = (odd.as_ptr(), odd.len());
            (step.kind, step.frame, step.outvoted) = (StepKind::Desync, frame, outvoted);
        }
        lockstep::Step::Ended { frame, cause } => {
            (step.kind, step.frame, step.cause) = (StepKind::Ended, frame, cause.into());
        }
        lockstep::Step::NoMatch { reason } => {
            (step.kind, step.reason) = (StepKind::NoMatch, out.text(&reason));
        }
        lockstep::Step::Failed { reason } => {
            (step.kind, step.reason) = (StepKind::Failed, out.text(&reason));
        }
    }
    step
}

// SAFETY, for each call below: the header says what the game's functions take and return.
impl lockstep::Simulation for Foreign {
    fn load(state: &[u8]) -> std::result::Result<Self, String> {
        let foreign = STEPPING.get().expect("states are loaded inside a step");
        let Simulation { user, load, .. } = foreign.0;
        let refusal = unsafe { load.expect("it was checked")(user, Data::of(state)) };
        match refusal.is_null() {
            true => Ok(foreign),
            false => Err(unsafe { CStr::from_ptr(refusal) }
                .to_string_lossy()
                .into_owned()),
        }
    }

    fn save(&self) -> Vec<u8> {
        let mut state = Data::default();
        unsafe { self.0.save.expect("it was checked")(self.0.user, &mut state) };
        match state.data.is_null() {
            true => Vec::new(),
            false => unsafe { std::slice::from_raw_parts(state.data, state.size) }.to_vec(),
        }
    }

    fn step(&mut self, frame: u64, operations: &[lockstep::Operation<'_>]) {
        let operations = Vec::from_iter(operations.iter().map(|operation| {
            let (kind, seat, character, data) = match *operation {
                lockstep::Operation::Join {
                    seat,
                    character,
                    data,
                } => (OperationKind::Join, seat, character.0, data),
                lockstep::Operation::Leave { seat } => (OperationKind::Leave, seat, 0, &[][..]),
                lockstep::Operation::Input { seat, data } => (OperationKind::Input, seat, 0, data),
            };
            let data = Data::of(data);
            Operation {
                kind,
                seat,
                character,
                data,
            }
        }));
        let step = self.0.step.expect("it was checked");
        unsafe { step(self.0.user, frame, operations.as_ptr(), operations.len()) };
    }

    fn hash(&self) -> u64 {
        match self.0.hash {
            Some(hash) => unsafe { hash(self.0.user) },
            None => evershard_protocol::lockstep::digest(&self.save()),
        }
    }
}
