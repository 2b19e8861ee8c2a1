//! An inbox's items as protobuf, and back.

use evershard_protocol::{
    ids::{CharacterId, WorldId},
    proto::{
        node::Done,
        recording,
        recording::{FromGateway, JobDone, PluginChanged, WorldFound, input::Kind},
    },
};

use crate::world::{GatewayId, Input};

pub(super) fn encode(input: &Input) -> recording::Input {
    let kind = match input.clone() {
        Input::Session(GatewayId(gateway), event) => Kind::Session(FromGateway {
            gateway,
            event: Some(event),
        }),
        Input::GatewayLost(GatewayId(gateway)) => Kind::GatewayLost(gateway),
        Input::Committed(answer) => Kind::Committed(answer),
        Input::WorldFound(CharacterId(character), found) => Kind::WorldFound(WorldFound {
            character,
            world: found.as_ref().map_or(0, |world| world.0),
            error: found.err(),
        }),
        Input::PluginChanged(name, result) => Kind::PluginChanged(PluginChanged {
            name,
            error: result.err(),
        }),
        Input::JobDone(job, result) => Kind::JobDone(JobDone {
            job,
            answer: result.clone().unwrap_or_default(),
            error: result.err(),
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
        Kind::GatewayLost(gateway) => Input::GatewayLost(GatewayId(gateway)),
        Kind::Committed(answer) => Input::Committed(answer),
        Kind::WorldFound(found) => Input::WorldFound(
            CharacterId(found.character),
            found.error.map_or(Ok(WorldId(found.world)), Err),
        ),
        Kind::PluginChanged(change) => {
            Input::PluginChanged(change.name, change.error.map_or(Ok(()), Err))
        }
        Kind::JobDone(done) => Input::JobDone(done.job, done.error.map_or(Ok(done.answer), Err)),
        Kind::Rules(rules) => Input::Rules(rules),
        Kind::StopIfEmpty(_) => Input::StopIfEmpty,
        Kind::ShutDown(_) => Input::ShutDown,
        Kind::HandOver(_) => Input::HandOver,
        Kind::Kick(kick) => Input::Kick(kick),
        Kind::Broadcast(broadcast) => Input::Broadcast(broadcast),
    })
}
