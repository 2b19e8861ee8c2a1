//! Every client of a lockstep match has the same state after the same frame.
//!
//! The world compares its clients' hashes, and no fault may make them differ. If they do, a client
//! has run a frame that a takeover lost, or the game's simulation is not deterministic.

use std::sync::Arc;

use anyhow::{Result, bail};
use bevy_ecs::message::Messages;
use evershard_plugins::lockstep::Desync;

use super::Observation;
use crate::sim::Saved;

pub fn check(observation: Observation<'_>, _: &Arc<Saved>) -> Result<()> {
    if let Observation::Ticked(_, ticked) = observation
        && let Some(desyncs) = ticked.world.get_resource::<Messages<Desync>>()
        && let Some(Desync { frame, odd, .. }) = desyncs.get_cursor().read(desyncs).next()
    {
        let (world, odd) = (ticked.id, Vec::from_iter(odd.iter().map(|it| it.0)));
        bail!("in world {world}, characters {odd:?} have another state after frame {frame}");
    }
    Ok(())
}
