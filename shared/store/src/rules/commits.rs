//! The commit protocol, for a group of commits from different worlds.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use evershard_protocol::{
    ids::{AccountId, CharacterId, Epoch, WorldId},
    proto::store::{Commit, CommitAnswer, HeldCharacter, Section, Verdict, commit_answer, verdict},
};
use prost::Message;

use super::{accounts, ledgers, mail, matches::Seating, pages, roster::Roster};
use crate::{
    Result, StoreError, Transaction,
    records::{CharacterChanges, EntityChanges, Ownership, SectionChanges, WorldRecord},
};

/// A commit that passed its fence, and its place in the group.
struct Fresh<'a> {
    index: usize,
    commit: &'a Commit,
    world: WorldRecord,
}

/// Answers each commit, in order. No two may be of the same world.
pub async fn apply(
    tx: &mut dyn Transaction,
    commits: &[&Commit],
    now: Duration,
) -> Result<Vec<CommitAnswer>> {
    let mut answers = write(tx, commits, now).await?;
    mail::collect(tx, commits, &mut answers).await?;
    mail::count_returned(tx, commits, &mut answers).await?;
    Ok(answers)
}

pub async fn apply_one(
    tx: &mut dyn Transaction,
    commit: Commit,
    now: Duration,
) -> Result<CommitAnswer> {
    Ok(apply(tx, &[&commit], now).await?.remove(0))
}

async fn write(
    tx: &mut dyn Transaction,
    commits: &[&Commit],
    now: Duration,
) -> Result<Vec<CommitAnswer>> {
    let (mut fresh, mut answers) = fence(tx, commits).await?;
    for fresh in fresh.iter().filter(|f| f.commit.parts > 0) {
        write_parts(tx, fresh).await?;
    }

    let mut named: BTreeSet<_> = granted(&answers).collect();
    named.extend(fresh.iter().flat_map(|f| written(f.commit)));
    named.extend(fresh.iter().flat_map(|f| let_go(f.commit)));
    named.extend(fresh.iter().flat_map(|f| ledgers::named(f.commit)));
    let owners = tx.ownership(&named).await?;
    // All writes can go first: a world writes only to what it held before the group began.
    tx.change_characters(&character_changes(&fresh, &owners))
        .await?;
    tx.change_entities(&entity_changes(&fresh)).await?;

    let mut moving: Vec<_> = granted(&answers).collect();
    moving.extend(fresh.iter().flat_map(|f| let_go(f.commit)));
    let accounts = moving.iter().filter_map(|id| Some(owners.get(id)?.account));
    let mut accounts: BTreeSet<_> = accounts.collect();
    let claims = fresh.iter().flat_map(|f| &f.commit.claims);
    accounts.extend(claims.map(|claim| AccountId(claim.account)));
    let releases: Vec<_> = fresh.iter().flat_map(|f| &f.commit.releases).collect();
    let mut roster = Roster::lock(tx, &accounts, &releases).await?;
    // After the locks, for the letters' sake.
    let ledgers = fresh.iter_mut();
    let ledgers = ledgers.filter_map(|f| Some((&mut f.world, f.commit.ledger.as_ref()?)));
    let ledgers = ledgers.collect();
    ledgers::apply(tx, ledgers, &owners, now).await?;
    if accounts.is_empty() {
        return Ok(answers);
    }

    let entered = fresh.iter().filter(|f| !f.commit.claims.is_empty());
    let entered: Vec<_> = entered.map(|f| &f.world).collect();
    roster.seating = Seating::read(tx, &entered, now).await?;
    for fresh in &mut fresh {
        let answer = &mut answers[fresh.index];
        answer.verdicts = move_characters(&mut roster, fresh);
        if !answer.verdicts.is_empty() {
            fresh.world.verdicts = answer.encode_to_vec().into();
            tx.update_world(&fresh.world).await?;
        }
    }
    roster.save(tx).await?;
    for refused in std::mem::take(&mut roster.refused) {
        accounts::delete_character(tx, refused).await?;
    }
    describe_granted(tx, &roster, commits, &mut answers).await?;
    Ok(answers)
}

/// One part at a time, so that the transaction never stands idle for long.
async fn write_parts(tx: &mut dyn Transaction, whole: &Fresh<'_>) -> Result<()> {
    for index in 0..whole.commit.parts {
        let commit = &pages::staged(tx, whole.world.id, index).await?;
        let part = [Fresh {
            index: whole.index,
            commit,
            world: whole.world.clone(),
        }];
        let named = written(commit).collect();
        let owners = tx.ownership(&named).await?;
        (tx.change_characters(&character_changes(&part, &owners))).await?;
        tx.change_entities(&entity_changes(&part)).await?;
    }
    tx.delete_commit_parts(whole.world.id).await
}

/// Locks each world, in order of id, and answers the commits that are not its next.
async fn fence<'a>(
    tx: &mut dyn Transaction,
    commits: &[&'a Commit],
) -> Result<(Vec<Fresh<'a>>, Vec<CommitAnswer>)> {
    let mut answers = vec![answer(commit_answer::Result::Applied); commits.len()];
    let mut fresh = Vec::new();
    let mut by_world: Vec<_> = commits.iter().copied().enumerate().collect();
    by_world.sort_by_key(|(_, commit)| commit.world);
    for (index, commit) in by_world {
        let (id, epoch) = (WorldId(commit.world), Epoch(commit.epoch));
        if let Some(world) = tx.advance_world(id, epoch, commit.seq).await? {
            fresh.push(Fresh {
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
    fresh.sort_by_key(|fresh| fresh.index);
    Ok((fresh, answers))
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

fn let_go(commit: &Commit) -> impl Iterator<Item = CharacterId> {
    let released = commit.releases.iter().map(|release| release.character);
    let turned_away = commit.turned_away.iter().copied();
    released.chain(turned_away).map(CharacterId)
}

fn granted(answers: &[CommitAnswer]) -> impl Iterator<Item = CharacterId> {
    let verdicts = answers.iter().flat_map(|answer| &answer.verdicts);
    verdicts.filter_map(|verdict| Some(CharacterId(verdict.character.as_ref()?.id)))
}

fn character_changes(
    fresh: &[Fresh<'_>],
    owners: &BTreeMap<CharacterId, Ownership>,
) -> CharacterChanges {
    let mut changes = CharacterChanges::default();
    for Fresh { commit, world, .. } in fresh {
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

fn entity_changes(fresh: &[Fresh<'_>]) -> EntityChanges {
    let mut changes = EntityChanges::default();
    for Fresh { commit, world, .. } in fresh {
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
fn move_characters(roster: &mut Roster, Fresh { commit, world, .. }: &Fresh<'_>) -> Vec<Verdict> {
    for release in &commit.releases {
        roster.release(world.id, release);
    }
    for &character in &commit.turned_away {
        roster.turn_away(world.id, CharacterId(character));
    }
    let verdicts = commit.claims.iter().map(|claim| {
        let result = roster.claim(world, claim);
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

/// Fills in each granted character from its rows. A repeat gets what the original got: only the
/// holder changes those rows, and it has made no later commit.
async fn describe_granted(
    tx: &mut dyn Transaction,
    roster: &Roster,
    commits: &[&Commit],
    answers: &mut [CommitAnswer],
) -> Result<()> {
    let ids = granted(answers).collect();
    let (weights, mut whole) = (tx.character_weights(&ids).await?, BTreeSet::new());
    for (commit, answer) in commits.iter().zip(answers.chunks(1)) {
        let own = granted(answer).collect();
        whole.extend(pages::fitting(own, &weights, commit.page_bytes));
    }
    let described = roster.describe(tx, &ids, &whole).await?;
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
