//! The outside work that a world asks for. An error is for a player or a plugin to read.

use std::time::Duration;

use bytes::Bytes;
use evershard_protocol::{
    ids::WorldId,
    proto::{
        placement::{ChangePlugin, placed},
        store::reserve_seat::Target,
    },
};
use prost::Message;
use tokio::time::timeout;
use tracing::debug;

use super::Shared;
use crate::{
    basics::{jobs::Job, questions::Question},
    services::matches::new_code,
    world::Quest,
};

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn find_world(shared: &Shared, quest: Quest) -> Result<WorldId, String> {
    let (placed, place) = match quest {
        Quest::World(find) => (shared.caller.call(&find).await, find.map),
        Quest::Seat(mut find) => {
            // Here and not in appmgr, so that a repeated call opens no second match.
            if let (Some(seat), Some(_)) = (&mut find.seat, &find.create) {
                seat.target = Some(Target::Code(new_code(shared.node.random.bytes())));
            }
            (shared.caller.call(&find).await, "the match".into())
        }
    };
    match placed {
        Ok(placed) if placed.result() == placed::Result::Running => {
            Ok(WorldId(placed.route.unwrap_or_default().world))
        }
        Ok(placed) => Err(format!("{place} cannot be entered: {}", placed.message)),
        Err(error) => Err(format!(
            "{place} cannot be entered just now; try again ({error})"
        )),
    }
}

pub(super) async fn change_plugin(shared: &Shared, change: &ChangePlugin) -> Result<(), String> {
    let answer = shared.caller.with_timeout(TIMEOUT).call(change).await;
    let refusal = answer.map_err(|error| error.to_string())?.refusal;
    refusal.map_or(Ok(()), Err)
}

pub(super) async fn run(job: Job) -> Result<Bytes, String> {
    let result = timeout(TIMEOUT, job.run()).await;
    result.unwrap_or_else(|_| Err("the job took over 30 seconds".into()))
}

pub(super) async fn ask(shared: &Shared, question: Question) -> Result<Bytes, String> {
    let caller = &shared.caller;
    let answer = match question {
        Question::Standings(read) => caller.call(&read).await.map(|it| it.encode_to_vec()),
        Question::Matches(find) => caller.call(&find).await.map(|it| it.encode_to_vec()),
    };
    answer.map(Bytes::from).map_err(|cause| {
        debug!(%cause, "a world's question was not answered");
        "the store does not answer; try again".into()
    })
}
