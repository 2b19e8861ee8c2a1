//! An inbox's items as protobuf, and back.

use evershard_protocol::proto::{
    node::Done,
    recording::{self, Asked, FromGateway, JobDone, input::Kind},
};

use crate::prelude::*;

pub(super) fn encode(input: &Input) -> recording::Input {
    let kind = match input.clone() {
        Input::Session(GatewayId(gateway), event) => Kind::Session(FromGateway {
            gateway,
            event: Some(event),
        }),
        Input::Time(time) => Kind::Time(time),
        Input::Nudge => Kind::Nudge(Done {}),
        Input::Question(id, question) => Kind::Asked(Asked {
            id,
            question: Some(question),
        }),
        Input::GatewayLost(GatewayId(gateway)) => Kind::GatewayLost(gateway),
        Input::Committed(answer) => Kind::Committed(answer),
        Input::Reply(job, reply) => Kind::JobDone(JobDone {
            job,
            answer: reply.clone().unwrap_or_default(),
            error: reply.err().map(String::from),
        }),
        Input::Rules(rules) => Kind::Rules(rules),
        Input::StopIfEmpty => Kind::StopIfEmpty(Done {}),
        Input::ShutDown => Kind::ShutDown(Done {}),
        Input::HandOver => Kind::HandOver(Done {}),
        Input::Kick(kick) => Kind::Kick(kick),
        Input::Broadcast(broadcast) => Kind::Broadcast(broadcast),
    };
    recording::Input { kind: Some(kind) }
}

/// `None` for a kind that this build does not know.
pub(super) fn decode(input: recording::Input) -> Option<Input> {
    Some(match input.kind? {
        Kind::Session(from) => Input::Session(GatewayId(from.gateway), from.event?),
        Kind::Time(time) => Input::Time(time),
        Kind::Nudge(_) => Input::Nudge,
        Kind::Asked(asked) => Input::Question(asked.id, asked.question?),
        Kind::GatewayLost(gateway) => Input::GatewayLost(GatewayId(gateway)),
        Kind::Committed(answer) => Input::Committed(answer),
        Kind::JobDone(done) => Input::Reply(
            done.job,
            done.error.map_or(Ok(done.answer), |why| Err(why.into())),
        ),
        Kind::WorldFound(_) | Kind::PluginChanged(_) => return None,
        Kind::Rules(rules) => Input::Rules(rules),
        Kind::StopIfEmpty(_) => Input::StopIfEmpty,
        Kind::ShutDown(_) => Input::ShutDown,
        Kind::HandOver(_) => Input::HandOver,
        Kind::Kick(kick) => Input::Kick(kick),
        Kind::Broadcast(broadcast) => Input::Broadcast(broadcast),
    })
}
