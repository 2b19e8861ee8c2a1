//! What is deleted or counted in the background, a batch to a transaction. Any number of dbmgrs may
//! be at it at once.

use std::{collections::BTreeSet, time::Duration};

use evershard_protocol::ids::AccountId;

use super::{names, plugins::KEPT_VERSIONS};
use crate::{
    Result, Transaction,
    records::{CharacterFilter, InstanceKey},
};

/// A guest that has not entered a world by this age is deleted.
const GUEST_DAYS: u64 = 30;
/// An old version of a script is deleted once no rule has named it for this long.
const UNUSED_SCRIPT_DAYS: u64 = 7;

// Batches are small, since on SQLite every commit waits for the one under way.
pub const SECTION_BATCH: usize = 10_000;
const ROW_BATCH: usize = 1000;
const GUEST_BATCH: usize = 50;
const SCRIPT_BATCH: usize = 50;

#[derive(Clone, Copy, Debug)]
pub enum Task {
    /// Only as a dbmgr starts.
    AddSkeletons,
    CountScores,
    DeleteDiscardedSections,
    DeleteClosedWorlds,
    DeleteUnusedGuests,
    DeleteUnusedScripts,
}

impl Task {
    pub const ALL: [Self; 5] = [
        Self::CountScores,
        Self::DeleteDiscardedSections,
        Self::DeleteClosedWorlds,
        Self::DeleteUnusedGuests,
        Self::DeleteUnusedScripts,
    ];

    /// Does one batch.
    pub async fn run(self, tx: &mut dyn Transaction, now: Duration) -> Result<Progress> {
        let now = now.as_millis() as u64;
        let days_ago = |days: u64| now.saturating_sub(days * 86_400_000);
        Ok(match self {
            Self::AddSkeletons => {
                Progress::of(names::add_skeletons(tx, ROW_BATCH).await?, ROW_BATCH)
            }
            Self::CountScores => {
                Progress::of(tx.upkeep().count_score_changes(ROW_BATCH).await?, ROW_BATCH)
            }
            Self::DeleteDiscardedSections => match tx.upkeep().any_discarded().await? {
                None => Progress::Idle,
                Some(key) => clear_discarded(tx, &key).await.map(|_| Progress::More)?,
            },
            Self::DeleteClosedWorlds => Progress::of(
                tx.upkeep().delete_closed_worlds(ROW_BATCH).await?,
                ROW_BATCH,
            ),
            Self::DeleteUnusedGuests => {
                let before = days_ago(GUEST_DAYS);
                let guests = tx.upkeep().take_new_guests(before, GUEST_BATCH).await?;
                delete_if_unused(tx, &guests).await?;
                Progress::of(guests.len(), GUEST_BATCH)
            }
            Self::DeleteUnusedScripts => {
                let (tables, before) = (tx.upkeep(), days_ago(UNUSED_SCRIPT_DAYS));
                tables.lock_rules().await?;
                let noted = (tables.note_unused_scripts(KEPT_VERSIONS, now, ROW_BATCH)).await?;
                let deleted = tables.delete_unused_scripts(before, SCRIPT_BATCH).await?;
                Progress::of(noted, ROW_BATCH).max(Progress::of(deleted, SCRIPT_BATCH))
            }
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// Nothing was written.
    Idle,
    Done,
    /// The batch was full.
    More,
}

impl Progress {
    fn of(rows: usize, batch: usize) -> Self {
        match rows {
            0 => Self::Idle,
            _ if rows < batch => Self::Done,
            _ => Self::More,
        }
    }
}

/// Deletes a batch of what a closed dungeon has left under a key. True once nothing is left.
pub async fn clear_discarded(tx: &mut dyn Transaction, key: &InstanceKey) -> Result<bool> {
    if !tx.upkeep().lock_discarded(key).await? {
        return Ok(true);
    }
    let is_clear = tx.delete_entities(key, SECTION_BATCH).await?;
    if is_clear {
        tx.upkeep().delete_discarded(key).await?;
    }
    Ok(is_clear)
}

/// An account that never entered a world has no section, score or entry. It can have letters, and a ban.
async fn delete_if_unused(tx: &mut dyn Transaction, guests: &BTreeSet<AccountId>) -> Result<()> {
    for (guest, logins) in tx.lock_accounts(guests).await? {
        if logins.entered != 0
            || tx.services().has_letters(guest).await?
            || (tx.access(guest).await?).is_some_and(|access| access.ban.is_some())
        {
            continue;
        }
        let one = BTreeSet::from([guest]);
        for character in (tx.characters(CharacterFilter::OfAccounts(&one)).await?).into_keys() {
            tx.delete_character(character).await?;
        }
        tx.upkeep().delete_account(guest).await?;
    }
    Ok(())
}
