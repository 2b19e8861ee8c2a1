//! A commit's `Ledger` is what it changes outside its world: letters, account storage, a match's
//! terms, and the parts that the services write.

use std::time::Duration;

use evershard_protocol::{ids::CharacterId, proto::store::Commit};

use super::{
    actors,
    postings::{self, Posted},
};
use crate::{
    Result, Tables,
    records::*,
    services::{self, WorldLedger},
    tables::EntryChanges,
};

/// The characters that the commit's world must hold for all of its ledger to count.
pub fn named(commit: &Commit) -> impl Iterator<Item = CharacterId> {
    commit.ledger.iter().flat_map(|ledger| {
        let readers = ledger.taken.iter().map(|letter| letter.recipient);
        let services = services::all::<dyn Tables>().into_iter();
        let served = services.flat_map(|service| service.characters(ledger));
        let writers = ledger.entry_writes.iter().map(|write| write.character);
        (readers.chain(served).chain(writers)).filter_map(CharacterId::from_field)
    })
}

/// `owners` are as they were before the group began. Each commit has an index, and this returns
/// where the letters of each went.
pub async fn apply(
    tx: &mut dyn Tables,
    commits: Vec<(usize, &mut WorldRecord, &Commit)>,
    owners: &ByCharacter<Ownership>,
    now: Duration,
) -> Result<Vec<(usize, Posted)>> {
    let of_actors = commits
        .iter()
        .map(|(index, world, commit)| (*index, &**world, *commit));
    let of_actors: Vec<_> = of_actors.collect();
    let returned = actors::apply(tx, &of_actors).await?;
    let (mut taken, mut postings, mut ledgers) = (Vec::new(), Vec::new(), Vec::new());
    let mut entries = EntryChanges::new();
    for (index, world, commit) in commits {
        let Some(ledger) = &commit.ledger else {
            continue;
        };
        let own = WorldLedger {
            ledger,
            world: world.id,
            owners,
        };
        let held = |character| own.account_of(character);
        taken.extend((ledger.taken.iter()).filter(|it| held(it.recipient).is_some()));
        postings.extend(ledger.postings.iter().map(|it| (index, it)));
        for write in &ledger.entry_writes {
            if let Some((account, entry)) = held(write.character).zip(write.entry.as_ref()) {
                let kept = (entry.version != 0).then(|| entry.clone());
                entries.insert((account, entry.key.clone()), kept);
            }
        }
        if world.terms.is_some() && ledger.terms.is_some() {
            world.terms.clone_from(&ledger.terms);
            tx.update_world(world).await?;
        }
        ledgers.push(own);
    }
    tx.delete_letters(&taken).await?;
    tx.change_entries(&entries).await?;
    postings.extend(returned.iter().map(|(index, it)| (*index, it)));
    let (indices, postings): (Vec<_>, Vec<_>) = postings.into_iter().unzip();
    let posted = postings::post(tx, &postings, now).await?;
    for service in services::all() {
        service.apply(tx, &ledgers, now).await?;
    }
    Ok(indices.into_iter().zip(posted).collect())
}
