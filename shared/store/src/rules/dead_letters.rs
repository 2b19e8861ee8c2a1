//! Letters that are set aside for the operator, because their reader cannot get past them.

use std::{collections::BTreeMap, time::Duration};

use evershard_protocol::{
    ids::{CharacterId, WorldId},
    proto::{
        actors::{resolve_dead_letter::Action, *},
        node::Done,
        store::{Letter, letter::Returned},
    },
};

use super::postings;
use crate::{Result, Tables, records::*, tables::LetterFilter};

pub async fn blame(tx: &mut dyn Tables, blame: BlameLetters) -> Result<Done> {
    let world = tx.lock_world(WorldId(blame.world)).await?;
    let Some(world) = world.filter(|it| it.open && it.epoch.0 == blame.epoch) else {
        return Ok(Done {});
    };
    if world.key.actor().is_none() {
        return blame_characters(tx, world.id, blame)
            .await
            .map(|()| Done {});
    }
    let ids: Vec<_> = blame.letters.iter().map(|it| it.id).collect();
    let letters = tx.actor_letters(LetterFilter::Among(&ids)).await?;
    if blame.certain || matches!(&letters[..], [only] if only.suspect) {
        let problems = ids.into_iter().map(|id| (id, blame.problem.clone()));
        set_aside(tx, &problems.collect()).await?;
    } else {
        tx.suspect_actor_letters(&ids).await?;
    }
    Ok(Done {})
}

/// A map's world can panic for many reasons, so a mere suspicion counts for nothing there.
async fn blame_characters(tx: &mut dyn Tables, world: WorldId, blame: BlameLetters) -> Result<()> {
    let readers = blame.letters.iter().map(|it| CharacterId(it.recipient));
    let mut owners = tx.ownership(&readers.collect()).await?;
    owners.retain(|_, owner| blame.certain && owner.holder == Some(world));
    let mut letters = tx.letters_to(&owners.into_keys().collect()).await?;
    letters.retain(|it| blame.letters.contains(&it.taken()));
    let taken: Vec<_> = letters.iter().map(Letter::taken).collect();
    tx.delete_letters(&taken).await?;
    let dead = letters.into_iter().map(|it| dead(it, &blame.problem));
    tx.insert_dead_letters(&Vec::from_iter(dead)).await
}

/// Moves actors' letters out of their mailboxes. Each id has its problem.
pub(super) async fn set_aside(tx: &mut dyn Tables, problems: &BTreeMap<u64, String>) -> Result<()> {
    let ids: Vec<_> = problems.keys().copied().collect();
    let letters = tx.actor_letters(LetterFilter::Among(&ids)).await?;
    tx.delete_actor_letters(&ids).await?;
    let dead = letters.into_iter().map(|letter| {
        let problem = &problems[&letter.id];
        dead(letter, problem)
    });
    tx.insert_dead_letters(&Vec::from_iter(dead)).await
}

/// Deletes and returns those that were for a character.
pub(super) async fn take_all(tx: &mut dyn Tables, reader: CharacterId) -> Result<Vec<Letter>> {
    let mut taken = Vec::new();
    for DeadLetter { id, letter, .. } in tx.dead_letters_of(reader).await? {
        // An operator may be resolving it.
        if let Some(letter) = letter.filter(|it| it.recipient == reader.0)
            && tx.delete_dead_letter(id).await?
        {
            taken.push(letter);
        }
    }
    Ok(taken)
}

fn dead(letter: Letter, problem: &str) -> DeadLetter {
    DeadLetter {
        id: 0,
        letter: Some(letter),
        problem: problem.to_owned(),
    }
}

pub async fn list(tx: &mut dyn Tables, request: ListDeadLetters) -> Result<DeadLetters> {
    let letters = (tx.dead_letters(request.after, request.limit as usize)).await?;
    Ok(DeadLetters { letters })
}

pub async fn resolve(
    tx: &mut dyn Tables,
    request: ResolveDeadLetter,
    now: Duration,
) -> Result<DeadLetters> {
    let mut letters = tx.dead_letters(request.id.saturating_sub(1), 1).await?;
    letters.retain(|it| it.id == request.id);
    let Some(letter) = letters.first().and_then(|it| it.letter.clone()) else {
        return Ok(DeadLetters::default());
    };
    let back = letter.sent_back(Returned::SentBack);
    let character = match request.action() {
        Action::Retry => letter.recipient,
        Action::Return => letter.correspondent,
        Action::Discard => 0,
    };
    let character = CharacterIds::from_iter(CharacterId::from_field(character));
    let has_nobody = tx.ownership(&character).await?.len() < character.len()
        || (request.action() == Action::Return && back.is_none());
    // Of two operators who resolve it at once, one deletes it.
    if has_nobody || !tx.delete_dead_letter(request.id).await? {
        return Ok(DeadLetters::default());
    }
    let fresh = [Letter {
        due_at: 0,
        suspect: false,
        ..letter
    }];
    match request.action() {
        Action::Retry if character.is_empty() => tx.insert_actor_letters(&fresh).await?,
        Action::Retry => tx.insert_letters(&fresh).await?,
        Action::Return => _ = postings::post(tx, &Vec::from_iter(&back), now).await?,
        Action::Discard => {}
    }
    Ok(DeadLetters { letters })
}
