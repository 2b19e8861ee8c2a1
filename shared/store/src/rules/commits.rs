//! The commit protocol, for a group of commits from different worlds.

use std::{collections::BTreeSet, time::Duration};

use evershard_protocol::{ids::*, proto::store::*};
use prost::Message;

use super::{
    accounts, actors, claims::LockedAccounts, ledgers, mail, matches::Seats, pages,
    postings::Posted, transfers,
};
use crate::{Result, StoreError, Tables, records::*};

/// A commit that is its world's next, and its place in the group.
struct Accepted<'a> {
    index: usize,
    commit: &'a Commit,
    world: WorldRecord,
}

/// Answers each commit, in order. No two may be of the same world.
pub async fn apply(
    tx: &mut dyn Tables,
    commits: &[&Commit],
    now: Duration,
) -> Result<Vec<CommitAnswer>> {
    let (mut answers, posted) = write(tx, commits, now).await?;
    name_readers(commits, posted, &mut answers);
    mail::collect(tx, commits, &mut answers).await?;
    for (commit, answer) in commits.iter().zip(&mut answers) {
        if let Some(own) = commit.actor.as_ref().filter(|it| !it.deletes)
            && answer.result() == commit_answer::Result::Applied
        {
            answer.letters = actors::collect(tx, &own.actor, own.now).await?;
        }
        if commit.collect_transfers && answer.result() == commit_answer::Result::Applied {
            answer.transfers = transfers::collect(tx, commit.world).await?;
        }
    }
    mail::count_returned(tx, commits, &mut answers).await?;
    Ok(answers)
}

pub async fn apply_one(tx: &mut dyn Tables, commit: Commit, now: Duration) -> Result<CommitAnswer> {
    Ok(apply(tx, &[&commit], now).await?.remove(0))
}

/// Tells each world whom to nudge. Its own letters come with the answer.
fn name_readers(commits: &[&Commit], posted: Vec<(usize, Posted)>, answers: &mut [CommitAnswer]) {
    for (index, posted) in BTreeSet::from_iter(posted) {
        match posted {
            Posted::ToCharacter(Some(WorldId(world))) if world != commits[index].world => {
                answers[index].worlds_to_nudge.push(world);
            }
            Posted::ToActor(actor) => answers[index].actors_to_nudge.push(actor),
            Posted::ToCharacter(_) | Posted::Dropped => {}
        }
    }
}

/// Also returns where the letters went, each with the index of its commit.
async fn write(
    tx: &mut dyn Tables,
    commits: &[&Commit],
    now: Duration,
) -> Result<(Vec<CommitAnswer>, Vec<(usize, Posted)>)> {
    let (mut accepted, mut answers) = fence(tx, commits).await?;
    for accepted in accepted.iter().filter(|it| it.commit.parts > 0) {
        write_parts(tx, accepted).await?;
    }

    let mut named: BTreeSet<_> = granted(&answers).collect();
    named.extend(accepted.iter().flat_map(|it| written(it.commit)));
    named.extend(accepted.iter().flat_map(|it| leaving(it.commit)));
    named.extend(accepted.iter().flat_map(|it| ledgers::named(it.commit)));
    let owners = tx.ownership(&named).await?;
    // All writes can go first: a world writes only to what it held before the group began.
    tx.change_characters(&character_changes(&accepted, &owners))
        .await?;
    tx.change_entities(&entity_changes(&accepted)).await?;

    let mut moving: Vec<_> = granted(&answers).collect();
    moving.extend(accepted.iter().flat_map(|it| leaving(it.commit)));
    let accounts = moving.iter().filter_map(|id| Some(owners.get(id)?.account));
    let mut accounts: BTreeSet<_> = accounts.collect();
    let claims = accepted.iter().flat_map(|it| &it.commit.claims);
    accounts.extend(claims.map(|claim| AccountId(claim.account)));
    let releases: Vec<_> = accepted.iter().flat_map(|it| &it.commit.releases).collect();
    let mut locked = LockedAccounts::lock(tx, &accounts, &releases).await?;
    // Letters may be added only once every lock is taken.
    let ledgers = (accepted.iter_mut()).map(|it| (it.index, &mut it.world, it.commit));
    let ledgers = ledgers.collect();
    let posted = ledgers::apply(tx, ledgers, &owners, now).await?;
    if accounts.is_empty() {
        return Ok((answers, posted));
    }

    let entered = accepted.iter().filter(|it| !it.commit.claims.is_empty());
    let entered: Vec<_> = entered.map(|it| &it.world).collect();
    locked.seats = Seats::read(tx, &entered, now).await?;
    for accepted in &mut accepted {
        let answer = &mut answers[accepted.index];
        answer.verdicts = move_characters(&mut locked, accepted);
        if !answer.verdicts.is_empty() {
            accepted.world.verdicts = answer.encode_to_vec().into();
            tx.update_world(&accepted.world).await?;
        }
    }
    locked.save(tx).await?;
    for refused in std::mem::take(&mut locked.refused) {
        accounts::delete_character(tx, refused, now).await?;
    }
    describe_granted(tx, &locked, commits, &mut answers).await?;
    Ok((answers, posted))
}

/// One part at a time, so that the transaction never stands idle for long.
async fn write_parts(tx: &mut dyn Tables, whole: &Accepted<'_>) -> Result<()> {
    for index in 0..whole.commit.parts {
        let commit = &pages::staged(tx, whole.world.id, index).await?;
        let part = [Accepted {
            index: whole.index,
            commit,
            world: whole.world.clone(),
        }];
        let named = written(commit).collect();
        let owners = tx.ownership(&named).await?;
        tx.change_characters(&character_changes(&part, &owners))
            .await?;
        tx.change_entities(&entity_changes(&part)).await?;
    }
    tx.delete_commit_parts(whole.world.id).await
}

/// Locks each world, in order of id, and answers the commits that are not its next.
async fn fence<'a>(
    tx: &mut dyn Tables,
    commits: &[&'a Commit],
) -> Result<(Vec<Accepted<'a>>, Vec<CommitAnswer>)> {
    let mut answers = vec![answer(commit_answer::Result::Applied); commits.len()];
    let mut accepted = Vec::new();
    let mut by_world: Vec<_> = commits.iter().copied().enumerate().collect();
    by_world.sort_by_key(|(_, commit)| commit.world);
    for (index, commit) in by_world {
        let (id, epoch) = (WorldId(commit.world), Epoch(commit.epoch));
        if let Some(world) = tx.advance_world(commit).await? {
            accepted.push(Accepted {
                index,
                commit,
                world,
            });
            continue;
        }
        let world = tx.lock_world(id).await?;
        answers[index] = match world.filter(|world| world.open && world.epoch == epoch) {
            None => answer(commit_answer::Result::WrongEpoch),
            Some(world) if world.seq == commit.seq && commit.seq != 0 => repeated(world)?,
            Some(_) => answer(commit_answer::Result::SeqGap),
        };
    }
    accepted.sort_by_key(|accepted| accepted.index);
    Ok((accepted, answers))
}

fn answer(result: commit_answer::Result) -> CommitAnswer {
    CommitAnswer {
        result: result.into(),
        ..CommitAnswer::default()
    }
}

fn repeated(world: WorldRecord) -> Result<CommitAnswer> {
    let mut answer = answer(commit_answer::Result::Applied);
    answer
        .merge(world.verdicts)
        .map_err(|error| StoreError(format!("world {} has damaged verdicts: {error}", world.id)))?;
    Ok(answer)
}

fn written(commit: &Commit) -> impl Iterator<Item = CharacterId> {
    let writes = commit.character_writes.iter();
    writes.map(|write| CharacterId(write.character))
}

fn leaving(commit: &Commit) -> impl Iterator<Item = CharacterId> {
    let released = commit.releases.iter().map(|release| release.character);
    let turned_away = commit.turned_away.iter().copied();
    released.chain(turned_away).map(CharacterId)
}

fn granted(answers: &[CommitAnswer]) -> impl Iterator<Item = CharacterId> {
    let verdicts = answers.iter().flat_map(|answer| &answer.verdicts);
    verdicts.filter_map(|verdict| Some(CharacterId(verdict.character.as_ref()?.id)))
}

fn character_changes(
    accepted: &[Accepted<'_>],
    owners: &ByCharacter<Ownership>,
) -> CharacterChanges {
    let mut changes = CharacterChanges::default();
    for Accepted { commit, world, .. } in accepted {
        for write in &commit.character_writes {
            let id = CharacterId(write.character);
            if owners.get(&id).and_then(|owner| owner.holder) != Some(world.id) {
                continue;
            }
            note(&mut changes.sections, &id, &write.sections, &write.removed);
            if let Some(summary) = &write.summary {
                changes.summaries.insert(id, summary.clone());
            }
            if write.settled {
                changes.settled.insert(id);
            }
        }
    }
    changes
}

fn entity_changes(accepted: &[Accepted<'_>]) -> EntityChanges {
    let mut changes = EntityChanges::default();
    for Accepted { commit, world, .. } in accepted {
        if let Some(ledger) = &commit.ledger {
            transfers::note(&mut changes, &world.key, ledger);
        }
        for write in &commit.entity_writes {
            let key = (world.key.clone(), write.entity);
            if write.despawned {
                let next = (world.key.clone(), write.entity.saturating_add(1));
                let earlier = (key.clone(), String::new())..(next, String::new());
                let earlier = changes.sections.extract_if(earlier, |_, _| true);
                earlier.for_each(drop);
                changes.despawned.insert(key);
            } else {
                note(&mut changes.sections, &key, &write.sections, &write.removed);
            }
        }
    }
    changes
}

/// Of several changes to one section, the last stands: a batch may not name a row twice.
fn note<Owner: Ord + Clone>(
    changes: &mut SectionChanges<Owner>,
    owner: &Owner,
    sections: &[Section],
    removed: &[String],
) {
    for name in removed {
        changes.insert((owner.clone(), name.clone()), None);
    }
    for section in sections {
        changes.insert((owner.clone(), section.name.clone()), Some(section.clone()));
    }
}

/// Gives the verdicts as they are stored: a granted one has its character's id and login.
fn move_characters(
    locked: &mut LockedAccounts,
    Accepted { commit, world, .. }: &Accepted<'_>,
) -> Vec<Verdict> {
    for release in &commit.releases {
        locked.release(world.id, release);
    }
    for &character in &commit.turned_away {
        locked.turn_away(world.id, CharacterId(character));
    }
    let verdicts = commit.claims.iter().map(|claim| {
        let result = locked.claim(world, claim);
        Verdict {
            result: result.into(),
            character: (result == verdict::Result::Granted).then(|| HeldCharacter {
                id: claim.character,
                login: claim.login,
                ..HeldCharacter::default()
            }),
        }
    });
    verdicts.collect()
}

/// Fills in each granted character from its rows. A repeated commit gets the same state as the
/// original, because only the holder changes that, and it has made no later commit. Its roles and
/// its count of returned letters may be newer.
async fn describe_granted(
    tx: &mut dyn Tables,
    locked: &LockedAccounts,
    commits: &[&Commit],
    answers: &mut [CommitAnswer],
) -> Result<()> {
    let ids = granted(answers).collect();
    let (weights, mut whole) = (tx.character_weights(&ids).await?, BTreeSet::new());
    for (commit, answer) in commits.iter().zip(answers.chunks(1)) {
        let own = granted(answer).collect();
        whole.extend(pages::fitting(own, &weights, commit.page_bytes));
    }
    let described = locked.describe(tx, &ids, &whole).await?;
    for verdict in answers.iter_mut().flat_map(|answer| &mut answer.verdicts) {
        if let Some(HeldCharacter { id, login, .. }) = verdict.character.take() {
            let held = described.get(&CharacterId(id)).cloned();
            // The account's row is the exception: a kick changes it.
            verdict.character = held.map(|held| HeldCharacter {
                login,
                login_ended: false,
                ..held
            });
        }
    }
    Ok(())
}
