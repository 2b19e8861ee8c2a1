//! Takes a world's nudges, questions and reads to the spaces that they are for. An actor that runs
//! nowhere is loaded for them.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use evershard_cluster::calls::Failure;
use evershard_kernel::Rejection;
use evershard_protocol::{
    calls::Call,
    ids::WorldId,
    proto::{
        actors::{Answer, FindActor, Nudge, Publications, Question, ReadPublications, Version},
        placement::placed,
        store::CommitAnswer,
    },
};
use futures_util::{FutureExt, future::join_all};
use tokio::time::timeout;
use tracing::debug;

use super::serving;
use crate::Space;

/// A space that takes longer may be dead, so the actor is looked for again.
const CALL_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_FINDING: usize = 1024;
/// With this many routes, a space forgets them all.
const MAX_ROUTES: usize = 200_000;

/// Nudges those for whom a commit has left input in the store. A nudge is a hint, and may be lost.
pub(crate) fn nudge_readers(space: &Space, answer: &CommitAnswer) {
    for &world in &answer.worlds_to_nudge {
        match space.world(world) {
            Some(here) => here.nudge(),
            None => spawn_nudge(space, nudge_world(space.clone(), world)),
        }
    }
    (answer.actors_to_nudge.iter()).for_each(|actor| nudge_actor(space, actor.clone()));
}

pub(super) fn nudge_actor(space: &Space, actor: String) {
    let owner = space.clone();
    spawn_nudge(space, async move {
        let nudge = Nudge { world: 0, actor };
        let is_here = |it: &<Nudge as Call>::Reply| it.is_here;
        let nudged = call_actor(&owner, &nudge.actor, &nudge, serving::nudge, is_here);
        nudged.await.map(drop)
    });
}

async fn nudge_world(space: Space, world: u64) -> Result<(), Rejection> {
    let route = space.node.directory.route(WorldId(world)).await;
    let route = route.ok().flatten().ok_or("its world has no route")?;
    let nudge = Nudge {
        world,
        ..Nudge::default()
    };
    call(&space, &route.address, &nudge, serving::nudge)
        .await
        .map(drop)
}

fn spawn_nudge(space: &Space, nudge: impl Future<Output = Result<(), Rejection>> + Send + 'static) {
    if let Ok(permit) = space.actors.nudges.clone().try_acquire_owned() {
        space.node.spawn(async move {
            if let Err(Rejection(why)) = nudge.await {
                debug!(why, "a world was not nudged");
            }
            drop(permit);
        });
    }
}

pub(crate) async fn ask(space: &Space, question: Question) -> Result<Answer, Rejection> {
    let is_here = |it: &Answer| it.result.is_some();
    call_actor(space, &question.actor, &question, serving::ask, is_here).await
}

/// It does not wait long for actors that have to be loaded. The next read finds them.
pub(crate) async fn read(space: &Space, read: ReadPublications) -> Publications {
    let (mut known, mut unknown) = (BTreeMap::<_, ReadPublications>::new(), BTreeMap::new());
    for (actor, version) in read.actors {
        match known_route(space, &actor) {
            Some(route) => known
                .entry(route)
                .or_default()
                .actors
                .insert(actor, version),
            None => unknown.insert(actor, version),
        };
    }
    let mut all = Publications::default();
    let reads = known
        .iter()
        .map(|(route, read)| call(space, route, read, serving::read));
    for (read, answer) in known.values().zip(join_all(reads).await) {
        let mut answer = answer.unwrap_or_else(|_| Publications {
            missing: read.actors.keys().cloned().collect(),
            ..Publications::default()
        });
        all.publications.append(&mut answer.publications);
        unknown.extend(answer.missing.into_iter().filter_map(|actor| {
            let version = *read.actors.get(&actor)?;
            Some((actor, version))
        }));
    }
    let reads = unknown.into_iter().take(MAX_FINDING);
    let reads =
        reads.map(|(actor, version)| timeout(CALL_TIMEOUT, find_and_read(space, actor, version)));
    let found = join_all(reads).await.into_iter().flatten().flatten();
    all.publications
        .extend(found.flat_map(|it| it.publications));
    all
}

async fn find_and_read(
    space: &Space,
    actor: String,
    version: Version,
) -> Result<Publications, Rejection> {
    let route = find(space, &actor).await?;
    let actors = BTreeMap::from([(actor, version)]);
    call(space, &route, &ReadPublications { actors }, serving::read).await
}

/// Calls the space that an actor was last found on, and if it is not there, the one that appmgr names.
async fn call_actor<C: Call + Clone, F: Future<Output = Result<C::Reply, Failure>>>(
    space: &Space,
    actor: &str,
    request: &C,
    serve: fn(Space, C) -> F,
    is_here: fn(&C::Reply) -> bool,
) -> Result<C::Reply, Rejection> {
    if let Some(route) = known_route(space, actor)
        && let Ok(reply) = call(space, &route, request, serve).await
        && is_here(&reply)
    {
        return Ok(reply);
    }
    let reply = call(space, &find(space, actor).await?, request, serve).await?;
    (is_here(&reply).then_some(reply)).ok_or_else(|| "it is moving or closing; try again".into())
}

async fn call<C: Call + Clone, F: Future<Output = Result<C::Reply, Failure>>>(
    space: &Space,
    route: &str,
    request: &C,
    serve: fn(Space, C) -> F,
) -> Result<C::Reply, Rejection> {
    if *space.address.lock() == route {
        let reply = timeout(CALL_TIMEOUT, serve(space.clone(), request.clone())).await;
        return Ok(reply.map_err(|_| "it did not answer")?.map_err(|it| it.0)?);
    }
    let caller = space.caller.with_timeout(CALL_TIMEOUT);
    caller.call_at(route, request).await.map_err(Rejection::new)
}

fn known_route(space: &Space, actor: &str) -> Option<Arc<str>> {
    match space.actors.local.lock().contains_key(actor) {
        true => Some(space.address.lock().as_str().into()),
        false => space.actors.routes.lock().get(actor).cloned(),
    }
}

/// Has appmgr get the actor running, and remembers where.
async fn find(space: &Space, actor: &str) -> Result<Arc<str>, Rejection> {
    let (actors, actor) = (&space.actors, actor.to_owned());
    actors.routes.lock().remove(&actor);
    if actors.finding.count() >= MAX_FINDING && !actors.finding.is_running(&actor) {
        return Err("too many actors are waiting to load".into());
    }
    let (space, find) = (
        space.clone(),
        FindActor {
            actor: actor.clone(),
        },
    );
    let work = async move {
        let placed = space.caller.call(&find).await.map_err(Rejection::new)?;
        if placed.result() != placed::Result::Running {
            return Err(placed.message.into());
        }
        let route: Arc<str> = placed.route.unwrap_or_default().address.into();
        let mut routes = space.actors.routes.lock();
        if routes.len() >= MAX_ROUTES {
            routes.clear();
        }
        routes.insert(find.actor, route.clone());
        Ok(route)
    };
    let found = actors.finding.join(actor, work.boxed()).await;
    found.map_err(|_| "the space is stopping")?
}
