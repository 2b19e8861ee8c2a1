//! Reads of the store, which are answered as jobs are.

use std::collections::BTreeMap;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bytes::Bytes;
use evershard_protocol::proto::store::{FindMatches, ReadStandings};

use super::jobs::{self, Deliver, JobId, deliver};

/// So that one world's players cannot keep the store from logins.
const MAX_OPEN: usize = 64;
/// What a player is told then.
pub(crate) const BUSY: &str = "too many are asking just now; try again";
/// Far above any job's.
const FIRST_ID: u64 = 1 << 62;

/// A read of the store.
pub enum Question {
    /// Answered by `Standings`.
    Standings(ReadStandings),
    /// Answered by `MatchList`.
    Matches(FindMatches),
}

#[derive(Resource, Default)]
pub(crate) struct Questions {
    count: u64,
    /// Since the last tick.
    pub asked: Vec<(u64, Question)>,
    open: BTreeMap<u64, Deliver>,
}

impl Questions {
    /// A `JobDone<Answer>` follows, unless too many questions are open.
    pub fn ask<Answer>(&mut self, question: Question) -> Option<JobId>
    where
        Answer: prost::Message + Default + 'static,
    {
        (self.open.len() < MAX_OPEN).then(|| {
            let id = FIRST_ID + self.count;
            self.count += 1;
            self.open.insert(id, deliver::<Answer>);
            self.asked.push((id, question));
            JobId(id)
        })
    }
}

/// Delivers the answer to a question or a job.
pub(crate) fn finish(world: &mut World, id: u64, result: Result<Bytes, String>) {
    match world.resource_mut::<Questions>().open.remove(&id) {
        Some(deliver) => deliver(world, JobId(id), result),
        None => jobs::finish(world, id, result),
    }
}

pub(super) fn add(app: &mut App) {
    app.init_resource::<Questions>();
}
