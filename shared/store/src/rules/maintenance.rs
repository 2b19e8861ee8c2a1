//! Background work: deleting unused rows, and the services' own, one batch to a transaction. Any
//! number of dbmgrs may do it at once.

use std::time::Duration;

use evershard_protocol::proto::store::Commit;

use super::{names, plugins::KEPT_VERSIONS};
use crate::{Result, Tables, records::*, services};

/// A guest that has not entered a world by this age is deleted.
const GUEST_DAYS: u64 = 30;
/// An old version of a source is deleted once no rule has named it for this long.
const UNUSED_SOURCE_DAYS: u64 = 7;
/// How long an erasure can be repeated, and the hashes of the account's names are kept.
const ERASURE_DAYS: u64 = 7;
const AUDIT_DAYS: u64 = 365;

// Batches are small, since on SQLite every commit waits for the one under way.
pub const SECTION_BATCH: usize = 10_000;
const ROW_BATCH: usize = 1000;
const GUEST_BATCH: usize = 50;
const SOURCE_BATCH: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    /// Only as a dbmgr starts.
    AddSkeletons,
    MaintainServices,
    DeleteDiscardedSections,
    DeleteClosedWorlds,
    DeleteOldAuditEntries,
    DeleteOldErasures,
    DeleteUnusedGuests,
    DeleteUnusedSources,
}

impl Task {
    pub const ALL: [Self; 7] = [
        Self::MaintainServices,
        Self::DeleteDiscardedSections,
        Self::DeleteClosedWorlds,
        Self::DeleteOldAuditEntries,
        Self::DeleteOldErasures,
        Self::DeleteUnusedGuests,
        Self::DeleteUnusedSources,
    ];

    /// Does one batch.
    pub async fn run(self, tx: &mut dyn Tables, now: Duration) -> Result<Progress> {
        let now = now.as_millis() as u64;
        let days_ago = |days: u64| now.saturating_sub(days * 86_400_000);
        let (rows, batch) = match self {
            Self::AddSkeletons => (names::add_skeletons(tx, ROW_BATCH).await?, ROW_BATCH),
            Self::MaintainServices => {
                let mut most = 0;
                for service in services::all() {
                    most = most.max(service.maintain(tx, ROW_BATCH).await?);
                }
                (most, ROW_BATCH)
            }
            Self::DeleteClosedWorlds => (tx.delete_closed_worlds(ROW_BATCH).await?, ROW_BATCH),
            Self::DeleteDiscardedSections => match tx.any_discarded().await? {
                None => return Ok(Progress::Idle),
                Some(key) => return clear_discarded(tx, &key).await.map(|_| Progress::More),
            },
            Self::DeleteOldAuditEntries => {
                let before = days_ago(AUDIT_DAYS);
                (tx.delete_audit_entries(before, ROW_BATCH).await?, ROW_BATCH)
            }
            Self::DeleteOldErasures => {
                let before = days_ago(ERASURE_DAYS);
                (tx.delete_erasures(before, ROW_BATCH).await?, ROW_BATCH)
            }
            Self::DeleteUnusedGuests => {
                let before = days_ago(GUEST_DAYS);
                let guests = tx.take_new_guests(before, GUEST_BATCH).await?;
                delete_if_unused(tx, &guests).await?;
                (guests.len(), GUEST_BATCH)
            }
            Self::DeleteUnusedSources => {
                tx.lock_rules().await?;
                let noted = (tx.note_unused_sources(KEPT_VERSIONS, now, ROW_BATCH)).await?;
                let before = days_ago(UNUSED_SOURCE_DAYS);
                let deleted = tx.delete_unused_sources(before, SOURCE_BATCH).await?;
                return Ok(Progress::of(noted, ROW_BATCH).max(Progress::of(deleted, SOURCE_BATCH)));
            }
        };
        Ok(Progress::of(rows, batch))
    }
}

/// Whether [`Task::MaintainServices`] should run soon after this commit.
pub fn is_due_after(commit: &Commit) -> bool {
    let services = services::all::<dyn Tables>();
    (commit.ledger.iter()).any(|ledger| services.iter().any(|it| it.needs_maintenance(ledger)))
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
pub async fn clear_discarded(tx: &mut dyn Tables, key: &InstanceKey) -> Result<bool> {
    if !tx.lock_discarded(key).await? {
        return Ok(true);
    }
    let is_clear = tx.delete_entities(key, SECTION_BATCH).await?;
    if is_clear {
        tx.delete_discarded(key).await?;
    }
    Ok(is_clear)
}

/// An account that never entered a world has no section, score or entry. It can have letters and a
/// ban, and may have been upgraded.
async fn delete_if_unused(tx: &mut dyn Tables, guests: &AccountIds) -> Result<()> {
    for (guest, logins) in tx.lock_accounts(guests).await? {
        if logins.entered != 0
            || tx.has_letters(guest).await?
            || (tx.account(AccountFilter::WithId(guest)).await?)
                .is_some_and(|it| it.ban.is_some() || !it.is_guest())
        {
            continue;
        }
        let characters = tx.characters(CharacterFilter::OfAccount(guest)).await?;
        for character in characters.into_keys() {
            tx.delete_character(character).await?;
        }
        tx.delete_account(guest).await?;
    }
    Ok(())
}
