//! What a space answers for the actors and worlds that it runs.

use std::{sync::Arc, time::Duration};

use evershard_cluster::calls::Failure;
use evershard_kernel::{Input, Rejection, actor::Output};
use evershard_protocol::{
    actors::Actor,
    proto::{
        actors::{
            Answer, Nudge, Nudged, Publication, Publications, Question, ReadPublications, answer,
        },
        placement::Broadcast,
    },
};
use prost::{Message, Name};
use tokio::{sync::oneshot, time::Instant};

use super::ActorHandle;
use crate::{Space, broadcasts, handle::WorldHandle};

const MAX_WAITING_QUESTIONS: usize = 1024;
/// An actor that nobody has read for this long has no watchers, and broadcasts nothing.
const WATCH_LIFETIME: Duration = Duration::from_secs(10);
/// The rest are read the next time.
const MAX_PUBLICATIONS_BYTES: usize = 4 << 20;

fn running(space: &Space, actor: &str) -> Option<Arc<WorldHandle>> {
    let world = *space.actors.local.lock().get(actor)?;
    space.world(world.0)
}

pub(crate) async fn nudge(space: Space, call: Nudge) -> Result<Nudged, Failure> {
    let world = running(&space, &call.actor).or_else(|| space.world(call.world));
    let is_here = world.inspect(|it| it.nudge()).is_some();
    Ok(Nudged { is_here })
}

pub(crate) async fn ask(space: Space, question: Question) -> Result<Answer, Failure> {
    let (asker, reply) = oneshot::channel();
    // The handle is dropped before the wait, so that the wait ends with the actor.
    if let Some(world) = running(&space, &question.actor)
        && let Some(actor) = &world.actor
    {
        let mut askers = actor.askers.lock();
        if askers.waiting.len() == MAX_WAITING_QUESTIONS {
            return Err(Failure("it has too many questions waiting".into()));
        }
        askers.last_id += 1;
        let id = askers.last_id;
        askers.waiting.insert(id, asker);
        world.post(Input::Question(id, question));
    } else {
        drop(asker);
    }
    let result = reply.await.ok().map(|reply| match reply {
        Ok(payload) => answer::Result::Payload(payload),
        Err(Rejection(why)) => answer::Result::Refusal(why),
    });
    Ok(Answer { result })
}

pub(crate) async fn read(space: Space, call: ReadPublications) -> Result<Publications, Failure> {
    let (mut answer, mut bytes) = (Publications::default(), 0);
    for (address, known) in call.actors {
        let world = running(&space, &address);
        // The watcher has heard from a later load, so this one is a stray.
        let world = world.filter(|it| (known.world, known.epoch) <= (it.id.0, it.epoch.0));
        let Some((world, actor)) = world.as_ref().and_then(|it| Some((it, it.actor.as_ref()?)))
        else {
            answer.missing.push(address);
            continue;
        };
        world.keep_open();
        *actor.last_watched.lock() = Instant::now();
        if let Some(latest) = &*actor.publication.lock()
            && latest.version > Some(known)
            && bytes < MAX_PUBLICATIONS_BYTES
        {
            bytes += latest.encoded_len();
            answer.publications.push(latest.clone());
        }
    }
    Ok(answer)
}

/// Passes on what an actor's tick has to tell.
pub(crate) fn send(space: &Space, actor: &ActorHandle, output: Output) {
    for (id, reply) in output.answers {
        if let Some(asker) = actor.askers.lock().waiting.remove(&id) {
            let _ = asker.send(reply);
        }
    }
    let mut latest = actor.publication.lock();
    let is_news = |new: &Publication| latest.as_ref().is_none_or(|old| old.values != new.values);
    let Some(publication) = output.publication.filter(is_news) else {
        return;
    };
    if actor.last_watched.lock().elapsed() < WATCH_LIFETIME
        && let Ok(address) = actor.address.parse::<Actor>()
    {
        let broadcast = Broadcast {
            channel: address.topic(),
            kind: Publication::full_name(),
            payload: publication.encode_to_vec().into(),
            ..Broadcast::default()
        };
        broadcasts::publish(space, broadcast);
    }
    *latest = Some(publication);
}
