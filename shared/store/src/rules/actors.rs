//! What an actor's commit does that no other world's does, and which actors have work waiting.

use std::collections::BTreeMap;

use evershard_protocol::{
    actors::Actor,
    ids::NodeId,
    proto::{
        actors::{list_actors::Filter, *},
        store::{letter::Returned, *},
    },
};

use super::{dead_letters, maintenance, worlds};
use crate::{Result, Tables, records::*, tables::LetterFilter};

pub async fn list(tx: &mut dyn Tables, request: ListActors) -> Result<WorldList> {
    let found = match request.filter {
        Some(Filter::Space(space)) => tx.open_worlds(WorldFilter::ActorsOn(NodeId(space))).await?,
        Some(Filter::Actor(actor)) if let Ok(actor) = actor.parse::<Actor>() => {
            let key = InstanceKey::from(&actor);
            tx.open_worlds(WorldFilter::WithKey(&key)).await?
        }
        _ => ByWorld::new(),
    };
    Ok(WorldList {
        worlds: found.into_values().map(|it| worlds::row(it, 0)).collect(),
        rules_revision: tx.rules_revision().await?,
    })
}

pub async fn list_spaces(tx: &mut dyn Tables, _: ListActorSpaces) -> Result<ActorSpaces> {
    let spaces = tx.actor_spaces().await?.into_iter().map(|it| it.0);
    Ok(ActorSpaces {
        spaces: spaces.collect(),
    })
}

pub async fn list_due(tx: &mut dyn Tables, request: ListDueActors) -> Result<DueActors> {
    let (after, limit) = (request.after.unwrap_or_default(), request.limit as usize);
    let actors = tx.due_actors(request.now, &after, limit).await?;
    Ok(DueActors { actors })
}

/// Applies the actors' own parts of a group of commits. Returns the letters that go back because
/// their actor is deleted, each with the index of its commit.
pub(super) async fn apply(
    tx: &mut dyn Tables,
    commits: &[(usize, &WorldRecord, &Commit)],
) -> Result<Vec<(usize, Posting)>> {
    let (mut taken, mut postponed) = (Vec::new(), Vec::new());
    let (mut dead, mut wake_times, mut deleted) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    for &(index, world, commit) in commits {
        let Some(own) = &commit.actor else {
            continue;
        };
        if let Some(ledger) = &commit.ledger {
            taken.extend(ledger.taken.iter().map(|it| it.id));
            dead.extend(ledger.dead.clone());
            postponed.extend(&ledger.postponed);
        }
        let wake_at = if own.deletes { Some(0) } else { own.wake_at };
        wake_times.extend(wake_at.map(|time| (own.actor.clone(), time)));
        deleted.extend(own.deletes.then_some((index, &world.key, &own.actor)));
    }
    tx.delete_actor_letters(&taken).await?;
    for (&id, &until) in postponed {
        tx.postpone_actor_letter(id, until).await?;
    }
    dead_letters::set_aside(tx, &dead).await?;
    tx.set_wake_times(&wake_times).await?;
    let mut returned = Vec::new();
    for (index, key, actor) in deleted {
        let postings = delete(tx, key, actor).await?;
        returned.extend(postings.into_iter().map(|posting| (index, posting)));
    }
    Ok(returned)
}

/// A letter that has no sender to go back to stays, for the next actor at the address.
async fn delete(tx: &mut dyn Tables, key: &InstanceKey, actor: &str) -> Result<Vec<Posting>> {
    tx.insert_discarded(key).await?;
    maintenance::clear_discarded(tx, key).await?;
    let unread = tx.actor_letters(LetterFilter::To(actor)).await?;
    let going_back = |it: &Letter| Some((it.id, it.sent_back(Returned::ActorDeleted)?));
    let (ids, postings): (Vec<_>, _) = unread.iter().filter_map(going_back).unzip();
    tx.delete_actor_letters(&ids).await?;
    Ok(postings)
}

/// The letters for the answer to an actor's commit. A suspect comes alone, so that another panic
/// shows whether it is to blame.
pub(super) async fn collect(tx: &mut dyn Tables, actor: &str, now: u64) -> Result<Vec<Letter>> {
    let mut letters = tx.actor_letters(LetterFilter::Due(actor, now)).await?;
    if let Some(suspect) = letters.iter().position(|it| it.suspect) {
        letters.truncate(suspect.max(1));
    }
    Ok(letters)
}
