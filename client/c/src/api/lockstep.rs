use std::mem::MaybeUninit;

use crate::{
    boundary::{required, slice, with_session},
    failure::{Failure, Result},
    simulation::Lockstep,
    types::{Client, Data, Simulation, Status, Step},
};

/// Follows the lockstep match of whichever world the character is in, from a snapshot. NULL stops it.
#[unsafe(no_mangle)]
pub extern "C" fn evershard_lockstep_follow(
    client: Client,
    simulation: Option<&Simulation>,
) -> Status {
    with_session(client, |session| {
        session.lockstep = simulation.copied().map(Lockstep::new).transpose()?;
        Ok(())
    })
}

/// Takes the next step, which runs one frame at most. Call it at least once a tick, since it also
/// answers the server, and as a rule until it is idle.
#[unsafe(no_mangle)]
pub extern "C" fn evershard_lockstep_step(
    client: Client,
    step: Option<&mut MaybeUninit<Step>>,
) -> Status {
    let step = step.map(|step| step.write(Step::default()));
    with_session(client, |session| {
        let (step, client) = (required(step, "step")?, session.client()?);
        *step = following(&mut session.lockstep)?.step(&client, &mut session.buffers);
        Ok(())
    })
}

/// Sends an input. `frame`, which may be NULL, is set to the frame that it is for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evershard_lockstep_submit(
    client: Client,
    input: Data,
    frame: Option<&mut MaybeUninit<u64>>,
) -> Status {
    with_session(client, |session| {
        let (input, client) = (
            unsafe { slice(input.data, input.size, "input") }?,
            session.client()?,
        );
        let number = following(&mut session.lockstep)?.submit(&client, input)?;
        if let Some(frame) = frame {
            frame.write(number);
        }
        Ok(())
    })
}

fn following(lockstep: &mut Option<Lockstep>) -> Result<&mut Lockstep> {
    let idle = || Failure::new(Status::WrongState, "this client follows no lockstep match");
    lockstep.as_mut().ok_or_else(idle)
}
