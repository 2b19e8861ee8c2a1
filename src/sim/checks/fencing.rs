//! A character's data changes, and it gets a holder, only with the next commit of that world.
//! A world that was superseded or closed is told so, whatever its commit says.

use std::sync::Arc;

use anyhow::{Result, bail};
use evershard_protocol::{
    accounts::POSITION_SECTION,
    ids::{Epoch, WorldId},
    proto::store::commit_answer,
};

use super::Observation;
use crate::sim::Saved;

pub fn check(observation: Observation<'_>, saved: &Arc<Saved>) -> Result<()> {
    match observation {
        Observation::Stored(before) => check_changes(before, saved),
        Observation::Answered(commit, answer, before)
            if !before.is_current(WorldId(commit.world), Epoch(commit.epoch))
                && answer.result() != commit_answer::Result::WrongEpoch =>
        {
            let (world, epoch, result) = (commit.world, commit.epoch, answer.result());
            bail!("epoch {epoch} of world {world} is over, but was told {result:?}")
        }
        _ => Ok(()),
    }
}

fn check_changes(before: &Saved, saved: &Saved) -> Result<()> {
    for (id, now) in &saved.characters {
        let Some(was) = before
            .characters
            .get(id)
            .filter(|was| !Arc::ptr_eq(was, now))
        else {
            continue;
        };
        let committed =
            |world: Option<WorldId>| world.is_some_and(|world| has_committed(world, before, saved));
        // An operator may move a character that is in no world.
        let but_position = (was.sections.iter()).filter(|it| it.name != POSITION_SECTION);
        let was_moved = was.world().is_none() && but_position.eq(&now.sections);
        if was.sections != now.sections && !committed(was.world()) && !was_moved {
            bail!("character {id} changed without a commit of its holder");
        }
        if let Some(world) = now.world()
            && was.world() != Some(world)
            && !committed(Some(world))
        {
            bail!("world {world} got character {id} without a commit");
        }
    }
    Ok(())
}

pub fn has_committed(world: WorldId, before: &Saved, after: &Saved) -> bool {
    let progress = before.progress(world).zip(after.progress(world));
    progress.is_some_and(|((epoch, seq), now)| now == (epoch, seq + 1))
}
