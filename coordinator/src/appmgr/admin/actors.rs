//! The routes that list actors, and show one's state.

use std::{cmp::Reverse, collections::BTreeMap};

use evershard_protocol::{
    actors::Actor as Address,
    ids::NodeId,
    proto::{
        inspection::InspectEntity,
        placement::{ReportWorlds, WorldReport},
    },
};
use futures_util::future::join_all;
use serde_json::Value;

use super::handler::*;
use crate::appmgr::spaces::REPORT_TIMEOUT;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_actors))
        .routes(routes!(get_actor))
}

#[derive(Serialize, ToSchema)]
struct Actor {
    kind: String,
    key: String,
    world: String,
    space: String,
    /// It is idle, and only its saved state is in memory.
    asleep: bool,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Which {
    kind: String,
    key: String,
}

#[derive(Serialize, ToSchema)]
struct ActorState {
    kind: String,
    key: String,
    world: String,
    /// Its resources, alarms and scripts' values, with fields as in the .proto file.
    state: BTreeMap<String, Value>,
    /// Those that are too large to show.
    omitted: Vec<String>,
}

/// Lists the actors that are loaded on the spaces that answer.
#[utoipa::path(get, path = "/actors", responses((status = OK, body = [Actor])))]
async fn list_actors(admin: Admin) -> Rows<Actor> {
    let describe = |(space, report): (NodeId, WorldReport)| {
        let address: Address = report.actor.parse().ok()?;
        Some(Actor {
            kind: address.kind().to_owned(),
            key: address.key().to_owned(),
            world: report.world.to_string(),
            space: space.to_string(),
            asleep: report.asleep,
        })
    };
    rows(loaded(&admin).await.into_iter().filter_map(describe))
}

/// Shows an actor's state, and loads it if need be.
#[utoipa::path(get, path = "/actor", params(Which), responses((status = OK, body = [ActorState])))]
async fn get_actor(admin: Admin, Query(Which { kind, key }): Query<Which>) -> Rows<ActorState> {
    let kinds = admin.actor_kinds().await?;
    if !kinds.contains(&kind) {
        let kinds = Vec::from_iter(kinds).join(", ");
        let why = format!("there is no kind of actor {kind:?}; the game has {{{kinds}}}");
        return Err(NotFound(why));
    }
    let address = format!("{kind}/{key}");
    (address.parse::<Address>()).map_err(|error| BadRequest(error.to_string()))?;
    let route = admin.find_actor(&address).await;
    let route = route.map_err(|error| Unavailable(error.to_string()))?;
    // The world's own state stands as entity 0.
    let (world, entity) = (route.world, 0);
    let call = InspectEntity { world, entity };
    let answer = admin.caller.call_at(&route.address, &call).await?;
    let state = (answer.json.into_iter())
        .map(|(name, json)| (name, serde_json::from_str(&json).unwrap_or_default()));
    rows([ActorState {
        kind,
        key,
        world: world.to_string(),
        state: state.collect(),
        omitted: answer.omitted,
    }])
}

/// The actors as their spaces report them, by address, each at its latest load.
pub async fn loaded(admin: &Admin) -> Vec<(NodeId, WorldReport)> {
    let (caller, leases) = (
        admin.caller.with_timeout(REPORT_TIMEOUT),
        admin.spaces.leases().await,
    );
    let call = ReportWorlds { actors: true };
    let answers = join_all(leases.iter().map(|it| caller.call_at(&it.address, &call))).await;
    let mut found = Vec::new();
    for (lease, answer) in leases.iter().zip(answers) {
        let reports = answer.into_iter().flat_map(|it| it.worlds);
        found.extend(reports.map(|report| (NodeId(lease.node), report)));
    }
    found.sort_by_cached_key(|(_, it)| (it.actor.clone(), Reverse((it.world, it.epoch))));
    found.dedup_by(|(_, one), (_, other)| one.actor == other.actor);
    found
}
