//! Going back to a backup of the store, as an operator does after losing the database.

use std::{sync::Arc, time::Duration};

use evershard_store::MemoryStore;
use tokio::{
    task::JoinHandle,
    time::{Instant, sleep},
};

use super::{Saved, roles::Roles};

/// Longer than anything stays on the network, so that no checker hears of what was undone.
pub const DOWNTIME: Duration = Duration::from_secs(3);
/// How long tokens and tickets from before a restore can still be about.
const AFTERMATH: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Restores {
    backup: Option<JoinHandle<(MemoryStore, Arc<Saved>)>>,
    last: Option<Instant>,
    /// Whether every role has to stay down.
    pub is_under_way: bool,
}

impl Restores {
    pub fn was_recent(&self) -> bool {
        self.last.is_some_and(|last| last.elapsed() < AFTERMATH)
    }
}

impl Roles {
    /// Does nothing while a restore is under way, or a backup awaits one.
    pub fn back_up(self: &Arc<Self>) {
        let (mut restores, roles) = (self.restores.lock(), self.clone());
        if restores.backup.is_none() && !restores.is_under_way {
            restores.backup = Some(tokio::spawn(async move {
                let tables = roles.tables.lock().clone();
                (tables.copy().await, roles.checks.saved())
            }));
        }
    }

    pub fn restore(self: &Arc<Self>) {
        let backup = {
            let restores = &mut *self.restores.lock();
            let Some(backup) = restores.backup.take() else {
                return;
            };
            (restores.is_under_way, restores.last) = (true, Some(Instant::now()));
            backup
        };
        self.follow_all_faults();
        let roles = self.clone();
        tokio::spawn(async move {
            sleep(DOWNTIME).await;
            let (tables, saved) = backup.await.expect("copying does not panic");
            *roles.tables.lock() = tables;
            roles.checks.restart(saved);
            roles.timeline.note("operator", "has restored the backup");
            roles.restores.lock().is_under_way = false;
            roles.follow_all_faults();
        });
    }
}
